"""On SQLite a commit waits for every running query, so none may grow with the project."""

import pytest
from command_line import CommandLine, write_lines
from small_project import accept, calls, correct, items, label
from sqlalchemy import event

from callaudit.audit.project import Project
from callaudit.store import outcomes, paging, plans, runs, verdicts

OF_DATASET = [
    outcomes.turn_counts,
    outcomes.turns_by_annotator,
    lambda db, dataset: plans.tier_sizes(db, dataset, "with_gold"),
    lambda db, dataset: outcomes.dispute_positions(db, dataset, "disputed"),
    lambda db, dataset: outcomes.dispute_positions(db, dataset, "flagged"),
]
OF_RUN = [
    runs.count_predictions,
    runs.has_imported_verdicts,
    verdicts.judges_of,
    lambda db, run: plans.tier_sizes(db, run.dataset_id, run),
]


def reviewed(folder, turns):
    cli = CommandLine(str(folder / "audit.db"))
    cli("import", write_lines(folder / "weather.jsonl", items(turns)))
    answers = [{"item": f"w{number}", "calls": []} for number in range(turns)]
    cli("import-run", write_lines(folder / "run.jsonl", answers), "--run", "m")
    cli("score")
    labels = [correct("a", number, calls(city="Rome")) for number in range(turns)]
    labels += [accept("b", number) for number in range(0, turns, 2)]
    labels += [{"annotator": "a", "item": f"w{number}", "flag": "drop"} for number in range(1, turns, 4)]
    label(cli, folder, *labels)
    return folder / "audit.db"


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    return [reviewed(tmp_path_factory.mktemp("project"), turns) for turns in (20, 200)]


def ask(path, question):
    """The answer, and the most steps that SQLite took for any one statement."""
    steps = []

    def step():
        steps[-1] += 1

    def begin(_connection, cursor, *_):
        steps.append(0)
        cursor.connection.set_progress_handler(step, 1)

    with Project(path) as project:
        dataset = project.dataset()
        subject = project.runs(dataset)[0] if question in OF_RUN else dataset.id
        event.listen(project.db.backend.engine, "before_cursor_execute", begin)
        return question(project.db, subject), max(steps)


@pytest.mark.parametrize("question", OF_DATASET + OF_RUN)
def test_no_statement_grows_with_the_project_and_spans_change_no_answer(projects, monkeypatch, question):
    at_once, _ = ask(projects[1], question)
    monkeypatch.setattr(paging, "SPAN", 7)
    (_, few), (in_spans, many) = (ask(path, question) for path in projects)
    assert in_spans == at_once
    assert many < 2 * few
