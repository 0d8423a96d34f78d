import numpy as np
import pytest
from spoken_project import hum, measured_snr, needs

from callaudit.calls.errors import AuditError
from callaudit.synth.speech.effects import EFFECTS, Background, Conditions, degraded, noise_files
from callaudit.synth.speech.playback import sendable, waveform
from callaudit.synth.speech.sound import RATE, as_wav, decoded, from_wav

CLEAN = hum(3)


def scene(snr_db=10, folder=None):
    return Background(snr_db, noise_files(folder), lambda chance: (hum(1.3, 347), {"voice": "other"}))


@pytest.mark.parametrize("snr_db", [-10, 0, 5, 20, 40])
@pytest.mark.parametrize("source", ["generated", "folder", "competing_speech"])
def test_the_written_file_has_the_stated_signal_to_noise_ratio(snr_db, source, tmp_path):
    rain = np.random.default_rng(1).uniform(-0.1, 0.1, RATE)
    (tmp_path / "rain.wav").write_bytes(as_wav(np.concatenate([np.zeros(5 * RATE), rain])))
    effect = source if source in EFFECTS else "background_noise"
    for seed in "abc":
        noisy, (applied,) = degraded(
            CLEAN, [effect], seed, scene(snr_db, tmp_path if source == "folder" else None)
        )
        assert measured_snr(CLEAN, from_wav(as_wav(noisy))) == pytest.approx(snr_db, abs=1)
        assert applied.settings["snr_db"] == snr_db
        assert applied.settings.get("file") == ("rain.wav" if source == "folder" else None)


@pytest.mark.parametrize("name", EFFECTS)
def test_an_effect_changes_the_sound_as_its_seed_says(name):
    if name == "reverberation":
        needs("pyroomacoustics")
    (once, settings), (again, _) = (degraded(CLEAN, [name], "a", scene()) for _ in range(2))
    assert as_wav(once) == as_wav(again) != as_wav(CLEAN)
    assert name == "competing_speech" or as_wav(once) != as_wav(degraded(CLEAN, [name], "b", scene())[0])
    assert settings[0].name == name
    for tiny in (CLEAN[100:101], CLEAN[:200]):
        assert np.isfinite(degraded(tiny, [name], "a", scene())[0]).all()


def test_what_is_recorded_is_what_was_lost():
    steady = np.full(3 * RATE, 0.5)
    for seed in "abcdef":
        lost, (effect,) = degraded(steady, ["lost_frames"], seed, scene())
        assert 10 <= effect.settings["frame_ms"] <= 40
        assert (lost == 0).sum() == effect.settings["frames"] * effect.settings["frame_ms"] * RATE // 1000
        cut, (effect,) = degraded(steady, ["network_cuts"], seed, scene())
        silent_ms = sum(stop - start for start, stop in effect.settings["cuts_ms"])
        assert (cut == 0).sum() * 1000 / RATE == pytest.approx(silent_ms, abs=2)


def test_an_ablation_has_one_factor_with_the_same_draws():
    assert Conditions(["jitter", "clipping"], ablate=True).draw("a") == {
        "clipping": ["clipping"],
        "jitter": ["jitter"],
    }
    together = degraded(CLEAN, ["jitter", "clipping"], "a", scene())[1]
    assert together == tuple(degraded(CLEAN, [name], "a", scene())[1][0] for name in ("clipping", "jitter"))


@pytest.mark.parametrize("data", [b"no sound", as_wav(CLEAN)[:5000], b"RIFF" + bytes(60), b"ID3" + bytes(99)])
def test_a_corrupt_clip_is_named_with_the_fix(data):
    needs("soundfile")
    for read in (decoded, waveform, sendable):
        with pytest.raises(AuditError, match=r"a\.wav is corrupt.* Mend it"):
            read(data, "a.wav", "Mend it.")


def test_a_stereo_mp3_is_drawn_and_sent_as_it_is(tmp_path):
    needs("soundfile")
    import soundfile

    soundfile.write(tmp_path / "a.mp3", np.column_stack([CLEAN, CLEAN]), 48_000)
    data = (tmp_path / "a.mp3").read_bytes()
    assert waveform(data, "", "").seconds == pytest.approx(1, abs=0.1)
    assert (sendable(data, "", "").format, sendable(data, "", "").data) == ("mp3", data)
