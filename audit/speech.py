"""A spoken dataset's stored clips, and the forms in which its requests can reach a model."""

import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from callaudit.audit.project import Project
from callaudit.calls.errors import AuditError, choices
from callaudit.calls.item import Item
from callaudit.calls.speech import CLEAN, CLIP_SUFFIXES, FAILURE_MODE, Clip, Input, SpeechForm
from callaudit.calls.text import counted, printable
from callaudit.store.datasets import Dataset, file_bytes, replace_file
from callaudit.store.encoding import storable
from callaudit.store.items import all_items
from callaudit.store.runs import TRIAL_OF, Run
from callaudit.store.settings import put_setting, setting

REPLACE_IT = "Replace the file, and run the same `callaudit import` again."
_LARGEST_CLIP = 100 << 20


def is_spoken(dataset: Dataset) -> bool:
    return any(question.name == FAILURE_MODE.name for question in dataset.questions)


def clips_of(item: Item) -> Iterator[Clip]:
    return (clip for said in item.messages if said.speech for clip in said.speech.clips)


def places(source: str, clip: Clip) -> list[str]:
    """Where a clip may lie: seen from its record's file, or from a folder above that. Never outside."""
    path = clip.path.replace("\\", "/")
    if not path.lower().endswith(CLIP_SUFFIXES) or "\0" in path:
        return []
    found = (posixpath.normpath(posixpath.join(folder, path)) for folder in PurePosixPath(source).parents)
    return [place for place in found if not place.startswith(("/", "../"))]


def keep_clips(project: Project, dataset: Dataset, root: Path) -> list[str]:
    """Store the clips that are new or have changed. Returns warnings."""
    missing, named = [], 0
    for placed in all_items(project.db, dataset.id):
        for clip in clips_of(placed.item):
            named += 1
            if not _keep(project, dataset, root, places(placed.item.source, clip)):
                missing.append(clip.path)
    if not missing:
        return []
    return [
        f"Found no file for {len(missing):,} of {counted(named, 'clip')}, such as "
        f"{printable(missing[0], 120)}. Only playing and true audio need them. "
        f"Put them under {root} and import again."
    ]


def _keep(project: Project, dataset: Dataset, root: Path, candidates: Iterable[str]) -> bool:
    for place in candidates:
        stored, found = file_bytes(project.db, dataset.id, storable(place)), _read(root, place)
        if found and found != stored:
            replace_file(project.db, dataset.id, storable(place), found)
        if found or stored:
            return True
    return False


def _read(root: Path, place: str) -> bytes | None:
    try:
        path = (root / place).resolve()
        # A link in a downloaded set must not pull some other file of the user's into the project.
        is_sound = path.is_relative_to(root.resolve()) or path.suffix.lower() in CLIP_SUFFIXES
        is_sound = is_sound or path.parent.name == "blobs"  # how Hugging Face's cache holds a file
        return (
            path.read_bytes()
            if is_sound and path.is_file() and path.stat().st_size <= _LARGEST_CLIP
            else None
        )
    except (OSError, ValueError, RuntimeError):
        return None


def stored_clip(project: Project, dataset: Dataset, source: str, clip: Clip) -> tuple[str, bytes] | None:
    """Its place among the dataset's files, and its bytes."""
    for place in places(source, clip):
        if data := file_bytes(project.db, dataset.id, storable(place)):
            return place, data
    return None


def missing_clip(clip: Clip) -> AuditError:
    return AuditError(
        f"The project has no file for the clip {printable(clip.path, 120)}. "
        "Put it in the dataset's folder and import again, or make clips with `callaudit speak`."
    )


def clip_files(project: Project, dataset: Dataset, item: Item) -> Iterator[tuple[str, bytes]]:
    """The item's clips as they must lie beside a converted file, which stands at the top of its folder."""
    for clip in clips_of(item):
        if found := stored_clip(project, dataset, item.source, clip):
            yield from ((place, found[1]) for place in places("converted", clip))


def speech_forms_of(item: Item) -> Iterator[SpeechForm]:
    for speech in (said.speech for said in item.messages if said.speech):
        if speech.spoken:
            yield SpeechForm(input="spoken")
        for each in speech.recognitions:
            yield SpeechForm(input="transcript", condition=each.condition, recogniser=each.engine)
        yield from (SpeechForm(input="audio", condition=clip.condition) for clip in speech.clips)


def stated_speech_form(
    form: Input | None, condition: str | None, recogniser: str | None
) -> SpeechForm | None:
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


def choose_speech_form(
    project: Project, dataset: Dataset, form: Input | None, condition: str | None, recogniser: str | None
) -> SpeechForm:
    """What is left out is the only choice, or else clean."""
    form = (stated_speech_form(form, condition, recogniser) or SpeechForm()).input
    if form == "written":
        return SpeechForm()
    items = all_items(project.db, dataset.id) if is_spoken(dataset) else ()
    offered = {
        speech_form
        for placed in items
        for speech_form in speech_forms_of(placed.item)
        if speech_form.input == form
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


def note_speech_form(project: Project, dataset: Dataset, run: Run, speech_form: SpeechForm) -> None:
    """Record the speech form of an imported run, whose files do not say."""
    put_setting(project.db, _setting(dataset, run), speech_form.model_dump())


def forget_speech_form(project: Project, dataset: Dataset, run: Run) -> None:
    put_setting(project.db, _setting(dataset, run), None)


def speech_form_of(project: Project, dataset: Dataset, run: Run) -> SpeechForm | None:
    if "calling" in run.details:
        return SpeechForm.stated(
            {name: run.details[name] for name in SpeechForm.model_fields if name in run.details}
        )
    return SpeechForm.stated(setting(project.db, _setting(dataset, run)))


def _setting(dataset: Dataset, run: Run) -> str:
    return f"hearing:{dataset.name}\n{run.details.get(TRIAL_OF, run.name)}"
