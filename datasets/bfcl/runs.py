"""Reading a BFCL run: one model's result and score files, joined to the imported items."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, NamedTuple

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.frozen import load_json
from callaudit.calls.item import Item, ItemKey, Outline
from callaudit.calls.parsing import read_output, read_steps
from callaudit.calls.prediction import Prediction, Shape, Step, verdict_only
from callaudit.calls.text import counted, printable
from callaudit.calls.verdict import Attribution, Verdict
from callaudit.datasets.base import Catalog, Kept, Listed, Output, ReadContext, Sharing
from callaudit.datasets.bfcl import layout
from callaudit.datasets.bfcl.layout import category_of, file_parts, is_score_header
from callaudit.datasets.bfcl.read import listed_ids, record_id, without_agentic
from callaudit.datasets.bfcl.records import is_multi_turn
from callaudit.datasets.common.ids import check_surplus
from callaudit.datasets.common.values import as_text, objects_in
from callaudit.datasets.files.records import read_objects

MEASURES = ("input_token_count", "output_token_count", "latency")
_NOT_REACHED = "The run stopped before this turn."

_Detailed = tuple[Prediction, dict[str, Any]]
"""With what the line adds to its `extra`."""
_ReadResult = tuple[list[Output], tuple[str | None, str | None]]

_LONGEST_REASON = 2000
_ATTRIBUTIONS: dict[str, tuple[Attribution, str | None]] = {
    "irrelevance_error": ("over_recall", None),
    "relevance_error": ("miss_recall", "no_call"),
    "ast_decoder": ("miss_recall", None),
    "wrong_func_name": ("miss_recall", "wrong_tool"),
    "missing_required": ("parameter_error", "missing"),
    "missing_optional": ("parameter_error", "missing"),
    "unexpected_param": ("parameter_error", "extra"),
    "type_error": ("parameter_error", "value"),
    "value_error": ("parameter_error", "value"),
    "dict_checker": ("parameter_error", "value"),
    "inference_error": ("miss_recall", "no_call"),
    "force_terminated": ("miss_recall", "no_call"),
    "empty_turn_model_response": ("miss_recall", None),
}

_VOTES_PER_FILE = 15
_MOST_HELD = 1000


def read_run(path: Path, catalog: Catalog, context: ReadContext) -> Iterator[Output]:
    return read_run_shared(path, catalog, context, Sharing(lambda output: output, _ItemLookup(catalog).map))


def read_run_shared(
    path: Path, catalog: Catalog, context: ReadContext, sharing: Sharing[Output, Kept]
) -> Iterator[Kept]:
    files = without_agentic(path, list(layout.run_files(path)) if path.is_dir() else [path], context)
    results = _by_category(path, [file for file in files if not layout.is_score_file(file)])
    scores = _by_category(path, [file for file in files if layout.is_score_file(file)])
    run = _BfclRunReader(catalog, context, _run_style(list(results.values())), sharing)
    beside = {
        file: scores.pop(kind, None) or layout.score_file_beside(file) for kind, file in results.items()
    }
    yield from run.results(beside)
    for score_file in scores.values():
        yield from map(sharing.finish, run.verdicts_alone(read_scores(score_file, context)))
    context.warnings += run.warnings(path)


def _by_category(folder: Path, files: list[Path]) -> dict[tuple[str | None, str], Path]:
    found: dict[tuple[str | None, str], Path] = {}
    for file in files:
        if (other := found.setdefault(file_parts(file), file)) != file:
            raise AuditError(
                f"{folder} holds more than one run: {other.relative_to(folder)} and "
                f"{file.relative_to(folder)} cover the same category. Give one model's folder at a time."
            )
    return found


class RunStyle(NamedTuple):
    """How a model writes its calls. The official tool has one decoder a model, so this holds for a run."""

    shape: Shape
    underscored: bool


class _LoggedTurn(NamedTuple):
    """One turn of an inference log: the events of each step, and the backends' state after it."""

    steps: list[list[dict[str, Any]]]
    state: dict[str, Any]


class _Result(NamedTuple):
    """A result line, with the item that it answers."""

    text: str
    release: str | None
    """Of BFCL, as its file's name gives it."""
    key: ItemKey
    turn: int | None
    verdict: Verdict | None

    @property
    def size(self) -> int:
        return len(self.text)


def _outputs(style: RunStyle, result: _Result, item: Outline) -> _ReadResult:
    """One result's outputs, with the releases of BFCL that it and its item are from."""
    read = _predictions(load_json(result.text), item, result.turn, style)
    if result.verdict and read:
        first = next(iter(read))
        read[first] = read[first].replace(ruling=_on_item(result.verdict, item))
    return [Output(result.key, *one) for one in read.items()], (result.release, item.tags.get("release"))


def _on_item(verdict: Verdict, item: Outline) -> Verdict:
    return verdict.replace(whole_item=True) if is_multi_turn(item) else verdict


def _predictions(
    line: dict[str, Any], item: Outline, turn: int | None, style: RunStyle
) -> dict[int, Prediction]:
    """One result line as predictions, by turn. `turn` is given when the line's id names a turn."""
    if turn is None and is_multi_turn(item):
        read = dict(enumerate(_multi_turn(line, item)))
    else:
        read = {turn or 0: _single_turn(line, item, turn or 0)}
    styled = {}
    for number, (prediction, details) in read.items():
        # It was only just made, so nothing else holds its `extra`.
        prediction.extra.update(details | {"underscored": True} if style.underscored else details)
        keeps_shape = style.shape in ("other", prediction.shape)
        styled[number] = prediction if keeps_shape else prediction.model_copy(update={"shape": style.shape})
    return styled


def replies_in(result: Any) -> list[Any]:
    """The model's separate outputs in a result."""
    if not _is_by_turn(result):
        return [result]
    return [step for turn in result for step in turn]


def _is_by_turn(result: Any) -> bool:
    return isinstance(result, list) and bool(result) and all(isinstance(turn, list) for turn in result)


def _single_turn(line: dict[str, Any], item: Outline, number: int) -> _Detailed:
    result, tools = line["result"], item.turns[number]
    syntax = item.tags.get("syntax", "python")
    if not _is_by_turn(result):
        return read_output(result, syntax, tools), _details(line, None)
    # BFCL Audio runs single turns in steps too, to allow clarification. The first call is the answer.
    outputs = replies_in(result)
    stepped = _with_log(read_steps(outputs, syntax, tools), next(iter(_logged_turns(line)), None))
    calling = [output for output, step in zip(outputs, stepped.steps, strict=True) if step.calls]
    if calling:
        raw = calling[0]
    elif outputs:
        raw = outputs[-1]
    else:
        raw = []
    return stepped.replace(raw=raw), _details(line, None, result=result)


def _multi_turn(line: dict[str, Any], item: Outline) -> Iterator[_Detailed]:
    result = line["result"]
    if not isinstance(result, list):
        failed = Prediction(outcome="failed", text=as_text(result), raw=result, extra={"result_turns": None})
        yield from [(failed, {})] * len(item.turns)
        return
    logged = _logged_turns(line)
    for number, tools in enumerate(item.turns):
        if number >= len(result):
            yield Prediction(outcome="failed", text=_NOT_REACHED, extra={"result_turns": len(result)}), {}
            continue
        outputs = result[number]
        read = read_steps(outputs if isinstance(outputs, list) else [outputs], tools=tools)
        read = _with_log(read.replace(raw=outputs), logged[number] if number < len(logged) else None)
        surplus = {"later_turns": result[number + 1 :]} if len(result) > len(item.turns) == number + 1 else {}
        yield read, _details(line, number, result_turns=len(result), **surplus)


def _details(line: dict[str, Any], number: int | None, **more: Any) -> dict[str, Any]:
    if number is not None:
        line = {key: _of_turn(line.get(key), number) for key in (*MEASURES, "reasoning_content")}
    details = {key: line[key] for key in MEASURES if line.get(key) is not None}
    if reasoning := "\n\n".join(_texts(line.get("reasoning_content"))):
        details["reasoning"] = reasoning
    return details | more


def _of_turn(value: Any, number: int) -> Any:
    if isinstance(value, list):
        return value[number] if number < len(value) else None
    return value if number == 0 else None


def _texts(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for inner in value for text in _texts(inner)]
    return [value] if isinstance(value, str) and value and not value.isspace() else []


def _logged_turns(line: dict[str, Any]) -> list[_LoggedTurn]:
    """The log alternates turns (objects) and snapshots (lists), but a snapshot may be absent."""
    turns: list[_LoggedTurn] = []
    log = line.get("inference_log")
    for entry in log if isinstance(log, list) else ():
        if isinstance(entry, dict):
            steps: list[list[dict[str, Any]]] = []
            while (events := entry.get(f"step_{len(steps)}")) is not None:
                steps.append(objects_in(events))
            turns.append(_LoggedTurn(steps, {}))
        elif turns:
            snapshots = (event for event in objects_in(entry) if event.get("role") == "state_info")
            turns[-1].state.update({str(each.get("class_name")): each.get("content") for each in snapshots})
    return turns


def _with_log(prediction: Prediction, logged: _LoggedTurn | None) -> Prediction:
    if logged is None:
        return prediction
    steps: list[Step] = list(prediction.steps)
    for index, events in enumerate(logged.steps[: len(steps)]):
        replies = [
            event.get("content", "") if event.get("role") == "tool" else event["clarification_message"]
            for event in events
            if event.get("role") == "tool" or event.get("clarification_message")
        ]
        steps[index] = steps[index].replace(replies=tuple(map(as_text, replies)))
    extra = prediction.extra | ({"state": logged.state} if logged.state else {})
    return prediction.replace(steps=tuple(steps), extra=extra)


@dataclass
class ScoreFile:
    """The verdicts in an official score file, which lists only the failures."""

    path: Path
    failures: dict[str, Verdict]
    total: int | None
    """How many items were scored. None if the header is absent or the failures do not add up to it."""

    def verdict(self, item_id: str, *, passes_implied: bool) -> Verdict | None:
        failure = self.failures.get(item_id)
        if failure is None:
            return Verdict(status="pass") if passes_implied else None
        attribution, subtype = _attribution(failure.error_type or "")
        return failure.replace(attribution=attribution, subtype=subtype)


def read_scores(path: Path, context: ReadContext) -> ScoreFile:
    header: dict[str, Any] = {}
    failures: dict[str, Verdict] = {}
    for record in read_objects(path, context):
        if is_score_header(record.value):
            header = record.value
        elif (item_id := record_id(record.value)) is None:
            context.bad_record(f'{record.where}: the verdict has no "id". Add it, or remove the line.')
        elif record.value.get("valid") is not True:
            failures[item_id] = _failure(record.value)
    total, correct = header.get("total_count"), header.get("correct_count")
    adds_up = isinstance(total, int) and isinstance(correct, int) and total - correct == len(failures)
    return ScoreFile(path, failures, total if adds_up else None)


def _failure(line: dict[str, Any]) -> Verdict:
    error, error_type = line.get("error"), line.get("error_type")
    if isinstance(error, dict):
        error_type = error.get("error_type", error_type)
        error = error.get("error_message")
    reasons = error if isinstance(error, list) else [error]
    return Verdict(
        status="fail",
        error_type=error_type if isinstance(error_type, str) else None,
        reason=" ".join(as_text(reason) for reason in reasons if reason)[:_LONGEST_REASON],
    )


def _attribution(error_type: str) -> tuple[Attribution | None, str | None]:
    """The attribution for an official error type. Where there is none, the imported judge finds one."""
    return next(
        (_ATTRIBUTIONS[part] for part in error_type.split(":") if part in _ATTRIBUTIONS), (None, None)
    )


def _run_style(files: Sequence[Path]) -> RunStyle:
    """The commonest shape among the first calls of each file. Prose shows none."""
    shapes: Counter[Shape] = Counter()
    dotted = False
    for file in files:
        votes = 0
        for record in read_objects(file, ReadContext(skip_bad=True)):
            for reply in map(read_output, replies_in(record.value.get("result"))):
                if reply.calls and reply.shape != "other":
                    shapes[reply.shape] += 1
                    votes += 1
                    dotted |= any("." in call.name for call in reply.calls)
            if votes >= _VOTES_PER_FILE:
                break
    shape = shapes.most_common(1)[0][0] if shapes else "other"
    return RunStyle(shape, underscored=shape == "native" and not dotted)


class _BfclRunReader(Generic[Kept]):
    """A reader that joins result and score files to the imported items."""

    def __init__(
        self, catalog: Catalog, context: ReadContext, style: RunStyle, sharing: Sharing[Output, Kept]
    ) -> None:
        self._catalog, self._context, self._style = catalog, context, style
        self._sharing = sharing
        self._answered: set[tuple[ItemKey, int | None]] = set()
        self._repeated: list[str] = []
        self._other_releases: set[tuple[str, str]] = set()

    def results(self, files: Mapping[Path, Path | None]) -> Iterator[Kept]:
        """`files` has each result file's score file. They make one stream, so that workers never wait."""
        lines = (line for pair in files.items() for line in self._lines(*pair))
        for outputs, (theirs, ours) in self._sharing.map(partial(_outputs, self._style), lines):
            if theirs and ours not in (None, theirs):
                self._other_releases.add((theirs, ours))
            yield from outputs

    def _lines(self, path: Path, score_file: Path | None) -> Iterator[_Result]:
        scores = read_scores(score_file, self._context) if score_file else None
        passes_implied = scores is not None and self._covers(scores, _ids_in(path), "results")
        release = file_parts(path)[0]
        for record in read_objects(path, self._context):
            item_id = record_id(record.value)
            if item_id is None or "result" not in record.value:
                self._context.bad_record(f'{record.where}: a result needs an "id" and a "result". Add them.')
            elif target := self._target(item_id, path):
                listed, turn = target
                verdict = scores.verdict(listed.key.item, passes_implied=passes_implied) if scores else None
                yield _Result(record.text, release, listed.key, turn, verdict)

    def verdicts_alone(self, scores: ScoreFile) -> Iterator[Output]:
        named = next((category_of(item_id, scores.path) for item_id in scores.failures), None)
        category = named or file_parts(scores.path)[1]
        imported = {
            listed.key.item: None
            for source in self._catalog.sources()
            for listed in self._catalog.listed(source)
            if category_of(listed.key.item, Path(source)) == category
        }
        passes_implied = bool(imported) and self._covers(scores, list(imported), "imported items")
        items = _ItemLookup(self._catalog)
        for item_id in imported if passes_implied else scores.failures:
            if target := self._target(item_id, scores.path):
                listed, turn = target
                verdict = scores.verdict(listed.key.item, passes_implied=passes_implied)
                verdict = verdict and _on_item(verdict, Outline.of(items.get(listed.key)))
                yield Output(listed.key, turn or 0, verdict_only(verdict))

    def warnings(self, path: Path) -> Iterator[str]:
        if self._repeated:
            yield (
                f"{path}: left out {counted(len(self._repeated), 'result')} whose id came before, and "
                f"kept the first: {listed_ids(self._repeated)}."
            )
        for theirs, ours in sorted(self._other_releases):
            yield (
                f"{path} was run on BFCL {theirs}, but the dataset is {ours}. The same id can be another "
                f"question there: for true scores, import the {theirs} data."
            )

    def _covers(self, scores: ScoreFile, ids: list[str], what: str) -> bool:
        """Whether the score file is about exactly these ids. Only then is an unlisted item a pass."""
        if scores.total == len(ids) and scores.failures.keys() <= set(ids):
            return True
        cause = (
            "its failures do not add up to its header"
            if scores.total is None
            else f"it scores {counted(scores.total, 'item')}, which are not the {len(ids):,} {what}"
        )
        self._context.warnings.append(
            f"{scores.path}: only the failures were read, as {cause}. For the passes too, import the "
            "complete score file in one folder with the results that it scored."
        )
        return False

    def _target(self, item_id: str, path: Path) -> tuple[Listed, int | None] | None:
        """The first item of that id that has no result yet."""
        found = self._catalog.find(item_id)
        if not found:
            self._context.left_out.append(item_id)
            return None
        if len(found) > 1 and len({listed.key.source for listed, _ in found}) > 1:
            source = _source_for(path, item_id, sorted({listed.key.source for listed, _ in found}))
            found = [match for match in found if match[0].key.source == source]
        for listed, turn in found:
            if (listed.key, turn) not in self._answered:
                self._answered.add((listed.key, turn))
                return listed, turn
        check_surplus(path, found)
        self._repeated.append(item_id)
        return None


def _ids_in(path: Path) -> list[str]:
    return [record_id(record.value) or "" for record in read_objects(path, ReadContext(skip_bad=True))]


def _source_for(path: Path, item_id: str, sources: list[str]) -> str:
    alike = [source for source in sources if file_parts(Path(source)) == file_parts(path)]
    if len(alike) != 1:
        raise AuditError(
            f"{path}: the id {printable(item_id, 80)} is in several imported files ({choices(sources)}). "
            "Import the one that this run answers as a dataset of its own."
        )
    return alike[0]


class _ItemLookup:
    """A lookup of items by key.

    Results come nearly in order, so it walks the catalog instead of searching.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._walks: dict[str, Iterator[Item]] = {}
        self._passed: dict[ItemKey, Item] = {}

    def map(self, work: Callable[..., _ReadResult], results: Iterable[_Result]) -> Iterator[_ReadResult]:
        return (work(result, Outline.of(self.get(result.key))) for result in results)

    def get(self, key: ItemKey) -> Item:
        if key in self._passed:
            return self._passed.pop(key)
        if key.source not in self._walks:
            self._walks[key.source] = self._catalog.items(key.source)
        for item in self._walks[key.source]:
            if item.key == key:
                return item
            self._passed[item.key] = item
            if len(self._passed) > _MOST_HELD:
                del self._passed[next(iter(self._passed))]
        return self._catalog.load(key)
