"""Conversion to training examples, in OpenAI's fine-tuning format or ShareGPT as LLaMA-Factory reads it.

An example is a dialogue in which every call but the last has its result.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from typing import Any, NamedTuple

from callaudit.calls.item import Item, Message
from callaudit.calls.parsing import api_name
from callaudit.calls.schema import standard_parameters
from callaudit.calls.tool import Call, Tool
from callaudit.datasets.common.corrections import has_alternatives, origins, same_call
from callaudit.datasets.convert.job import ConversionJob
from callaudit.datasets.own.records import json_line

Record = dict[str, Any]

_ASKING = ("human", "observation")
_CONTEXT_AS_TARGET = "earlier replies that are now targets, as ShareGPT cannot mark them as context"


class _ExampleMessage(NamedTuple):
    """One message of a training example, with the results of its calls."""

    message: Message
    results: tuple[str, ...] = ()
    """One for each call, or none after the last message."""
    is_target: bool = False


class _TrainingExample(NamedTuple):
    """One dialogue to train on."""

    id: str
    parts: list[_ExampleMessage]
    tools: tuple[Tool, ...]


def _examples(job: ConversionJob) -> Iterator[_TrainingExample]:
    """The examples: one for an item whose history runs through all its golds, or else one for each turn."""
    for item in job.items_with_only_dialogue():
        kept = [n for n in range(len(item.turns)) if not job.is_left_out(item, n, "unknown", "any_call")]
        for gold in (item.turns[number].gold for number in kept):
            job.losses["turns reduced to the first of their accepted values"] += has_alternatives(gold)
            job.losses["turns whose ordered calls became parallel"] += any(call.after for call in gold.calls)
        if len(kept) == len(item.turns) and _is_one_dialogue(item):
            yield _example(item, item.id, kept, job)
        else:
            job.losses["conversations split into an example for each turn"] += len(kept) > 1
            for number in kept:
                yield _example(item, f"{item.id}_{number}", [number], job)


def _results(messages: Sequence[Message], place: int) -> list[Message]:
    return list(takewhile(lambda message: message.role == "tool", messages[place + 1 :]))


def _restatement(item: Item, number: int) -> Message | None:
    turn = item.turns[number]
    message = item.messages[turn.end] if turn.end < len(item.messages) else None
    calls = turn.gold.example()
    if message is None or (message.role, message.gold_of, len(message.calls)) != (
        "assistant",
        number,
        len(calls),
    ):
        return None
    return message if all(map(same_call, message.calls, calls)) else None


def _goes_on(item: Item, number: int) -> bool:
    message = _restatement(item, number)
    results = _results(item.messages, item.turns[number].end)
    return message is not None and (
        len(results) >= len(message.calls) if message.calls else bool(message.content)
    )


def _is_one_dialogue(item: Item) -> bool:
    return all(
        _goes_on(item, number)
        and (turn.start, turn.tools) == (later.start, later.tools)
        and turn.end < later.end
        for number, (turn, later) in enumerate(zip(item.turns, item.turns[1:], strict=False))
    )


def _example(item: Item, name: str, numbers: Sequence[int], job: ConversionJob) -> _TrainingExample:
    last = item.turns[numbers[-1]]
    targets = {item.turns[number].end for number in numbers}
    is_final = numbers[-1] == len(item.turns) - 1
    end = len(item.messages) if is_final and _goes_on(item, numbers[-1]) else last.end
    parts = [
        part._replace(is_target=place in targets)
        for place in range(last.start, end)
        if (part := _example_message(item.messages, place, job))
    ]
    if end == last.end:
        calls = last.gold.example()
        reply = "" if calls else str(last.extra.get("reply") or "")
        message = _restatement(item, numbers[-1]) or Message(role="assistant", content=reply, calls=calls)
        job.losses['"no call" turns written with an empty reply'] += not (message.calls or message.content)
        parts.append(_ExampleMessage(message, is_target=True))
    return _TrainingExample(name, parts, last.tools)


def _example_message(messages: Sequence[Message], place: int, job: ConversionJob) -> _ExampleMessage | None:
    message = messages[place]
    if message.role == "tool":
        asker = next((each for each in reversed(messages[:place]) if each.role != "tool"), None)
        job.losses["results without a call dropped"] += not (asker and asker.calls)
        return None
    if not message.calls:
        return _ExampleMessage(message) if message.content or message.role == "user" else None
    results = _results(messages, place)
    asked = [result.answers or Call(name="") for result in results]
    pairs = [
        (call, n)
        for call, n in zip(message.calls, origins(asked, message.calls), strict=True)
        if n is not None
    ]
    job.losses["earlier calls dropped from a history for lack of a result"] += len(message.calls) - len(pairs)
    job.losses["results without a call dropped"] += len(results) - len(pairs)
    job.losses["results kept although their call was corrected"] += sum(
        results[n].answers is not None and not same_call(asked[n], call) for call, n in pairs
    )
    if not (pairs or message.content):
        return None
    return _ExampleMessage(
        message.replace(calls=tuple(call for call, _ in pairs)), tuple(results[n].content for _, n in pairs)
    )


def _described(tool: Tool, name: str) -> Record:
    return {"name": name, "description": tool.description, "parameters": standard_parameters(tool)}


def write_openai(job: ConversionJob) -> None:
    renamed: set[str] = set()
    ids, seen = [], Counter[str]()
    with job.create(f"{job.stem}.jsonl") as file:
        for position, example in enumerate(_examples(job)):
            job.losses["ids dropped"] += example.id != str(position)
            ids.append((example.id, seen[example.id]))
            seen[example.id] += 1
            names = _api_names(example)
            renamed.update(name for name, written in names.items() if name != written)
            record: Record = {"messages": list(_openai_messages(example, names))}
            if example.tools:
                described = (_described(tool, names[tool.name]) for tool in example.tools)
                record["tools"] = [{"type": "function", "function": each} for each in described]
            file.write(json_line(record) + "\n")
    if job.losses["ids dropped"] and any(name.isdecimal() for name in seen):  # a position would pass for one
        job.ids[f"{job.stem}.jsonl"] = ids
    job.losses["tools renamed to fit OpenAI's rule for names"] += len(renamed)


def _api_names(example: _TrainingExample) -> dict[str, str]:
    """A name that the API takes for each tool, and no two the same."""
    called = (call.name for part in example.parts for call in part.message.calls)
    used = dict.fromkeys((*(tool.name for tool in example.tools), *called))
    names = {name: name for name in used if api_name(name) == name}
    for name in (name for name in used if name not in names):
        options = (api_name(name) if n == 1 else f"{api_name(name)[:60]}_{n}" for n in count(1))
        names[name] = next(option for option in options if option not in names.values())
    return names


def _openai_messages(example: _TrainingExample, names: dict[str, str]) -> Iterator[Record]:
    ids = (f"call_{number}" for number in count(1))
    previous = ""
    for current, results, is_target in example.parts:
        message: Record = {"role": current.role} | (
            {"content": current.content} if current.content or not current.calls else {}
        )
        calls = [
            {
                "id": next(ids),
                "type": "function",
                "function": {"name": names[call.name], "arguments": json_line(call.arguments)},
            }
            for call in current.calls
        ]
        if calls:
            message["tool_calls"] = calls
        if current.role == "assistant" and not is_target and (calls or previous == "user"):
            message["weight"] = 0
        yield message
        for call, result in zip(calls, results, strict=False):
            yield {"role": "tool", "tool_call_id": call["id"], "content": result}
        previous = current.role


def write_sharegpt(job: ConversionJob) -> None:
    with job.create(f"{job.stem}.json") as file:
        file.write("[")
        for position, example in enumerate(_examples(job)):
            record: Record = {"id": example.id, "conversations": _sharegpt_messages(example, job)}
            if system := [part.message.content for part in example.parts if part.message.role == "system"]:
                record["system"] = "\n\n".join(system)
            record["tools"] = json_line([_described(tool, tool.name) for tool in example.tools])
            file.write(f"{',' if position else ''}\n{json_line(record)}")
        file.write("\n]\n")


def _sharegpt_messages(example: _TrainingExample, job: ConversionJob) -> list[Record]:
    written: list[Record] = []

    def add(speaker: str, value: str) -> None:
        if written and written[-1]["from"] == speaker != "function_call":
            written[-1]["value"] += f"\n{value}"
        else:
            written.append({"from": speaker, "value": value})

    for current, results, is_target in example.parts:
        if current.role == "assistant" and not is_target:
            job.losses[_CONTEXT_AS_TARGET] += bool(
                current.calls or (written and written[-1]["from"] == "human")
            )
        if current.calls:
            job.losses["texts beside a call dropped"] += bool(current.content)
            calls = [{"name": call.name, "arguments": call.arguments} for call in current.calls]
            add("function_call", json_line(calls if len(calls) > 1 else calls[0]))
            for result in results:
                add("observation", result)
        elif current.role != "system":
            add("human" if current.role == "user" else "gpt", current.content)
    alternates = all(
        (message["from"] in _ASKING) == (place % 2 == 0) for place, message in enumerate(written)
    )
    job.losses["examples whose speakers do not alternate, which LLaMA-Factory skips"] += not alternates
    return written
