import base64
import re

import pytest
from command_line import write_lines
from loopback_llm import LoopbackLLM, call, last_said, say, status
from session_steps import turn_at
from spoken_project import SPOKEN, booking, write_spoken, written

from callaudit.agreement.paired import paired_difference
from callaudit.audit.project import Project
from callaudit.review.actions import SetGold
from callaudit.review.session import ReviewSession
from callaudit.store.runs import predictions

NOISY = ["--input", "transcript", "--condition", "noisy"]
QUESTION = say("Could you spell the name?")
RIGHT = call(("book", {"name": "Nguyen", "guests": 15}))


def ruling(*topics):
    return say({"requests": [{"asks_for": "scripted", "topic": topic} for topic in topics]})


def literal_listener(body):
    """Books what it reads, and can read "fifteen"."""
    text = last_said(body)
    for word, digits in {"fifteen": "15", "sixteen": "16", "four": "4", "twenty-two": "22"}.items():
        text = text.replace(word, digits)
    name, guests = re.search(r"for (.*) with (\d+)", text).groups()
    return call(("book", {"name": name, "guests": int(guests)}))


@pytest.fixture
def server(cli, tmp_path):
    cli("import", write_spoken(tmp_path))
    with LoopbackLLM(literal_listener) as server:
        yield server


@pytest.fixture
def predict(cli, server):
    return lambda run, *options: cli("predict", "--run", run, *server.options, "--workers", 1, *options)


def first_answer(db):
    with Project(db) as project:
        return predictions(project.db, project.run(project.dataset()), range(1))[0]


def statuses(cli):
    return [row["status"] for row in cli.lines("verdicts", "--judge", "bfcl")]


@pytest.mark.parametrize("calling", ["native", "prompt"])
def test_an_allowed_question_gets_the_stored_value_and_the_turn_goes_on(
    cli, server, predict, tmp_path, calling
):
    right = RIGHT if calling == "native" else say("[book(name='Nguyen', guests=15)]")
    server.script(QUESTION, ruling(1), say("And how many?"), ruling(2), right)
    predict("m", *NOISY, "--limit", 1, "--calling", calling)
    system, *dialogue = [message["content"] for message in server.requests[-1]["messages"]]
    assert "voice assistant" in system
    assert dialogue[::2] == ["Book a table for New Year with 15 guests.", "name: Nguyen", "guests: 15"]
    assert "Nguyen" not in str(server.requests[0])
    assert statuses(cli) == ["pass"]
    cli("export-run", "--out", tmp_path / "out")
    cli("import-run", tmp_path / "out" / "run.jsonl", "--run", "again")
    assert cli.json("score", "--judge", "bfcl")["runs"]["again"]["metrics"]["accuracy"] == 1


@pytest.mark.parametrize("topics", [(0,), (1, 0), (7,), ()])
def test_a_question_that_goes_beyond_the_whitelist_ends_the_turn(cli, server, predict, topics):
    server.script(QUESTION, ruling(*topics))
    predict("m", *NOISY, "--limit", 1)
    assert (len(server.requests), first_answer(cli.db).outcome, statuses(cli)) == (2, "no_call", ["fail"])


def test_the_cap_ends_the_turn_and_another_model_may_check(cli, server, predict):
    server.respond = lambda body: QUESTION
    with LoopbackLLM(lambda body: ruling(1)) as checker:
        checking = ["--clarify-model", "openai/checker", "--clarify-api-base", checker.url]
        predict("m", *NOISY, "--limit", 1, "--max-clarifications", 2, *checking)
    assert [step.replies for step in first_answer(cli.db).steps] == [("name: Nguyen",)] * 2 + [()]
    assert (len(server.requests), statuses(cli)) == (3, ["fail"])
    assert "Could you spell the name?" in last_said(checker.requests[0])


def test_a_check_that_fails_is_not_held_against_the_model(cli, server, predict):
    server.script(QUESTION, status(400))
    refusal = cli.refused("predict", "--run", "m", *server.options, *NOISY, "--limit", 1)
    assert "check of a clarification" in refusal
    assert statuses(cli) == ["unscored"]


def test_true_audio_sends_the_clip_alone_and_may_be_clarified(cli, server, predict, tmp_path):
    server.script(QUESTION, ruling(1), RIGHT)
    predict("m", "--input", "audio", "--condition", "noisy", "--limit", 1)
    (part,) = server.requests[0]["messages"][-1]["content"]
    assert base64.b64decode(part["input_audio"]["data"]) == (tmp_path / "clips/Nguyen-noisy.wav").read_bytes()
    assert statuses(cli) == ["pass"]


def test_what_cannot_be_heard_is_refused_before_any_request(cli, server, tmp_path):
    def refusal(*options):
        return cli.refused("predict", "--run", "m", *server.options, *options)

    assert "one of: ear" in refusal("--recogniser", "eye")
    assert "one of: clean, noisy" in refusal("--input", "audio", "--condition", "wet")
    (tmp_path / "clips" / "Moreau.wav").write_text("no sound")
    cli("import", tmp_path / "tables.jsonl")
    assert "clips/Moreau.wav is corrupt" in refusal("--input", "audio")
    cli("import", write_lines(tmp_path / "bare" / "bare.jsonl", SPOKEN[:1]))
    assert "has no file for the clip" in refusal("--input", "audio", "--dataset", "bare")
    cli("import", write_lines(tmp_path / "plain.jsonl", [written("Ann", 2)]))
    assert "callaudit speak" in refusal("--input", "spoken", "--dataset", "plain")
    assert not server.requests


def test_an_item_without_the_transcript_is_left_out_and_never_sent_in_writing(cli, server, predict, tmp_path):
    cli("import", write_spoken(tmp_path / "mixed", [SPOKEN[0], written("Ann", 2)]), "--name", "mixed")
    assert "Leaving out 1 turn" in predict("m", *NOISY, "--dataset", "mixed").err
    assert len(server.requests) == 1


def test_score_compares_the_forms_on_the_same_turns(cli, server, predict, tmp_path):
    predict("noisy", *NOISY)
    predict("clean", "--input", "transcript")
    predict("spoken", "--input", "spoken")
    predict("text")
    (model,) = cli.json("score", "--judge", "bfcl")["speech"]["models"]
    accuracies = {name: run["accuracy"]["value"] for name, run in model["runs"].items()}
    assert [*accuracies.items()] == [("text", 1), ("spoken", 1), ("clean", 1), ("noisy", 0.5)]
    noisy = model["runs"]["noisy"]
    assert noisy["difference"] == paired_difference(0, 2, 4).to_json()
    assert (noisy["word_error_rate"], noisy["value_survival"]["value"]) == (3 / 32, 6 / 8)
    differences = {
        part: sums["difference"]["value"] for parts in noisy["by"].values() for part, sums in parts.items()
    }
    assert differences == {
        "disfluencies": -1,
        "numbers_noise": -1 / 3,
        "clipping": -0.5,
        "jitter": -0.5,
        "ear": -0.5,
    }
    assert "noisy audio via ear" in cli("score").out
    cli("report", "--out", tmp_path / "report.md")
    assert "By noise effect" in (tmp_path / "report.md").read_text()

    predict("short", "--input", "spoken", "--limit", 1)
    (model,) = cli.json("score")["speech"]["models"]
    assert (model["left_out"], {run["turns"] for run in model["runs"].values()}) == (3, {1})


def test_an_imported_run_is_compared_once_it_is_known_what_it_heard(cli, server, tmp_path):
    outputs = write_lines(tmp_path / "run.jsonl", [{"item": "Nguyen", "calls": [booking("New Year", 15)]}])
    cli("import-run", outputs, "--run", "theirs")
    assert cli.json("score")["speech"]["runs_of_unknown_input"] == ["theirs"]
    cli("import-run", outputs, "--run", "theirs", "--recogniser", "ear", "--condition", "noisy")
    assert cli.json("score")["speech"]["models"][0]["runs"]["theirs"]["survived"] == 1


def test_failure_modes_get_kappa_and_a_judge_audit(cli, server, predict, tmp_path):
    predict("m", *NOISY)
    answers = {"Nguyen": "named_entity_error", "Okafor": "intent_blending"}
    labels = [
        {"annotator": name, "item": item, "turn": 0, "run": "m", "answers": {"failure_mode": mode}}
        for name in ("a", "b")
        for item, mode in answers.items()
    ]
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", labels))
    found = cli.json("agree")
    assert found["questions"]["failure_mode"]["fleiss_kappa"]["value"] == 1
    (audit,) = found["judge_audit"]
    assert (audit["question"], audit["agreement"]["value"]) == ("failure_mode", 0.5)
    assert audit["confusion"]["intent_blending"]["parameter_distortion"] == 1


def test_the_corrected_whitelist_is_the_one_that_answers(cli, server, predict):
    with Project(cli.db) as project:
        session = ReviewSession(project, project.dataset(), "a")
        sheet = turn_at(session, 0)
        session.apply(SetGold(sheet.gold.replace(clarifications={"surname": "N-G-U-Y-E-N"})))
    server.script(QUESTION, ruling(1), RIGHT)
    predict("m", *NOISY, "--limit", 1)
    assert last_said(server.requests[-1]) == "surname: N-G-U-Y-E-N"
