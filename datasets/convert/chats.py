"""Conversion to OpenAI's fine-tuning format and to ShareGPT as LLaMA-Factory reads it."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Any

from callaudit.calls.parsing import api_name
from callaudit.calls.schema import standard_parameters
from callaudit.calls.tool import Tool
from callaudit.datasets.convert.examples import Example, examples
from callaudit.datasets.convert.job import Job
from callaudit.datasets.own.lines import json_line

Record = dict[str, Any]

_ASKING = ("human", "observation")
_CONTEXT_AS_TARGET = "earlier replies that are now targets, as ShareGPT cannot mark them as context"


def _described(tool: Tool, name: str) -> Record:
    return {"name": name, "description": tool.description, "parameters": standard_parameters(tool)}


def write_openai(job: Job) -> None:
    renamed: set[str] = set()
    ids, seen = [], Counter[str]()
    with job.create(f"{job.stem}.jsonl") as file:
        for position, example in enumerate(examples(job)):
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


def _api_names(example: Example) -> dict[str, str]:
    """A name that the API takes for each tool, and no two the same."""
    called = (call.name for part in example.parts for call in part.message.calls)
    used = dict.fromkeys((*(tool.name for tool in example.tools), *called))
    names = {name: name for name in used if api_name(name) == name}
    for name in (name for name in used if name not in names):
        options = (api_name(name) if n == 1 else f"{api_name(name)[:60]}_{n}" for n in count(1))
        names[name] = next(option for option in options if option not in names.values())
    return names


def _openai_messages(example: Example, names: dict[str, str]) -> Iterator[Record]:
    ids = (f"call_{number}" for number in count(1))
    previous = ""
    for said, results, is_target in example.parts:
        message: Record = {"role": said.role} | (
            {"content": said.content} if said.content or not said.calls else {}
        )
        calls = [
            {
                "id": next(ids),
                "type": "function",
                "function": {"name": names[call.name], "arguments": json_line(call.arguments)},
            }
            for call in said.calls
        ]
        if calls:
            message["tool_calls"] = calls
        if said.role == "assistant" and not is_target and (calls or previous == "user"):
            message["weight"] = 0
        yield message
        for call, result in zip(calls, results, strict=False):
            yield {"role": "tool", "tool_call_id": call["id"], "content": result}
        previous = said.role


def write_sharegpt(job: Job) -> None:
    with job.create(f"{job.stem}.json") as file:
        file.write("[")
        for position, example in enumerate(examples(job)):
            record: Record = {"id": example.id, "conversations": _sharegpt_messages(example, job)}
            if system := [part.message.content for part in example.parts if part.message.role == "system"]:
                record["system"] = "\n\n".join(system)
            record["tools"] = json_line([_described(tool, tool.name) for tool in example.tools])
            file.write(f"{',' if position else ''}\n{json_line(record)}")
        file.write("\n]\n")


def _sharegpt_messages(example: Example, job: Job) -> list[Record]:
    written: list[Record] = []

    def add(speaker: str, value: str) -> None:
        if written and written[-1]["from"] == speaker != "function_call":
            written[-1]["value"] += f"\n{value}"
        else:
            written.append({"from": speaker, "value": value})

    for said, results, is_target in example.parts:
        if said.role == "assistant" and not is_target:
            job.losses[_CONTEXT_AS_TARGET] += bool(said.calls or (written and written[-1]["from"] == "human"))
        if said.calls:
            job.losses["texts beside a call dropped"] += bool(said.content)
            calls = [{"name": call.name, "arguments": call.arguments} for call in said.calls]
            add("function_call", json_line(calls if len(calls) > 1 else calls[0]))
            for result in results:
                add("observation", result)
        elif said.role != "system":
            add("human" if said.role == "user" else "gpt", said.content)
    alternates = all(
        (message["from"] in _ASKING) == (place % 2 == 0) for place, message in enumerate(written)
    )
    job.losses["examples whose speakers do not alternate, which LLaMA-Factory skips"] += not alternates
    return written
