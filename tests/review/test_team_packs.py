import sqlite3
from contextlib import closing

import pytest
from command_line import CommandLine, write_lines
from review_project import stored
from session_steps import next_turn
from small_project import accept, attribute, calls, correct, items, label, outputs, set_up
from team_project import design, forecast, ids, session_of, work, write_items

from callaudit.review.actions import Accept, Attribute, SetGold, Skip


@pytest.fixture
def planned(cli, tmp_path):
    set_up(cli, tmp_path)
    cli("plan", "--annotators", "mei,ana,tom", "--blind-share", 0.5)
    return cli


def packed(cli, folder, name, *options):
    cli("pack", "--for", name, "--out", folder / f"{name}.db", *options)
    return folder / f"{name}.db"


def views(db, name, count):
    """What the annotator would see, turn by turn."""
    seen = []
    with session_of(db, name) as session:
        for _ in range(count):
            view = next_turn(session)
            session.apply(Skip())
            seen.append(
                (view.item.id, view.selection, view.replies, view.findings, session.source_records(view))
            )
    return seen


def test_a_pack_shows_what_the_project_would_and_nothing_of_colleagues(planned, tmp_path):
    rubric = tmp_path / "rubric.toml"
    rubric.write_text('[tone]\nlabels = ["polite", "rude"]\n')
    planned("plan", "--rubric", rubric)
    label(planned, tmp_path, *(correct("lead", n, calls(city="Secretville"), note="hush") for n in range(6)))
    planned("plan", "--per-turn", 1)
    planned("score", "--gold", "audited")
    planned("plan", "--per-turn", 3)
    path = packed(planned, tmp_path, "mei")
    assert not any(word in path.read_bytes() for word in (b"Secretville", b"hush", b"lead", b'"tom"'))
    assert sorted(file.name for file in tmp_path.glob("*mei*")) == ["mei.db"]
    share = planned.json("plan")["plan"]["annotators"]["mei"]["left"]
    assert views(path, "mei", share) == views(planned.db, "mei", share)
    assert design(path)[1].items() <= design(planned.db)[1].items()
    with session_of(path, "mei") as session:
        assert [question.name for question in session.questions] == ["tone"]


def test_tiers_stay_put_while_a_pack_is_out(cli, tmp_path):
    cli("import", write_items(tmp_path, range(30)))
    path = packed(cli, tmp_path, "mei", "--limit", 10)
    tiers = design(cli.db)[1]
    cli("plan", "--seed", 5)
    assert design(cli.db)[1] == tiers
    assert len(work(path, "mei")) == 10
    assert cli.json("merge", path)["files"][0]["warnings"] == []
    assert {made.selection for made in stored(cli.db)} == {"balanced"}


@pytest.mark.slow
def test_merging_twice_or_in_another_order_changes_nothing_nor_the_files(cli, tmp_path):
    cli("import", write_items(tmp_path, range(6)))
    paths = [packed(cli, tmp_path, name) for name in ("mei", "ana")]
    work(paths[0], "mei")
    work(paths[1], "ana", 2, lambda session, view: session.apply(SetGold(forecast(50))))
    before = [path.read_bytes() for path in paths]
    cli("copy", tmp_path / "twin.db")
    twin = CommandLine(tmp_path / "twin.db")
    assert "In dispute: 2 turns" in cli("merge", *paths, paths[0]).out
    twin("merge", paths[1])
    twin("merge", paths[0])
    assert [(file["new"], file["held"]) for file in cli.json("merge", *paths)["files"]] == [(0, 6), (0, 2)]
    assert stored(cli.db) == stored(twin.db)
    assert cli.json("status") == twin.json("status")
    assert [path.read_bytes() for path in paths] == before


def test_decisions_on_turns_that_changed_stay_on_record_and_return_with_them(cli, tmp_path):
    cli("import", write_items(tmp_path, range(4)))
    path = packed(cli, tmp_path, "mei")
    work(path, "mei")
    cli("import", write_items(tmp_path, range(1, 4), w1=9), "--update")
    (merged,) = cli.json("merge", path)["files"]
    assert (merged["new"], merged["unplaced"], cli.json("status")["reviewed_turns"]) == (4, 2, 2)
    cli("import", write_items(tmp_path, range(4)), "--update")
    assert cli.json("status")["reviewed_turns"] == 4


def separate(folder, answers, run="m"):
    other = CommandLine(folder / "other.db")
    other("import", write_lines(folder / "elsewhere" / "renamed.jsonl", items()), "--name", "theirs")
    other("import-run", write_lines(folder / "theirs.jsonl", answers), "--run", run)
    label(other, folder, accept("zoe", 2), attribute("zoe", 2, "none", run=run))
    return other.db


def test_a_separate_project_merges_under_other_names(planned, tmp_path):
    result = planned("merge", separate(tmp_path, outputs(), run="their-model"))
    assert "zoe, whom the plan does not name" in result.err
    assert [(made.dataset, made.run) for made in stored(planned.db)] == [("weather", ""), ("weather", "m")]
    assert planned.json("status")["datasets"]["weather"]["annotators"] == {"zoe": 1}


def test_attributions_of_other_outputs_are_not_taken_for_ours(planned, tmp_path):
    other = separate(tmp_path, [row | {"calls": calls(city="Rome")} for row in outputs()])
    assert "other outputs" in planned.refused("merge", other)
    assert stored(planned.db) == []


def test_draws_from_other_tiers_do_not_pass_for_ours(cli, tmp_path):
    other = CommandLine(tmp_path / "other.db")
    for project in (cli, other):
        project("import", write_items(tmp_path, range(30)))
    other("plan", "--seed", 3)
    work(other.db, "zoe", 5)
    assert "other tiers" in cli("merge", other.db).err
    assert {made.selection for made in stored(cli.db)} == {"elsewhere"}


def test_one_wrong_file_and_nothing_is_merged(planned, tmp_path):
    good = packed(planned, tmp_path, "mei")
    work(good, "mei", 1)
    unrelated = CommandLine(tmp_path / "unrelated.db")
    unrelated("import", write_items(tmp_path / "unrelated", range(50, 52)))
    work(unrelated.db, "zoe")
    with closing(sqlite3.connect(tmp_path / "foreign.db")) as foreign:
        foreign.execute("create table notes (text)")
    (tmp_path / "cut.db").write_bytes(good.read_bytes()[:9_000])
    wrong = {
        unrelated.db: "shares no turn",
        tmp_path / "run.jsonl": "import-labels",
        tmp_path / "absent.db": "not there",
        tmp_path: "a folder",
        tmp_path / "foreign.db": "no callaudit project",
        tmp_path / "cut.db": "cut.db",
    }
    for path, message in wrong.items():
        assert message in planned.refused("merge", good, path)
    assert stored(planned.db) == []
    assert not (tmp_path / "absent.db").exists()


def test_a_pack_with_unmerged_work_is_never_replaced(planned, tmp_path):
    path = packed(planned, tmp_path, "mei")
    done = ids(
        work(path, "mei", 1, lambda session, view: [*map(session.apply, (Accept(), Attribute("m", "none")))])
    )
    assert "--force" in planned.refused("pack", "--for", "mei", "--out", path)
    assert "callaudit merge" in planned.refused("pack", "--for", "mei", "--out", path, "--force")
    assert "mei, ana, tom" in planned.refused("pack", "--for", "may")
    planned("merge", path)
    assert done[0] not in design(packed(planned, tmp_path, "mei", "--force"))[0]


def test_known_answer_turns_travel_without_their_answers(cli, tmp_path):
    cli("import", write_items(tmp_path, range(8)))
    label(cli, tmp_path, correct("lead", 0, calls(city="Secretville")), accept("lead", 1))
    cli("plan", "--annotators", "mei", "--known", "lead", "--pass-mark", 0.5)
    path = packed(cli, tmp_path, "mei")
    assert b"Secretville" not in path.read_bytes()
    assert [view.selection for view in work(path, "mei")] == ["check"] * 2 + ["balanced"] * 6
    assert cli.json("merge", path)["disputed_turns"] == 0
    assert cli.json("plan")["plan"]["annotators"]["mei"]["checks"]["accuracy"] == 0.5
