"""A user who speaks to the model, and repeats whitelisted values when it asks."""

from pydantic import BaseModel, Field

from callaudit.audit.audited import Audited
from callaudit.audit.predict.caller import User
from callaudit.audit.project import Project
from callaudit.audit.speech import REPLACE_IT, missing_clip, stored_clip
from callaudit.calls.item import Item, Message
from callaudit.calls.speech import HEARD, SpeechForm
from callaudit.calls.text import spelled
from callaudit.llm.client import Client, Rehearsal
from callaudit.llm.prompt import fenced, load_prompts
from callaudit.llm.reply import Audio, Failure
from callaudit.store.datasets import Dataset, file_bytes
from callaudit.store.items import StoredItem
from callaudit.synth.speech.playback import sendable


class _Request(BaseModel):
    asks_for: str = Field(max_length=200)
    topic: int


class _Requests(BaseModel):
    requests: list[_Request] = Field(max_length=20)


class Speaker(User):
    def __init__(
        self,
        project: Project,
        dataset: Dataset,
        hearing: SpeechForm,
        checker: Client | None,
        most_clarifications: int,
    ) -> None:
        """Without a `checker`, the model under test rules on its own questions."""
        self._project, self._dataset, self._hearing, self._checker = project, dataset, hearing, checker
        self._speaks = hearing.input != "written"
        self._most = most_clarifications if self._speaks else 0
        self._corrected = Audited.of(project, dataset).golds
        self._prompts = load_prompts(__package__, ["voice_assistant", "clarification"])
        self.instructions = self._prompts["voice_assistant"].system if self._speaks else ""
        if self._speaks:
            self.needs = str(hearing)
        self.stamp = {HEARD: hearing.model_dump()}

    @property
    def details(self) -> dict[str, str]:
        if not self._speaks:
            return {}
        return self._hearing.model_dump() | {
            "max_clarifications": str(self._most),
            "clarify_model": self._checker.model if self._checker else "",
            "voice_prompt": "+".join(prompt.version for prompt in self._prompts.values()),
        }

    def can_say(self, item: Item, turn: int) -> bool:
        """A message is never sent in another form than the run claims."""
        history = [said for said in item.history(turn) if said.speech]
        if self._hearing.input == "audio":
            heard = [said.speech and said.speech.clip(self._hearing.condition) for said in history]
            return bool(heard) and all(heard)
        texts = [self._hearing.text(said.content, said.speech) for said in history]
        return not self._speaks or (bool(texts) and None not in texts)

    def prepared(self, placed: StoredItem) -> Item:
        """With the audited whitelists, and with each clip under its name in the project."""
        item = placed.item
        turns = [
            turn.replace(gold=self._corrected[position]) if position in self._corrected else turn
            for position, turn in zip(placed.positions, item.turns, strict=True)
        ]
        messages = [self._located(item.source, said) for said in item.messages]
        return item.replace(turns=tuple(turns), messages=tuple(messages)) if self._speaks else item

    def _located(self, source: str, said: Message) -> Message:
        clip = said.speech.clip(self._hearing.condition) if said.speech else None
        if self._hearing.input != "audio" or said.speech is None or clip is None:
            return said
        if (found := stored_clip(self._project, self._dataset, source, clip)) is None:
            raise missing_clip(clip)
        return said.replace(speech=said.speech.replace(clips=(clip.replace(path=found[0]),)))

    def says(self, message: Message) -> tuple[str, Audio | None]:
        if self._hearing.input != "audio" or message.speech is None:
            # A recogniser that heard nothing still leaves the model a turn to answer.
            return self._hearing.text(message.content, message.speech) or "…" * bool(message.speech), None
        path = message.speech.clips[0].path
        data = file_bytes(self._project.db, self._dataset.id, path)
        return "", sendable(data, f"The clip {path}", REPLACE_IT)

    def clarifies(
        self, client: Client, item: Item, turn: int, reply: str, given: int
    ) -> str | Failure | None:
        whitelist = list(item.turns[turn].gold.clarifications.items())
        if given >= self._most or not whitelist or not reply.strip():
            return None
        if self._checker is not None and isinstance(client, Rehearsal):
            return None  # an estimate sends nothing
        said = [message for message in item.history(turn) if message.role == "user"][-1:]
        heard = (self._hearing.text(each.content, each.speech) for each in said)
        topics = (
            f"{number}. {topic}: {spelled(value)}" for number, (topic, value) in enumerate(whitelist, 1)
        )
        messages = self._prompts["clarification"].messages(
            written=fenced("meant", "".join(each.content for each in said)),
            heard=fenced("heard", "".join("(the sound itself)" if text is None else text for text in heard)),
            topics=fenced("topics", "\n".join(topics)),
            reply=fenced("reply", reply),
        )
        ruling = (self._checker or client).ask(messages, _Requests)
        if isinstance(ruling, Failure):
            return Failure(ruling.kind, f"The check of a clarification failed. {ruling}", ruling.text)
        asked = sorted({request.topic for request in ruling.requests})
        if not asked or not all(1 <= number <= len(whitelist) for number in asked):
            return None
        return "\n".join(": ".join(whitelist[number - 1]) for number in asked)
