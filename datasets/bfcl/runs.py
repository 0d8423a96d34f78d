"""Reading a run: one model's result and score files, joined to the imported items."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.item import Item, ItemKey
from callaudit.calls.parsing import read_output
from callaudit.calls.prediction import Prediction, Shape
from callaudit.calls.text import counted, printable
from callaudit.datasets.base import Catalog, Listed, Output, ReadContext
from callaudit.datasets.bfcl import layout
from callaudit.datasets.bfcl.categories import category_of, file_parts
from callaudit.datasets.bfcl.reader import listed_ids, record_id, without_agentic
from callaudit.datasets.bfcl.results import RunStyle, predictions, replies_in
from callaudit.datasets.bfcl.scores import Scores, read_scores
from callaudit.datasets.common.exported_ids import check_surplus
from callaudit.datasets.files.records import read_objects

_VOTES_PER_FILE = 15
_MOST_HELD = 1000


def read_run(path: Path, catalog: Catalog, context: ReadContext) -> Iterator[Output]:
    files = without_agentic(path, list(layout.run_files(path)) if path.is_dir() else [path], context)
    results = _by_category(path, [file for file in files if not layout.is_score_file(file)])
    scores = _by_category(path, [file for file in files if layout.is_score_file(file)])
    run = _Run(catalog, context, _run_style(list(results.values())))
    for category, file in results.items():
        score_file = scores.pop(category, None) or layout.score_file_beside(file)
        yield from run.results(file, read_scores(score_file, context) if score_file else None)
    for score_file in scores.values():
        yield from run.rulings_alone(read_scores(score_file, context))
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


class _Run:
    def __init__(self, catalog: Catalog, context: ReadContext, style: RunStyle) -> None:
        self._catalog, self._context, self._style = catalog, context, style
        self._items = _Items(catalog)
        self._answered: set[tuple[ItemKey, int | None]] = set()
        self._repeated: list[str] = []
        self._other_releases: set[tuple[str, str]] = set()

    def results(self, path: Path, scores: Scores | None) -> Iterator[Output]:
        passes_implied = scores is not None and self._covers(scores, _ids_in(path), "results")
        release = file_parts(path)[0]
        for record in read_objects(path, self._context):
            item_id = record_id(record.value)
            if item_id is None or "result" not in record.value:
                self._context.bad_record(f'{record.where}: a result needs an "id" and a "result". Add them.')
                continue
            if not (target := self._target(item_id, path)):
                continue
            item = self._items.get(target[0].key)
            if release and item.tags.get("release", release) != release:
                self._other_releases.add((release, item.tags["release"]))
            for order, (turn, read) in enumerate(
                predictions(record.value, item, target[1], self._style).items()
            ):
                ruling = scores.ruling(item, passes_implied=passes_implied) if scores and not order else None
                yield Output(item.key, turn, read.replace(ruling=ruling) if ruling else read)

    def rulings_alone(self, scores: Scores) -> Iterator[Output]:
        named = next((category_of(item_id, scores.path) for item_id in scores.failures), None)
        category = named or file_parts(scores.path)[1]
        imported = {
            listed.key.item: None
            for source in self._catalog.sources()
            for listed in self._catalog.listed(source)
            if category_of(listed.key.item, Path(source)) == category
        }
        passes_implied = bool(imported) and self._covers(scores, list(imported), "imported items")
        for item_id in imported if passes_implied else scores.failures:
            if target := self._target(item_id, scores.path):
                item = self._items.get(target[0].key)
                ruling = scores.ruling(item, passes_implied=passes_implied)
                alone = Prediction(outcome="failed", ruling=ruling, extra={"ruling_only": True})
                yield Output(item.key, target[1] or 0, alone)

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

    def _covers(self, scores: Scores, ids: list[str], what: str) -> bool:
        """A pass is only ever implied, so it is believed only if the file is about exactly these ids."""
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
        if len({listed.key.source for listed, _ in found}) > 1:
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


class _Items:
    """Results come in nearly the order of their items, so walk the catalog rather than look each one up."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._walks: dict[str, Iterator[Item]] = {}
        self._passed: dict[ItemKey, Item] = {}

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
