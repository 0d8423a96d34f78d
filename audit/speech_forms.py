"""The forms in which a dataset's requests can reach a model, and the one in which they reached a run."""

from collections.abc import Iterable, Iterator

from callaudit.audit.clips import is_spoken
from callaudit.audit.project import Project
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.item import Item
from callaudit.calls.speech import CLEAN, Input, SpeechForm
from callaudit.store.datasets import Dataset
from callaudit.store.items import all_items
from callaudit.store.runs import Run
from callaudit.store.settings import put_setting, setting


def speech_forms_of(item: Item) -> Iterator[SpeechForm]:
    for speech in (said.speech for said in item.messages if said.speech):
        if speech.spoken:
            yield SpeechForm(input="spoken")
        for each in speech.recognitions:
            yield SpeechForm(input="transcript", condition=each.condition, recogniser=each.engine)
        yield from (SpeechForm(input="audio", condition=clip.condition) for clip in speech.clips)


def stated_hearing(form: Input | None, condition: str | None, recogniser: str | None) -> SpeechForm | None:
    """What the options say, if anything. A run made elsewhere may have heard what the dataset lacks."""
    if not (form or condition or recogniser):
        return None
    form = form or ("transcript" if recogniser else "written")
    if recogniser and form != "transcript":
        raise AuditError(f"--recogniser goes with --input transcript, not {form}. Leave one of them out.")
    if form in ("transcript", "audio"):
        return SpeechForm(input=form, condition=condition or CLEAN, recogniser=recogniser or "")
    if condition:
        raise AuditError("--condition needs --input transcript or --input audio.")
    return SpeechForm(input=form)


def choose_hearing(
    project: Project, dataset: Dataset, form: Input | None, condition: str | None, recogniser: str | None
) -> SpeechForm:
    """What is left out is the only choice, or else clean."""
    form = (stated_hearing(form, condition, recogniser) or SpeechForm()).input
    if form == "written":
        return SpeechForm()
    items = all_items(project.db, dataset.id) if is_spoken(dataset) else ()
    offered = {
        hearing for placed in items for hearing in speech_forms_of(placed.item) if hearing.input == form
    }
    if not offered:
        lacking = {"spoken": "spoken rewrites", "transcript": "transcripts", "audio": "clips"}[form]
        raise AuditError(f"{dataset.name} has no {lacking}. Make a version that has with `callaudit speak`.")
    engine = _one("--recogniser", recogniser, (each.recogniser for each in offered))
    heard_in = (each.condition for each in offered if each.recogniser == engine)
    return SpeechForm(
        input=form, recogniser=engine, condition=_one("--condition", condition, heard_in, CLEAN)
    )


def _one(flag: str, given: str | None, offered: Iterable[str], usual: str | None = None) -> str:
    names = sorted(set(offered))
    chosen = given or (names[0] if len(names) == 1 else usual)
    if chosen is None or chosen not in names:
        problem = (
            f'The dataset has no {flag[2:]} "{given}".' if given else f"The dataset has several {flag[2:]}s."
        )
        raise AuditError(f"{problem} Pass {flag} with one of: {choices(names)}.")
    return chosen


def note_hearing(project: Project, dataset: Dataset, run: Run, hearing: SpeechForm) -> None:
    """For an imported run, whose files do not say."""
    put_setting(project.db, _setting(dataset, run), hearing.model_dump())


def speech_form_of(project: Project, dataset: Dataset, run: Run) -> SpeechForm | None:
    if "calling" in run.details:
        return SpeechForm.stated(
            {name: run.details[name] for name in SpeechForm.model_fields if name in run.details}
        )
    return SpeechForm.stated(setting(project.db, _setting(dataset, run)))


def _setting(dataset: Dataset, run: Run) -> str:
    return f"hearing:{dataset.name}\n{run.name}"
