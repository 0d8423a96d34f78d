"""The spoken form of a user's message."""

from typing import Any, Literal

from pydantic import Field

from callaudit.calls.frozen import Frozen
from callaudit.calls.question import Question

CLEAN, NOISY = "clean", "noisy"
CLIP_SUFFIXES = (".wav", ".mp3", ".flac", ".ogg", ".opus", ".m4a", ".aac", ".webm")
HEARD = "heard"
"""The key of a `SpeechForm` in `Prediction.extra`."""

FAILURE_MODE = Question(
    name="failure_mode",
    prompt="How did the voice assistant fail?",
    about="prediction",
    labels={
        "intent_blending": "Mixed a false start, a withdrawn request or another voice into the request.",
        "premature_execution": "Called a tool before the request was complete or a doubt was cleared up.",
        "parameter_distortion": "Called the right tool with a number, date or other value garbled.",
        "needless_clarification": "Asked about something that the user had said clearly enough.",
        "conversational_drift": "Chatted or answered in prose, and never made the call that was needed.",
        "named_entity_error": "Got the name of a person, place, product or file wrong.",
    },
)


class Effect(Frozen):
    """One degradation applied to a clip, with the settings that reproduce it."""

    name: str
    settings: dict[str, Any] = Field(default_factory=dict)


class Clip(Frozen):
    """An audio file of one message, in one listening condition."""

    path: str
    """As the source wrote it, relative to the dataset."""
    condition: str = CLEAN
    voice: str = ""
    effects: tuple[Effect, ...] = ()


class Recognition(Frozen):
    """A speech recogniser's transcript of a clip."""

    engine: str
    text: str
    condition: str = CLEAN


class Speech(Frozen):
    """The spoken form of a message: its spoken-style text, clips and transcripts."""

    spoken: str = ""
    """The spoken-style rewrite of the message. It is not a recogniser's output."""
    features: tuple[str, ...] = ()
    clips: tuple[Clip, ...] = ()
    recognitions: tuple[Recognition, ...] = ()

    @property
    def conditions(self) -> list[str]:
        named = [clip.condition for clip in self.clips] + [each.condition for each in self.recognitions]
        return list(dict.fromkeys(named))

    def clip(self, condition: str) -> Clip | None:
        return next((clip for clip in self.clips if clip.condition == condition), None)

    def transcript(self, engine: str, condition: str) -> str | None:
        found = (each for each in self.recognitions if (each.engine, each.condition) == (engine, condition))
        return next((each.text for each in found), None)


Input = Literal["written", "spoken", "transcript", "audio"]


class SpeechForm(Frozen):
    """The form in which the user's messages reach a model."""

    input: Input = "written"
    condition: str = ""
    recogniser: str = ""

    @classmethod
    def stated(cls, value: Any) -> "SpeechForm | None":
        """The form in a run's or a prediction's details. None if another tool wrote something else."""
        try:
            return cls.model_validate(value)
        except ValueError:
            return None

    def text(self, written: str, speech: Speech | None) -> str | None:
        """The message's text in this form. None for a clip, and for a form that the message lacks."""
        if self.input == "written" or speech is None:
            return written
        if self.input == "spoken":
            return speech.spoken or None
        return speech.transcript(self.recogniser, self.condition) if self.input == "transcript" else None

    def __str__(self) -> str:
        if self.input in ("written", "spoken"):
            return "clean text" if self.input == "written" else "spoken text"
        return f"{self.condition} audio" + (f" via {self.recogniser}" if self.recogniser else "")
