"""Small HammerBench, CONFETTI and ComplexFuncBench files, judged and exported without a project."""

import json
from collections import defaultdict

from memory_catalog import MemoryCatalog

from callaudit.calls.gold import Gold
from callaudit.calls.tool import Call
from callaudit.datasets.base import ReadContext
from callaudit.datasets.files.splice import splice
from callaudit.datasets.files.text import encoding_of, unpacked
from callaudit.datasets.registry import detect_dataset, detect_run
from callaudit.judge.base import Case, Scored


class Opened:
    """A dataset, read whole."""

    def __init__(self, path, **options):
        self.context = ReadContext(**options)
        self.format = detect_dataset(path)
        self.reading = self.format.read(path, self.context)
        self.items = list(self.reading.items)

    @property
    def warnings(self):
        return "\n".join(self.context.warnings)

    @property
    def golds(self):
        return [[turn.gold for turn in item.turns] for item in self.items]

    def run(self, path):
        """Item key to turn to prediction."""
        found = defaultdict(dict)
        for key, turn, prediction in detect_run(path).read_run(path, MemoryCatalog(self.items), self.context):
            assert turn not in found[key]
            found[key][turn] = prediction
        return dict(found)

    def pairs(self, run):
        return [(item, run[item.key]) for item in self.items if item.key in run]

    def codec(self, name):
        return encoding_of(self.reading.root / name)

    def export(self, folder, corrections=(), dropped=()):
        """Write the files again, given (item, {turn: gold}) pairs and the items to drop."""
        originals = {name: (self.reading.root / name).read_bytes() for name in self.reading.files}
        texts = {name: unpacked(original, self.codec(name)) for name, original in originals.items()}
        edits = defaultdict(list)
        for item, golds in corrections:
            old = [texts[span.path][span.start : span.end].decode() for span in item.spans]
            for span, new in zip(item.spans, self.format.rewrite(item, old, golds), strict=True):
                edits[span.path].append((span.start, span.end, new))
        for span in (span for item in dropped for span in item.spans):
            edits[span.path].append((span.start, span.end, None))
        save(
            {name: splice(original, edits[name], self.codec(name)) for name, original in originals.items()},
            folder,
        )
        return folder

    def records(self, item):
        texts = {
            span.path: unpacked((self.reading.root / span.path).read_bytes(), self.codec(span.path))
            for span in item.spans
        }
        return [texts[span.path][span.start : span.end] for span in item.spans]

    def judged(self, judge, run, corrected=None):
        """For each item with predictions, its `Scored` verdicts. `corrected` is {item id: {turn: gold}}."""
        found = []
        for item, predictions in self.pairs(run):
            own = (corrected or {}).get(item.id, {})
            golds = [own.get(number, turn.gold) for number, turn in enumerate(item.turns)]
            verdicts = judge.rule(Case(item, golds, predictions, self.reading.conventions))
            found.append(
                [
                    Scored(item.key, None if each.whole_item else n, item.tags_of(n), golds[n].kind, each)
                    for n, each in sorted(verdicts.items())
                ]
            )
        return found

    def tally(self, judge, judged):
        tally = judge.tally(self.reading.conventions)
        for item in filter(None, judged):
            tally.add(item)
        return tally

    def figures(self, judge, judged):
        return {name: figure.value for name, figure in self.tally(judge, judged).figures().items()}


def save(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def save_array(path, records):
    save({path.name: json.dumps(records, ensure_ascii=False, indent=2).encode()}, path.parent)
    return path


def save_lines(path, records):
    save({path.name: "".join(json.dumps(record) + "\n" for record in records).encode()}, path.parent)
    return path


def gold(name, /, **arguments):
    return Gold.of([Call(name=name, arguments=arguments)])


def tool(name, required=(), /, **types):
    properties = {key: {"type": kind} for key, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": f"Runs {name}.", "parameters": schema}


FERRY = "Travel.Ferry.book"
FERRY_TOOL = tool(FERRY, ("port", "day"), port="string", day="string")
CLOCK_TOOL = tool("System.Clock.now")


def ferry_dialogue(port="Kiel", **more):
    """A HammerBench dialogue of three snapshots."""
    return {
        "messages": [
            {"role": "user", "content": f"Book me a ferry, I live near {port}"},
            {"role": "function call", "content": {"name": FERRY, "arguments": {}}},
            {"role": "assistant", "content": "From which port?"},
            {"role": "user", "content": f"From {port}."},
            {"role": "function call", "content": {"name": FERRY, "arguments": {"port": port}}},
            {"role": "assistant", "content": "On which day?"},
            {"role": "user", "content": "Next Friday."},
            {
                "role": "function call",
                "content": {"name": FERRY, "arguments": {"port": port, "day": "next Friday"}},
            },
        ],
        "multiple_tools": [CLOCK_TOOL, FERRY_TOOL],
        "single_tool": [FERRY_TOOL],
    } | more


def ferry_snapshots(conversation, port):
    messages = ferry_dialogue(port)["messages"]
    return [
        {"id": f"{conversation}_{turn}", "messages": messages[:end], "tools": tools}
        for turn, end, tools in ((1, 2, [CLOCK_TOOL, FERRY_TOOL]), (2, 5, [FERRY_TOOL]), (3, 8, [FERRY_TOOL]))
    ]


def ferry_log(port="Kiel", replies=(None, None, None)):
    """The snapshots of a log. A reply of None is the gold call."""
    messages, logged = ferry_dialogue(port)["messages"], []
    for place, reply in zip((1, 4, 7), replies, strict=True):
        label = messages[place]["content"]
        history = [
            f"{said['role']}:{said['content']}"
            for said in messages[:place]
            if said["role"] != "function call"
        ]
        reply = fenced_call(FERRY, **label["arguments"]) if reply is None else reply
        logged.append({"input": "\n".join(history), "predict": reply, "label": label})
    return logged


def fenced_call(name, /, **arguments):
    return f"```json\n{json.dumps({'name': name, 'parameters': arguments})}\n```"


def confetti_files(folder, conversations=("aaa", "bbb"), questions=True):
    """Each conversation: a question from the agent, then an agent turn with a chain of two calls."""
    tools = [
        tool("Library_find_book", title="string", shelves="array"),
        tool("Library_reserve", book="string"),
    ]
    find, reserve = "Library.find_book(title=['Émile'],shelves=[2, 3])", "Library.reserve(book=['B-7'])"
    said = [
        {"role": "user", "content": "Reserve a book for me.", "content_type": "text"},
        {"role": "assistant", "content": "Which one?", "content_type": "text"},
        {"role": "user", "content": "Émile, on shelf 2 or 3.", "content_type": "text"},
        {"role": "assistant", "content": find, "content_type": "toolUse"},
        {"role": "user", "content": {"book": "B-7"}, "content_type": "toolResult"},
    ]
    calls = [
        (3, {"ground_truth": [{"Library_find_book": {"title": ["Émile"], "shelves": [2, 3]}}]}),
        (5, {"ground_truth": [{"Library_reserve": {"book": ["B-7"]}}]}),
    ]
    both = ["agent_function_calling", "agent_inform_user"]
    acts = [
        (1, {"ground_truth": ["agent_seek_information"], "ground_truth_content": ["Which one?"]}),
        (3, {"ground_truth": both, "ground_truth_content": [find, reserve, "It is reserved (shelf 2)"]}),
    ]
    for task, entries, order in (("conversationsclean", calls, 1), ("dialogacts", acts, -1)):
        rows = [(f"{name}_{k}", *entry) for name in conversations[::order] for k, entry in enumerate(entries)]
        ids = [{"id": f"{task}_{line}", "dialog_id": row[0]} for line, row in enumerate(rows)]
        answers = [own | row[2] for own, row in zip(ids, rows, strict=True)]
        save_lines(folder / "possible_answer" / f"BFCL_v2_{task}.json", answers)
        if questions:
            asked = [
                own | {"question": said[: row[1]], "function": tools}
                for own, row in zip(ids, rows, strict=True)
            ]
            save_lines(folder / f"BFCL_v2_{task}.json", asked)
    return folder


LOOKUP = {"name": "Search_Attraction_Location", "arguments": {"query": "Porto"}}


def tour(day, topic="wine cellars"):
    return {"name": "Search_Tours", "arguments": {"place": "P1", "topic": topic, "day": day}}


MONDAY, TUESDAY = tour("2025-03-03"), tour("2025-03-04")


def steps(*batches):
    """ComplexFuncBench messages for (calls, results) pairs."""
    return [
        message
        for calls, results in batches
        for message in (
            {"role": "assistant", "function_call": calls},
            {"role": "observation", "content": results},
        )
    ]


def tours_record(name="Attraction-0"):
    return {
        "id": name,
        "conversations": [
            {"role": "user", "content": "Which wine cellar tours run in Porto on 3 and 4 March 2025?"},
            *steps(
                ([LOOKUP], [{"data": "P1"}]),
                ([MONDAY, TUESDAY], [{"data": "Monday's"}, {"data": "Tuesday's"}]),
            ),
            {"role": "assistant", "content": ""},
        ],
        "functions": [
            tool(LOOKUP["name"], ["query"], query="string"),
            tool(
                "Search_Tours", ["place", "day"], place="string", topic="string", day="string", limit="number"
            ),
        ],
    }
