"""HammerBench's verdicts depend on more than their own turn."""

import json

from command_line import write_lines

from callaudit.audit.audited import Audited
from callaudit.audit.judging.judges import choose_judge
from callaudit.audit.judging.verdicts import Verdicts
from callaudit.audit.project import Project

TOOLS = [
    {"name": name, "description": "", "parameters": {"properties": {"city": {"type": "string"}}}}
    for name in ("taxi", "train")
]


def import_dialogue(cli, folder, first_answer):
    """The gold is taxi() and then taxi(city="Oslo"). The run's second answer is right."""
    messages = [
        {"role": "user", "content": "Get me there."},
        {"role": "function call", "content": {"name": "taxi", "arguments": {}}},
        {"role": "assistant", "content": "Where?"},
        {"role": "user", "content": "Oslo."},
        {"role": "function call", "content": {"name": "taxi", "arguments": {"city": "Oslo"}}},
    ]
    path = folder / "HammerBench_Based.json"
    path.write_text(json.dumps([{"id": 0, "messages": messages, "multiple_tools": TOOLS}]))
    cli("import", path)
    calls = [{"name": first_answer, "arguments": {}}, {"name": "taxi", "arguments": {"city": "Oslo"}}]
    answers = [{"item": "0", "turn": turn, "calls": [call]} for turn, call in enumerate(calls)]
    cli("import-run", write_lines(folder / "run.jsonl", answers), "--run", "m")


def measures(cli, corrected):

    with Project(cli.db) as project:
        dataset = project.dataset()
        run = project.run(dataset)
        verdicts = Verdicts(project, dataset, run, choose_judge(project, run, "hammerbench"))
        (judged,) = verdicts.items(Audited.of(project, dataset).golds if corrected else {})
        return [verdict.measures for verdict in judged.verdicts.values()]


def test_correcting_the_first_function_reroutes_the_later_turns(cli, tmp_path):
    import_dialogue(cli, tmp_path, "train")
    assert measures(cli, corrected=False)[1]["routed"] == 0
    label = {
        "annotator": "a",
        "item": "0",
        "turn": 0,
        "gold": "correct",
        "calls": [{"name": "train", "arguments": {}}],
    }
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", [label]))
    assert measures(cli, corrected=True)[1]["routed"] == 1
    assert measures(cli, corrected=False)[1]["routed"] == 0


def test_an_item_that_asks_the_model_nothing_is_still_ruled_in_its_mode(cli, tmp_path, server):
    import_dialogue(cli, tmp_path, "train")
    assert measures(cli, corrected=False)[0]["match"] == 1  # ROUGE ignores the function's name
    cli("judge", "--judge", "hammerbench", *server.options)
    assert server.requests == []
    assert measures(cli, corrected=False)[0]["match"] == 0
