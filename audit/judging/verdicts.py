"""A judge's current verdicts on a run: the stored ones where they still hold, else made by its rules."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from callaudit.audit.judging.judges import IMPORTED, JudgeChoice
from callaudit.audit.judging.rules_alone import RulesAlone, rule_safely
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.calls.errors import StorageError
from callaudit.calls.frozen import digest
from callaudit.calls.gold import Gold
from callaudit.calls.verdict import Verdict
from callaudit.judge.base import Case, Judge
from callaudit.store.editions import Dataset
from callaudit.store.items import Placed
from callaudit.store.runs import Run, prediction_versions, predictions
from callaudit.store.turns import TurnEntry, by_item, turn_pages
from callaudit.store.verdicts import RULES, Ruled, StoredVerdict, put_verdicts, stored_verdicts

Stored = Mapping[tuple[int, str], StoredVerdict]


class JudgedItem(NamedTuple):
    turns: Sequence[TurnEntry]
    verdicts: Mapping[int, Verdict]
    """By turn number, for the turns that the run answered; or one on the whole item, under 0."""


class _Inputs(NamedTuple):
    """What an item's verdicts depend on, as hashes."""

    first: int
    golds: Sequence[str]
    answers: Mapping[int, str]

    def slot(self, number: int | None, rules: str, together: bool) -> tuple[int, str, str]:
        """The position, gold version and basis of a verdict on one turn, or on the whole item."""
        if number is not None and not together:
            return self.first + number, self.golds[number], f"{rules}:{self.answers[number]}"
        answers = digest(*(f"{turn}:{version}" for turn, version in sorted(self.answers.items())))
        scope = "item" if number is None else "turn"
        return self.first + (number or 0), f"{scope}:{digest(*self.golds)}", f"{rules}:{answers}"


class Verdicts:
    def __init__(self, project: Project, dataset: Dataset, run: Run, choice: JudgeChoice) -> None:
        self.dataset = dataset
        self.run = run
        self.choice = choice
        self._db = project.db
        self._rules_version = digest(choice.rules.version)[:12]
        self._together = choice.rules.rules_turns_together(dataset.conventions)

    def case(self, placed: Placed, golds: Sequence[Gold]) -> Case:
        answers = predictions(self._db, self.run, placed.positions)
        by_number = {position - placed.first: answers[position] for position in sorted(answers)}
        return Case(placed.item, golds, by_number, self.dataset.conventions)

    def of_case(self, placed: Placed, case: Case) -> dict[int, Verdict]:
        """One item's verdicts, without writing anything."""
        inputs = self._inputs(placed, case.golds, self._answer_versions(placed.positions))
        if not inputs.answers:
            return {}
        by_rules = self._held(inputs, self._stored(RULES, placed.positions))
        if not _complete(inputs, by_rules):
            by_rules = rule_safely(self.choice.rules, case)
        return by_rules | self._held(inputs, self._stored(self.choice.variant or None, placed.positions))

    def keep(
        self, placed: Placed, case: Case, verdicts: Mapping[int, Verdict], variant: str, by: Judge
    ) -> None:
        """Store verdicts that an LLM had a part in, beside those of the rules and of other LLMs."""
        inputs = self._inputs(placed, case.golds, self._answer_versions(placed.positions))
        put_verdicts(self._db, self.run, by.name, variant, by.version, self._ruled(inputs, verdicts))

    def items(self, corrected: Mapping[int, Gold], progress: Progress = no_progress) -> Iterator[JudgedItem]:
        """Every item in source order, judged against the source's gold with these corrections by position."""
        for page in turn_pages(self._db, self.dataset.id):
            progress(f"Judging {self.run.name}", page[0].position, self.dataset.turns)
            yield from self.page(page, corrected)
            progress(f"Judging {self.run.name}", page[-1].position + 1, self.dataset.turns)

    def page(self, page: Sequence[TurnEntry], corrected: Mapping[int, Gold]) -> list[JudgedItem]:
        """The same, for consecutive whole items."""
        positions = range(page[0].position, page[-1].position + 1)
        answers = self._answer_versions(positions)
        stored = self._stored(RULES, positions)
        items = []
        lacking = {}
        for turns in by_item(page):
            inputs = _Inputs(
                turns[0].position,
                [corrected[t.position].version if t.position in corrected else t.gold_version for t in turns],
                {turn.number: answers[turn.position] for turn in turns if turn.position in answers},
            )
            held = self._held(inputs, stored)
            items.append((turns, inputs, held))
            if not _complete(inputs, held):
                lacking[inputs.first] = inputs
        fresh = self._rule(lacking, corrected)
        by_model = self._stored(self.choice.variant or None, positions)
        return [
            JudgedItem(turns, fresh.get(inputs.first, held) | self._held(inputs, by_model))
            for turns, inputs, held in items
        ]

    def _rule(
        self, lacking: Mapping[int, _Inputs], corrected: Mapping[int, Gold]
    ) -> dict[int, dict[int, Verdict]]:
        wanted = {first: sorted(inputs.answers) for first, inputs in lacking.items()}
        fresh = RulesAlone(self._db, self.dataset, self.run, self.choice.rules, corrected).verdicts(wanted)
        rows = [row for first, inputs in lacking.items() for row in self._ruled(inputs, fresh[first])]
        with suppress(StorageError):  # a read-only project can still be scored
            put_verdicts(self._db, self.run, self.choice.rules.name, RULES, self.choice.rules.version, rows)
        return fresh

    def _answer_versions(self, positions: range) -> dict[int, str]:
        return prediction_versions(self._db, self.run, positions, self.choice.rules.name == IMPORTED)

    def _inputs(self, placed: Placed, golds: Sequence[Gold], answers: Mapping[int, str]) -> _Inputs:
        by_number = {position - placed.first: version for position, version in answers.items()}
        return _Inputs(placed.first, [gold.version for gold in golds], by_number)

    def _stored(self, variant: str | None, positions: range) -> Stored:
        if variant is None:
            return {}
        return stored_verdicts(self._db, self.run, self.choice.rules.name, variant, positions)

    def _held(self, inputs: _Inputs, stored: Stored) -> dict[int, Verdict]:
        held: dict[int, Verdict] = {}
        if not stored or not inputs.answers:
            return held
        for number in sorted(inputs.answers):
            if verdict := self._current(inputs, number, stored):
                held[number] = verdict
        if not held and (verdict := self._current(inputs, None, stored)):
            held[0] = verdict
        return held

    def _current(self, inputs: _Inputs, number: int | None, stored: Stored) -> Verdict | None:
        position, gold_version, basis = inputs.slot(number, self._rules_version, self._together)
        row = stored.get((position, gold_version))
        return Verdict.from_json(row.body) if row is not None and row.basis == basis else None

    def _ruled(self, inputs: _Inputs, verdicts: Mapping[int, Verdict]) -> list[Ruled]:
        return [
            Ruled(
                *inputs.slot(None if verdict.whole_item else number, self._rules_version, self._together),
                verdict,
            )
            for number, verdict in verdicts.items()
            if verdict.whole_item or number in inputs.answers
        ]


def _complete(inputs: _Inputs, held: Mapping[int, Verdict]) -> bool:
    return len(held) == len(inputs.answers) or (0 in held and held[0].whole_item)


def verdict_on(verdicts: Mapping[int, Verdict], number: int) -> Verdict | None:
    """The verdict that covers one turn."""
    whole = verdicts.get(0)
    return whole if whole is not None and whole.whole_item else verdicts.get(number)
