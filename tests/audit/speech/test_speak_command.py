import json
import shutil
import sys

import pytest
from command_line import CommandLine, write_lines
from loopback_llm import LoopbackLLM, last_said, raw, say, status
from spoken_project import SPOKEN, booking, hum, measured_snr, needs, unavailable, write_spoken, written

from callaudit.audit.project import Project
from callaudit.calls.errors import AuditError
from callaudit.store.items import all_items
from callaudit.synth.speech.engines import PiperVoice
from callaudit.synth.speech.sound import as_wav, from_wav


def items_of(db, name):
    with Project(db) as project:
        return [placed.item for placed in all_items(project.db, project.dataset(name).id)]


def names_in(db):
    with Project(db) as project:
        return [dataset.name for dataset in project.datasets()]


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {p.relative_to(folder): p.read_bytes() for p in found if p.parent.name != "callaudit"}


@pytest.fixture
def tables(cli, tmp_path):
    cli("import", write_lines(tmp_path / "tables.jsonl", [written("Nguyen", 15), written("Okafor", 16)]))


@pytest.fixture
def provider():
    """Hums whatever it is to say, at a pitch of its own, and always hears the same."""

    def respond(body):
        if isinstance(body, dict) and "voice" in body:
            return raw(as_wav(hum(1, 150 + sum(body["input"].encode()) % 300)))
        return raw({"text": "Book a table for Nguyen with 15 guests."})

    with LoopbackLLM(respond) as server:
        server.sound = ["--voice", "openai/tts-1:alloy", "--recogniser", "openai/whisper-1"]
        server.sound += ["--speech-api-base", server.url, "--workers", 1, "--retries", 0]
        yield server


def test_a_provider_speaks_and_hears_each_factor_of_an_ablation(cli, tables, provider, tmp_path):
    noise = ["--ablate", "--effect", "background_noise", "--effect", "lost_frames", "--snr", 3]
    made = cli.json("speak", *provider.sound, *noise)
    assert (made["dataset"], made["messages"], made["clips"]) == ("tables-spoken", 2, 6)
    assert [(form["survived"], form["values"]) for form in made["heard"]] == [(4, 4), *[(2, 4)] * 3]
    item = items_of(cli.db, "tables-spoken")[0]
    clean, noisy, _ = item.messages[0].speech.clips
    assert [effect.name for effect in noisy.effects] == ["background_noise"]
    assert item.turns[0].gold.clarifications == {"name": "Nguyen", "guests": "15"}
    cli("export", "--dataset", "tables-spoken", "--out", tmp_path / "out")
    sounds = [from_wav((tmp_path / "out" / clip.path).read_bytes()) for clip in (clean, noisy)]
    assert measured_snr(*sounds) == pytest.approx(3, abs=1)

    asked = len(provider.requests)
    assert cli.json("speak", *provider.sound, *noise)["unchanged"]
    assert len(provider.requests) == asked
    assert "--name" in cli.refused("speak", *provider.sound, "--effect", "none")


def test_it_resumes_and_leaves_the_project_whole(cli, tables, provider):
    command = ["speak", *provider.sound, "--effect", "none"]
    provider.script(raw(as_wav(hum())), raw({"text": "first"}), status(500))
    assert "Run the command again" in cli.refused(*command)
    assert names_in(cli.db) == ["tables"]
    cli(*command)
    assert len(provider.requests) == 5
    assert items_of(cli.db, "tables-spoken")[0].messages[0].speech.recognitions[0].text == "first"


def test_an_llm_applies_its_features_in_order_under_the_veto(cli, tables):
    chosen = [("slang_terms", 0.9), ("detail_dropping", 0.9), ("disfluencies", 0.8), ("repetitions", 0.1)]
    with LoopbackLLM() as server:
        server.script(
            say({"features": [{"feature": name, "confidence": sure} for name, sure in chosen]}),
            say({"spoken": "Um, book a table for Nguyen with fifteen guests."}),
            say({"spoken": "Um, snag a table for Nguyen with fifteen guests."}),
            say({"spoken": "Um, snag a table for Nguyen."}),
            say({"reason": "Only the style differs.", "same_meaning": True}),
        )
        made = cli.json("speak", "--text-only", "--limit", 1, *server.options)
    speech = items_of(cli.db, "tables-spoken")[0].messages[0].speech
    assert speech.spoken == "Um, snag a table for Nguyen with fifteen guests."
    assert (speech.features, made["vetoed"]) == (("disfluencies", "slang_terms"), 1)
    assert all("book(name: string, guests: integer)" in last_said(body) for body in server.requests)
    assert "Um, book a table" in last_said(server.requests[2])


@pytest.mark.parametrize("verdict", [{"reason": "It cancels.", "same_meaning": False}, "Sure."])
def test_a_step_that_keeps_the_values_but_not_the_meaning_is_taken_back(cli, tables, verdict):
    def respond(body):
        if "<written>" in last_said(body):
            return say(verdict if "cancel" in last_said(body) else {"reason": "Same.", "same_meaning": True})
        verb = "cancel" if "slang_terms" in last_said(body) else "book"
        return say({"spoken": f"Um, {verb} a table for Nguyen with 15 guests."})

    features = ["--feature", "disfluencies", "--feature", "slang_terms"]
    with LoopbackLLM(respond) as server:
        assert cli.json("speak", "--text-only", "--limit", 1, *features, *server.options)["vetoed"] == 1
    speech = items_of(cli.db, "tables-spoken")[0].messages[0].speech
    assert (speech.spoken, speech.features) == (
        "Um, book a table for Nguyen with 15 guests.",
        ("disfluencies",),
    )


def test_rules_stand_in_for_an_llm_that_talks_nonsense(cli, tables):
    with LoopbackLLM(lambda body: say("Certainly!")) as server:
        assert "rules made it" in cli("speak", "--text-only", "--limit", 1, *server.options).err
    assert "fifteen" in items_of(cli.db, "tables-spoken")[0].messages[0].speech.spoken


def test_the_audited_gold_is_what_is_spoken(cli, tables, tmp_path):
    label = {
        "annotator": "a",
        "item": "Nguyen",
        "turn": 0,
        "gold": "correct",
        "calls": [booking("Nguyen", 9)],
    }
    cli("import-labels", write_lines(tmp_path / "labels.jsonl", [label]))
    cli("speak", "--text-only")
    assert items_of(cli.db, "tables-spoken")[0].turns[0].gold.example()[0].arguments["guests"] == 9


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        (["--text-only", "--feature", "slang_terms"], "Pass --model"),
        (["--text-only", "--feature", "slang"], "slang_terms"),
        (["--voice", "nobody"], "names no voice"),
        (["--voice", "openai/x:y", "--recogniser", "ears"], "whisper-tiny"),
        (["--voice", "openai/x:y", "--recogniser", "openai/z", "--effect", "rain"], "background_noise"),
        (
            ["--voice", "openai/x:y", "--recogniser", "openai/z", "--effect", "none", "--snr", "nan"],
            "decibels",
        ),
    ],
)
def test_a_wrong_option_is_refused_with_the_fix(cli, tables, options, fix):
    assert fix in cli.refused("speak", *options)


def test_without_the_extra_the_text_is_still_made(cli, tables, monkeypatch):
    for module in ("piper", "faster_whisper", "soundfile", "pyroomacoustics"):
        monkeypatch.setitem(sys.modules, module, None)
    assert "callaudit[audio]" in cli.refused("speak")
    assert cli.json("speak", "--text-only")["messages"] == 2


def test_a_broken_model_file_is_named(cli, tables, tmp_path):
    needs("piper", "faster_whisper", "safetensors")
    voice = tmp_path / "mine.onnx"
    assert "mine.onnx does not exist" in cli.refused("speak", "--voice", voice)
    voice.write_text("no model")
    voice.with_suffix(".onnx.json").write_text("{}")
    assert "cannot be loaded" in cli.refused("speak", "--voice", voice, "--effect", "none")
    assert names_in(cli.db) == ["tables"]


def test_clips_travel_with_the_project(cli, tmp_path):
    source = tmp_path / "source"
    write_spoken(source)
    original = files_in(source)
    late = source / "clips" / "Moreau.wav"
    late.rename(tmp_path / "aside")
    assert "no file for 1 of 8 clips" in cli("import", source).err
    (tmp_path / "aside").rename(late)
    assert cli("import", source).err == ""
    shutil.rmtree(source)
    cli("export", "--out", tmp_path / "native")
    assert files_in(tmp_path / "native") == original

    cli("export", "--format", "bfcl", "--out", tmp_path / "bfcl")
    other = CommandLine(tmp_path / "other.db")
    assert other("import", tmp_path / "bfcl").err == ""
    for ours, theirs in zip(items_of(cli.db, None), items_of(other.db, None), strict=True):
        assert ours.messages == theirs.messages
        assert ours.turns[0].gold.clarifications == theirs.turns[0].gold.clarifications


def test_a_record_cannot_name_a_file_outside_its_dataset(cli, tmp_path):
    (tmp_path / "private.wav").write_bytes(as_wav(hum()))
    (folder := tmp_path / "set").mkdir()
    (tmp_path / "notes.txt").write_text("mine")
    (folder / "link.wav").symlink_to(tmp_path / "notes.txt")
    clips = [{"path": path} for path in ("../private.wav", str(tmp_path / "private.wav"), "link.wav")]
    path = write_lines(folder / "a.jsonl", [written("Ann", 2) | {"speech": {"clips": clips}}])
    assert "no file for 3 of 3 clips" in cli("import", path).err


def test_the_clips_of_a_source_are_used_unless_corrupt(cli, provider, tmp_path):
    path = write_spoken(tmp_path, SPOKEN[:1])
    clip = tmp_path / "clips" / "Nguyen.wav"
    clip.write_bytes(clip.read_bytes()[:999])
    cli("import", path)
    command = ["speak", *provider.sound, "--effect", "clipping"]
    assert "clips/Nguyen.wav is corrupt" in cli.refused(*command)
    write_spoken(tmp_path, SPOKEN[:1])
    cli("import", path)
    cli(*command)
    assert all(path.endswith("transcriptions") for path in provider.paths)
    speech = items_of(cli.db, "tables-spoken")[0].messages[0].speech
    assert (speech.spoken, len(speech.recognitions)) == (SPOKEN[0]["speech"]["spoken"], 3)


def test_the_real_audio_records_come_back_byte_for_byte(cli, data, tmp_path):
    source = data / "bfcl" / "audio"
    assert "34 of 34 clips" in cli("import", source).err
    cli("export", "--out", tmp_path / "out")
    assert files_in(tmp_path / "out") == files_in(source)
    (spoken,) = cli.json("score")["speech"]["heard"]
    assert (spoken["turns"], cli.json("status")["items"]) == (34, 21)
    assert 0 < spoken["survived"] < spoken["values"]


@pytest.mark.parametrize("category", ["multi_turn_miss_func", "live_irrelevance", "simple_java"])
def test_a_spoken_bfcl_set_is_bfcl_audio_with_the_same_turns(cli, data, tmp_path, category):
    cli("import", data / "bfcl" / "data" / f"BFCL_v4_{category}.json", "--name", "source")
    cli("speak", "--text-only", "--limit", 5, "--keep-doubted")
    for old, new in zip(items_of(cli.db, "source"), items_of(cli.db, "source-spoken"), strict=False):
        assert (old.id, old.tags) == (new.id, new.tags)
        assert old.messages == tuple(said.replace(speech=None) for said in new.messages)
        assert old.turns == tuple(t.replace(gold=t.gold.replace(clarifications={})) for t in new.turns)
    cli("export", "--dataset", "source-spoken", "--out", tmp_path / "out")
    lines = (tmp_path / "out" / f"BFCL_v4_{category}.json").read_text().splitlines()
    assert [bool(json.loads(line)["question"][0][-1]["transcript"]) for line in lines] == [True] * 5


@pytest.mark.slow
def test_real_piper_and_whisper_on_real_items(cli, data, tmp_path):
    needs("piper", "faster_whisper", "safetensors", "pyroomacoustics")
    voice = "en_US-ljspeech-medium"
    try:
        PiperVoice(voice)._download()
    except AuditError as cause:
        unavailable(str(cause))
    cli("import", data / "bfcl" / "data" / "BFCL_v4_simple_python.json", "--name", "simple")
    result = cli.attempt(
        "speak", "--limit", 2, "--voice", voice, "--recogniser", "whisper-tiny", "--snr", -5,
        "--effect", "background_noise", "--json",
    )  # fmt: skip
    if "Could not download" in result.err:
        unavailable(result.err)
    spoken, clean, noisy = json.loads(result.out)["heard"]
    assert spoken["survived"] == spoken["values"] >= 3
    assert clean["word_error_rate"] < min(0.3, noisy["word_error_rate"])
    assert clean["survived"] >= 2
    cli("export", "--dataset", "simple-spoken", "--out", tmp_path / "out")
    sounds = [from_wav(path.read_bytes()) for path in sorted(tmp_path.glob("out/*/*/simple_python_0.wav"))]
    assert measured_snr(*sounds) == pytest.approx(-5, abs=1)
