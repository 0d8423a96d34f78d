"""Edits to requests and tools as decisions: checked, undone, disputed, merged and kept over an update."""

import json
from copy import deepcopy
from pathlib import Path
from tempfile import mkdtemp

import benchmark_cases as cases
import bfcl_files
import pytest
from command_line import CommandLine, write_lines
from edited_items import asked, repairing
from hypothesis import given
from hypothesis import strategies as st
from small_project import WEATHER, accept, calls, correct, items, label, set_up

import callaudit
from callaudit.audit.project import Project
from callaudit.calls.errors import AuditError
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Message, Turn
from callaudit.calls.item_edits import request_edit, tool_edits, with_edits
from callaudit.calls.plain import gold_from_plain
from callaudit.calls.tool import Tool
from callaudit.review.actions import EditRequest, GoTo, SetGold, Undo
from callaudit.review.session import ReviewSession
from callaudit.synth.variations.job import Parents, VaryOptions
from callaudit.synth.variations.kinds import KINDS


def weather(description=WEATHER["description"], required=("city",), **properties):
    tool = deepcopy(WEATHER) | {"description": description}
    tool["parameters"]["properties"] |= properties
    tool["parameters"]["required"] = list(required)
    return tool


def edit(annotator, number, **fields):
    return {"annotator": annotator, "item": f"w{number}"} | fields


def request(cli, number):
    return asked(cli)[number][0][-1][1]


def parameters(cli, number):
    return asked(cli)[number][1][0][2]


@pytest.fixture
def source(cli, tmp_path):
    return set_up(cli, tmp_path)


_keywords = st.dictionaries(
    st.sampled_from(["type", "default", "enum", "required", "properties"]),
    st.sampled_from(["string", 1, 1.0, True, None, [], ["a"], {}, {"required": {"type": "string"}}]),
    max_size=3,
)
_tools = st.builds(
    lambda text, properties, required: Tool(
        name="t", description=text, parameters={"properties": properties, "required": sorted(required)}
    ),
    st.text(max_size=2),
    st.dictionaries(st.sampled_from(["a", "required", "type"]), _keywords),
    st.sets(st.sampled_from(["a", "b"])),
)


@given(_tools, _tools)
def test_the_edits_between_two_tools_turn_one_into_the_other(old, new):
    def meaning(value):
        """An empty list of required names is the same as none, and their order means nothing."""
        if not isinstance(value, dict):
            return json.dumps(value)
        kept = {key: one for key, one in value.items() if key != "required" or one not in (None, [])}
        return {key: meaning(sorted(one) if isinstance(one, list) else one) for key, one in kept.items()}

    item = Item(id="0", source="", turns=(Turn(end=0, gold=Gold(kind="no_call"), tools=(old,)),))
    [edited] = with_edits(item, tool_edits(0, old, new)).turns[0].tools
    assert (edited.description, meaning(edited.parameters)) == (new.description, meaning(new.parameters))


def test_a_request_changes_wherever_it_is_restated_and_nowhere_else():
    said = [("user", "Yes."), ("assistant", "A?"), ("user", "Yes.")]
    other = [("user", "Yes."), ("assistant", "B?"), ("user", "No.")]
    messages = tuple(Message(role=role, content=text) for role, text in (*said, *other))
    turns = tuple(
        Turn(start=a, end=b, gold=Gold(kind="no_call")) for a, b in ((0, 1), (0, 3), (3, 4), (3, 6))
    )
    item = Item(id="0", source="", messages=messages, turns=turns)
    assert request_edit(item, 2, "Aye.") == request_edit(item, 0, "Aye.")
    edited = with_edits(item, [request_edit(item, 2, "Aye.")])
    assert [one.content for one in edited.messages] == ["Aye.", "A?", "Yes.", "Aye.", "B?", "No."]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"request": ""}, "cannot be empty"),
        ({"request": " \n"}, "cannot be empty"),
        ({"request": ["text"]}, '"request" must be'),
        ({"tool": "weather.get"}, '"tool" is not valid'),
        ({"tool": {"name": "weather.get"}}, 'needs "description"'),
        ({"tool": weather() | {"name": "clock"}}, 'no tool "clock". It has: weather.get'),
        ({"tool": weather(days={"type": "integr"})}, 'days is "integr", which is no type'),
        ({"tool": weather(days={"type": "integer", "default": "2"})}, "default of days must be an integer"),
        ({"tool": weather(days={"enum": [1, 2], "default": 3})}, "default of days must be one of"),
        ({"tool": weather(days={"type": "integer", "enum": [1, "2"]})}, "a value that must be an integer"),
        ({"tool": weather(days={"enum": []})}, "enum of days is empty"),
        ({"tool": weather(days={"enum": "1, 2"})}, "not valid JSON Schema"),
        ({"tool": weather(days="integer")}, "not valid JSON Schema"),
        ({"tool": weather(days={"enum": [7]}), "gold": "accept"}, "one of 7"),
        (
            {"tool": weather(days={"enum": [7]}), "gold": "correct", "calls": calls(city="A", days=1)},
            "one of 7",
        ),
        ({"tool": weather(required=["town"])}, '"town" is required'),
        (
            {"tool": weather(days={"enum": [1]}), "gold": "correct", "calls": calls(city="A", days=9)},
            "one of 1",
        ),
    ],
)
def test_a_faulty_edit_is_refused_and_nothing_is_recorded(cli, source, tmp_path, fields, message):
    before = asked(cli)
    file = write_lines(tmp_path / "labels.jsonl", [edit("a", 1, request="Fine."), edit("a", 0, **fields)])
    refusal = cli.refused("import-labels", file)
    assert message in refusal and "line 2" in refusal
    assert asked(cli) == before


def test_a_label_edits_and_corrects_at_once_and_one_undo_takes_all_back(cli, tmp_path):
    cli("import", cases.save_array(tmp_path / "HammerBench_Based.json", [cases.ferry_dialogue()]))
    before = asked(cli)
    tool = cases.tool(cases.FERRY, port="string", day="string", seats="integer")
    gold = [{"name": cases.FERRY, "arguments": {"port": "Kiel", "seats": 2}}]
    fields = {"request": "From Kiel, two seats.", "tool": tool, "gold": "correct", "calls": gold}
    given = {"annotator": "a", "item": "0", "turn": 1} | fields
    label(cli, tmp_path, given)
    assert label(cli, tmp_path, given)["decisions"] == 0
    after = asked(cli)
    assert [("user", fields["request"]) in history for history, _ in after] == [False, True, True]
    assert all("seats" in tools[-1][2]["properties"] for _, tools in after)
    with Project(cli.db) as project:
        ReviewSession(project, project.dataset(), "a").apply(Undo())
    assert asked(cli) == before and not cli.json("status")["corrected_turns"]


def test_lint_follows_an_edit_and_finds_the_correction_that_its_undo_strands(cli, source, tmp_path):
    def errors():
        return [row["item"] for row in cli.lines("lint") if row["severity"] == "error"]

    with repairing(cli) as repairer:
        added = repairer.tool(
            0, "weather.get", lambda tool: tool.update(parameters=weather(unit={})["parameters"])
        )
        repairer.tool(
            1, "weather.get", lambda tool: tool["parameters"]["properties"]["days"].update(enum=[7])
        )
    label(cli, tmp_path, correct("a", 0, calls(city="Oslo", days=1, unit="C")))
    assert errors() == ["w1"]
    with repairing(cli) as repairer:
        repairer.undo(added)
    assert errors() == ["w0", "w1"]
    assert cli.json("export", "--out", tmp_path / "out")["turns"]["unverified"] == 1


def test_two_edits_to_one_tool_are_undone_apart(cli, source):
    with repairing(cli) as repairer:
        first = repairer.tool(0, "weather.get", lambda tool: tool["parameters"]["required"].append("days"))
        repairer.tool(0, "weather.get", lambda tool: tool["parameters"]["required"].remove("city"))
        repairer.tool(
            0, "weather.get", lambda tool: tool["parameters"]["properties"]["days"].update(default=1)
        )
        repairer.undo(first)
    assert parameters(cli, 0) == weather(required=[], days={"type": "integer", "default": 1})["parameters"]


def test_a_read_only_format_says_so_at_once(cli, tmp_path):
    (tmp_path / "queries.txt").write_text("Rain in Olso?\n")
    cli("import", tmp_path / "queries.txt")
    with callaudit.open_project(cli.db) as audit:
        with pytest.raises(AuditError, match="read only"):
            audit.decide("a", 0, request="Rain in Oslo?")
        audit.decide("a", 0, request="Rain in Oslo?", confirmed=True)
    assert request(cli, 0) == "Rain in Oslo?"
    assert cli.json("export", "--out", tmp_path / "out")["not_written"] == 1


def test_different_edits_are_disputed_until_an_adjudicator_picks_one(cli, source, tmp_path):
    original = asked(cli)
    label(cli, tmp_path, edit("a", 0, request="One | two||"), edit("a", 1, tool=weather("Rain.")))
    label(cli, tmp_path, edit("b", 0, request="Other."), edit("b", 1, tool=weather(required=[])))
    assert asked(cli) == original and cli.json("status")["disputed_turns"] == 2
    assert not [name for name in cli.json("agree")["questions"] if name.startswith("edit")]

    with Project(cli.db) as project:
        session = ReviewSession(project, project.dataset(), "c", "adjudicator")
        view = session.view()
        question = view.questions[view.focus]
        assert [(one.people, one.change.after) for one in question.candidates] == [
            ([], "Forecast for Oslo, 1 days?"),
            (["a"], "One | two||"),
            (["b"], "Other."),
        ]
        session.apply(question.pick(question.candidates[1]))
        assert session.view().done
    label(cli, tmp_path, edit("c", 1, tool=weather("Rain."), adjudication=True))
    assert (request(cli, 0), asked(cli)[1][1][0][1:]) == ("One | two||", ("Rain.", WEATHER["parameters"]))
    assert cli.json("status")["disputed_turns"] == 0


def test_a_sheet_may_show_the_request_and_the_tools_name_beside_its_answers(cli, source, tmp_path):
    with repairing(cli) as repairer:
        repairer.request(0, 0, "Repaired.")
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(
        "annotator,item,request,tool,gold\n"
        'a,w0,"Forecast for Oslo,  1 days?",weather.get,accept\n'
        "a,w1,NA,NA,accept\n"
        "a,w2,Three days in Oslo?,,\n"
    )
    cli("import-labels", sheet)
    assert [request(cli, n) for n in range(3)] == ["Repaired.", items()[1]["query"], "Three days in Oslo?"]


def test_a_pack_shows_the_source_and_brings_its_edits_back(cli, source, tmp_path):
    with repairing(cli) as repairer:
        repairer.request(0, 0, "Repaired.")
    cli("plan", "--annotators", "a")
    cli("pack", "--for", "a", "--out", tmp_path / "a.db")
    pack = CommandLine(tmp_path / "a.db")
    assert request(pack, 0) == items()[0]["query"]
    label(pack, tmp_path, edit("a", 1, tool=weather("Rain.")))
    cli("merge", pack.db)
    assert (request(cli, 0), asked(cli)[1][1][0][1]) == ("Repaired.", "Rain.")


def test_variations_start_from_the_edited_item(cli, source, tmp_path):
    label(cli, tmp_path, edit("a", 0, request="Rain in Oslo, 1 days?", tool=weather("Rain."), gold="accept"))
    with Project(cli.db) as project:
        parent = next(iter(Parents(project, project.dataset(), VaryOptions(KINDS[0], only_verified=True))))
    assert (parent.item.messages[-1].content, parent.item.turns[0].tools[0].description) == (
        "Rain in Oslo, 1 days?",
        "Rain.",
    )


def test_a_later_label_disputes_a_repair(cli, source, tmp_path):
    with repairing(cli) as repairer:
        repairer.tool(0, "weather.get", lambda tool: tool.update(description="Rain."))
    label(cli, tmp_path, accept("a", 0))
    assert asked(cli)[0][1][0][1] == "Rain."
    label(cli, tmp_path, edit("a", 0, tool=WEATHER))
    assert (asked(cli)[0][1][0][1], cli.json("status")["disputed_turns"]) == (WEATHER["description"], 1)


SOURCE_PAIR = ("Forecast for Oslo, 1 days?", "Oslo")
BERGEN = ("Forecast for Bergen, 1 days?", "Bergen")


def city(annotator, name, **more):
    return correct(annotator, 0, calls(city=name, days=1), **more)


def repair_to_bergen(cli, gold=True):
    with Project(cli.db) as project:
        session = ReviewSession(project, project.dataset(), "mei", "repairer")
        session.apply(GoTo(0))
        session.apply(EditRequest(BERGEN[0]))
        if gold:
            session.apply(SetGold(gold_from_plain(calls(city="Bergen", days=1))))


def pair(cli, tmp_path):
    """The first item's request and city in an export. Models are asked the same, and scored on the same."""
    out = mkdtemp(dir=tmp_path)
    cli("export", "--out", out)
    record = json.loads(Path(out, "weather.jsonl").read_text().splitlines()[0])
    assert request(cli, 0) == record["query"]
    assert cli.json("score")["audit"]["outdated_turns"] == (record["query"] != SOURCE_PAIR[0])
    assert ("Bergen" in Path(out, "callaudit", "pull-request.md").read_text()) == ("Bergen" in str(record))
    return record["query"], record["gold"][0]["arguments"]["city"]


def test_a_disputed_gold_holds_back_the_edit_that_it_came_with(cli, source, tmp_path):
    cli("plan", "--annotators", "a", "--per-turn", 1)
    repair_to_bergen(cli)
    assert pair(cli, tmp_path) == BERGEN
    label(cli, tmp_path, accept("a", 0))
    assert pair(cli, tmp_path) == SOURCE_PAIR
    with Project(cli.db) as project:
        session = ReviewSession(project, project.dataset(), "c", "adjudicator")
        view = session.view()
        assert view.item.messages[-1].content == BERGEN[0]
        session.apply(view.questions[0].pick(view.questions[0].candidates[1]))
    assert pair(cli, tmp_path) == BERGEN


def test_an_adjudicator_who_takes_the_sources_gold_is_asked_about_the_edit_too(cli, source, tmp_path):
    cli("plan", "--annotators", "a", "--per-turn", 1)
    repair_to_bergen(cli)
    label(cli, tmp_path, accept("a", 0))
    with Project(cli.db) as project:
        session = ReviewSession(project, project.dataset(), "c", "adjudicator")
        for name in ("gold", "edit:request"):
            view = session.view()
            question = view.questions[view.open_questions[0]]
            assert question.name == name
            session.apply(question.pick(question.candidates[0]))
            assert pair(cli, tmp_path) == SOURCE_PAIR
    assert cli.json("status")["disputed_turns"] == 0


def test_annotators_who_agree_on_an_edit_and_not_on_the_gold_change_neither(cli, source, tmp_path):
    label(cli, tmp_path, city("a", "Bergen", request=BERGEN[0]), city("b", "Bodo", request=BERGEN[0]))
    assert pair(cli, tmp_path) == SOURCE_PAIR


@pytest.mark.parametrize("upheld", [True, False])
def test_a_correction_waits_for_the_edit_that_it_came_with(cli, source, tmp_path, upheld):
    repair_to_bergen(cli)
    label(cli, tmp_path, edit("a", 0, request="Oslo, one day?"))
    assert pair(cli, tmp_path) == SOURCE_PAIR
    assert cli.json("status")["verified_turns"] == 0
    label(cli, tmp_path, edit("c", 0, request=BERGEN[0] if upheld else "Oslo, one day?", adjudication=True))
    assert pair(cli, tmp_path) == (BERGEN if upheld else SOURCE_PAIR)
    assert cli.json("status")["disputed_turns"] == (not upheld)


@pytest.mark.parametrize("planned", [True, False])
def test_a_correction_holds_beside_an_edit_only_if_its_author_saw_that(cli, source, tmp_path, planned):
    if planned:
        cli("plan", "--annotators", "a", "--per-turn", 1)
    repair_to_bergen(cli, gold=False)
    label(cli, tmp_path, city("a", "Bergen"))
    assert pair(cli, tmp_path) == (SOURCE_PAIR if planned else BERGEN)
    assert cli.json("status")["disputed_turns"] == planned


def test_a_dispute_on_a_later_turn_holds_back_the_edit_and_the_golds_that_follow_it(cli, tmp_path):
    cli("import", bfcl_files.multi_turn(tmp_path / "data"))
    original, where = asked(cli), {"item": "multi_turn_miss_func_0", "confirmed": True}
    label(
        cli,
        tmp_path,
        where | {"annotator": "a", "turn": 0, "gold": "accept"},
        where | {"annotator": "a", "turn": 1, "request": "Do nothing.", "gold": "accept"},
        where | {"annotator": "a", "turn": 2, "gold": "correct", "calls": []},
    )

    def settled():
        status = cli.json("status")
        return status["verified_turns"], status["corrected_turns"]

    assert asked(cli) != original and settled() == (2, 1)
    label(cli, tmp_path, where | {"annotator": "b", "turn": 2, "gold": "accept"})
    assert asked(cli) == original and settled() == (1, 0)


def test_annotators_see_edits_except_during_a_study(cli, source):
    def seen():
        with Project(cli.db) as project:
            session = ReviewSession(project, project.dataset(), "a")
            session.apply(GoTo(0))
            view = session.view()
            return view.item.messages[-1].content, len(view.replies), [ask.question for ask in view.asks]

    with repairing(cli) as repairer:
        repairer.request(0, 0, "Tomorrow in Oslo?")
    assert seen() == ("Tomorrow in Oslo?", 0, ["gold"])
    with callaudit.open_project(cli.db) as audit:
        audit.decide("a", "w0", gold="accept")
    assert "w0" not in [row["item"] for row in cli.lines("queue", "--as", "a")]
    cli("plan", "--annotators", "a,b")
    assert seen()[:2] == ("Forecast for Oslo, 1 days?", 1)


def test_edits_are_merged_in_either_order(cli, source, tmp_path):
    cli("backup", tmp_path / "other.db")
    other = CommandLine(tmp_path / "other.db")
    label(cli, tmp_path, edit("a", 0, request="Same."), edit("a", 1, request="Mine."))
    label(other, tmp_path, edit("b", 0, request="Same."), edit("b", 1, request="Yours."))
    label(other, tmp_path, edit("b", 2, tool=weather("Rain.")))
    cli("merge", other.db)
    other("merge", cli.db)
    assert asked(cli) == asked(other)
    assert (request(cli, 0), request(cli, 1), asked(cli)[2][1][0][1]) == (
        "Same.",
        items()[1]["query"],
        "Rain.",
    )
    cli("doctor")


def test_an_update_keeps_an_edit_while_what_it_changed_is_there(cli, source, tmp_path):
    with repairing(cli) as repairer:
        for number in range(4):
            batch = repairer.request(number, 0, "Edited.")
            repairer.tool(number, "weather.get", lambda tool: tool.update(description="Rain."))
        repairer.undo(batch)
    changed = items()
    changed[0]["gold"] = changed[3]["gold"] = calls(city="Bergen")
    changed[1]["query"] = "Reworded upstream."
    changed[2]["tools"] = [weather("Described upstream.")]
    cli("import", write_lines(source, changed), "--update")
    assert [(history[-1][1], tools[0][1]) for history, tools in asked(cli)[:4]] == [
        ("Edited.", "Rain."),
        ("Reworded upstream.", "Rain."),
        ("Edited.", "Described upstream."),
        (changed[3]["query"], "Rain."),
    ]
