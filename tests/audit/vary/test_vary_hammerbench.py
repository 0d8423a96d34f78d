"""Variations of real dialogues."""

import json

import pytest
from command_line import CommandLine, write_lines
from varied import arguments, items_of, spoken, vary

STEMS = {
    "irrelevant": "single-turn/ir_ST_Imperfect",
    "ask-several-answer-several": "multi-turn/HammerBench_mQmA",
    "ask-several-answer-one": "multi-turn/HammerBench_mQsA",
    "ask-one-answer-several": "multi-turn/HammerBench_sQmA",
    "intent-shift": "multi-turn/HammerBench_IS",
    "override-in-message": "multi-turn/HammerBench_SO_case1",
    "override-in-turn": "multi-turn/HammerBench_SO_case2",
    "new-value": "multi-turn/HammerBench_mSv",
}


@pytest.fixture(scope="module")
def dialogues(data):
    return data / "benchmarks/hammerbench/dialogue-100"


@pytest.fixture(scope="module", params=["en", "zh"])
def based(request, dialogues, tmp_path_factory):
    cli = CommandLine(tmp_path_factory.mktemp("based") / "audit.db")
    cli("import", dialogues / request.param / "multi-turn/HammerBench_Based.json", "--name", "base")
    return cli, request.param, {(f["item"], f["message"]) for f in cli.lines("lint")}


@pytest.mark.parametrize("kind", STEMS)
@pytest.mark.slow
def test_a_kind_needs_no_key_passes_lint_and_exports_natively(based, kind, tmp_path):
    cli, language, inherited = based
    made = vary(cli, kind, name=kind)
    doubted = sum(count for reason, count in made["left_out"].items() if "nobody verified" in reason)
    assert doubted <= 40
    assert made["items"] >= 0.2 * (100 - doubted)
    assert made["items"] + sum(made["left_out"].values()) == 100
    drafts = items_of(cli, kind)

    parents = {draft.id: draft.turns[0].provenance["parent_item"] for draft in drafts}
    findings = cli.lines("lint", "--dataset", kind)
    assert [found for found in findings if found["severity"] == "error"] == []
    assert {(parents[found["item"]], found["message"]) for found in findings} <= inherited

    cli("export", "--dataset", kind, "--out", tmp_path / "out")
    records = json.loads((tmp_path / "out" / language / f"{STEMS[kind]}.json").read_text("utf-8"))
    assert len(records) == len(drafts)
    again = CommandLine(tmp_path / "again.db")
    again("import", tmp_path / "out", "--name", "again")
    assert [item.turns for item in items_of(again, "again")] == [draft.turns for draft in drafts]
    assert {draft.turns[-1].provenance["origin"] for draft in drafts} == {"derived"}
    if kind in ("override-in-message", "override-in-turn"):
        marked = [sum(turn.tags["transformed"] == "yes" for turn in draft.turns) for draft in drafts]
        assert set(marked) == {2 if kind == "override-in-turn" else 1}


@pytest.mark.parametrize("language", ["en", "zh"])
def test_irrelevance_records_keep_the_call_and_lose_its_tool(cli, dialogues, tmp_path, language):
    source = dialogues / language / "single-turn/ST_Perfect.json"
    cli("import", source, "--name", "base")
    vary(cli, "irrelevant")
    cli("export", "--dataset", "new", "--out", tmp_path / "out")

    written = json.loads((tmp_path / "out" / language / "single-turn/ir_ST_Perfect.json").read_text("utf-8"))
    parents = dict(
        zip([item.id for item in items_of(cli, "base")], json.loads(source.read_text("utf-8")), strict=True)
    )
    assert len(written) > 0.85 * len(parents)
    for new in written:
        old = parents[new["provenance"]["parent_item"]]
        called = old["messages"][1]["content"]["name"]
        assert new["messages"] == old["messages"]
        others = [tool for tool in old["multiple_tools"] if tool["name"] != called]
        offered = new["multiple_tools"]
        is_stand_in = len(offered) == 1 and offered[0]["name"] != called
        assert is_stand_in or [] != offered == [tool for tool in others if tool in offered]
    assert {item.turns[0].gold.kind for item in items_of(cli, "new")} == {"no_call"}


def test_a_joined_pair_has_the_golds_of_the_authors_own_variation(cli, dialogues):
    cli("import", dialogues / "en/multi-turn/HammerBench_Based.json", "--name", "base")
    cli("import", dialogues / "en/multi-turn/HammerBench_mQmA.json", "--name", "theirs")
    vary(cli, "mQmA")
    short = {item.id for item in items_of(cli, "base") if len(item.turns) == 3}
    ours, theirs = (
        {item.id: [{k: v for k, v in arguments(t).items() if v != ""} for t in item.turns] for item in items}
        for items in (items_of(cli, "new"), items_of(cli, "theirs"))
    )
    shared = short & ours.keys() & theirs.keys()
    assert len(shared) > 10
    assert [ours[name] for name in shared] == [theirs[name] for name in shared]


def test_it_starts_from_the_audited_gold(cli, dialogues, tmp_path):
    cli("import", dialogues / "en/multi-turn/HammerBench_Based.json", "--name", "base")
    short = [item for item in items_of(cli, "base") if len(item.turns) == 2]
    corrected, dropped, disputed = [item for item in short if "city_name" in arguments(item.turns[1])][:3]
    mended = arguments(corrected.turns[1])["city_name"] + ", China"

    def correction(annotator, item, value):
        (call,) = item.turns[1].gold.example()
        calls = [{"name": call.name, "arguments": dict.fromkeys(call.arguments, value)}]
        return {"annotator": annotator, "item": item.id, "turn": 1, "gold": "correct", "calls": calls}

    labels = [
        {"annotator": "a", "item": corrected.id, "turn": 0, "gold": "accept"},
        correction("a", corrected, mended),
        {"annotator": "a", "item": dropped.id, "turn": 0, "flag": "drop"},
        correction("a", disputed, "this"),
        correction("b", disputed, "that"),
    ]
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", labels))

    result = cli("vary", "--kind", "new-value", "--name", "new")
    drafts = {draft.id: draft for draft in items_of(cli, "new")}
    assert set(arguments(drafts[corrected.id].turns[1]).values()) == {mended}
    assert drafts[corrected.id].turns[0].provenance["parent_gold"] == "verified"
    assert not drafts.keys() & {dropped.id, disputed.id}
    assert "1 item left out: the item was dropped." in result.out
    assert "1 item left out: the gold is disputed" in result.out
    assert f"{len(drafts) - 1} drafts is not fully reviewed" in result.err

    assert vary(cli, "irrelevant", "--only", "verified", name="few")["items"] == 1


def test_the_seed_decides_and_a_name_is_replaced_only_on_request(cli, dialogues):
    cli("import", dialogues / "zh/multi-turn/HammerBench_Based.json", "--name", "base")
    options = ("override-in-message", "--limit", 10)
    vary(cli, *options)
    first = list(map(spoken, items_of(cli, "new")))
    assert vary(cli, *options)["unchanged"]

    other = ("vary", "--dataset", "base", "--name", "new", "--kind")
    assert "--update" in cli.refused(*other, *options, "--seed", 1)
    assert "Pass another --name" in cli.refused(*other, "irrelevant", "--update")
    vary(cli, *options, "--seed", 1, "--update")
    assert list(map(spoken, items_of(cli, "new"))) != first


def test_types_that_share_ids_get_their_own_and_repeats_are_counted(cli, dialogues, tmp_path):
    for stem in ("Based", "SO_case1"):
        records = json.loads((dialogues / f"en/multi-turn/HammerBench_{stem}.json").read_text("utf-8"))
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / f"data/HammerBench_{stem}.json").write_text(json.dumps(records[:8]))
    cli("import", tmp_path / "data", "--name", "base")
    assert vary(cli, "irrelevant", name="ir")["left_out"] == {"the draft would repeat an earlier one": 8}
    made = vary(cli, "intent-shift")
    drafts = items_of(cli, "new")
    parents = {draft.turns[0].provenance["parent_item"] for draft in drafts}
    assert len({draft.id for draft in drafts}) == made["items"] > len(parents)


def test_dropping_a_draft_takes_its_entry_from_the_side_list(cli, dialogues, tmp_path):
    cli("import", dialogues / "en/multi-turn/HammerBench_Based.json", "--name", "base")
    made = vary(cli, "override-in-message", "--limit", 8)
    first = items_of(cli, "new")[0]
    labels = write_lines(
        tmp_path / "l.jsonl", [{"annotator": "a", "item": first.id, "turn": 0, "flag": "drop"}]
    )
    cli("import-labels", labels, "--dataset", "new")
    cli("export", "--dataset", "new", "--out", tmp_path / "out")
    side = tmp_path / "out/en/multi-turn/snapshot_id/snap_shot_id_SO_case1.json"
    assert len(json.loads(side.read_text())) == made["items"] - 1
