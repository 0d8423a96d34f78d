"""A judge's current verdicts on a run: the stored ones where they still hold, else made by its rules.

A stored verdict names the rules that made it. One that an LLM had a part in is made again under changed rules
from the LLM's answers that it holds, with no request.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import lru_cache
from itertools import tee
from typing import NamedTuple

from callaudit.audit.audited import NO_EDITS, SettledEdits
from callaudit.audit.judging.judges import IMPORTED, JudgeChoice
from callaudit.audit.judging.rules import ItemToJudge, Rules, rule_safely
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.audit.speech import is_spoken, speech_form_of
from callaudit.audit.workers import expect_job
from callaudit.calls.errors import StorageError
from callaudit.calls.frozen import digest
from callaudit.calls.gold import Gold
from callaudit.calls.question import NO_ERROR
from callaudit.calls.verdict import Verdict
from callaudit.judge.base import OTHER_TURNS, Case, Judge
from callaudit.judge.failures import NOT_CHECKED, details, with_failure
from callaudit.judge.version import rules_version
from callaudit.store.datasets import Dataset
from callaudit.store.edited_predictions import prediction_versions, predictions
from callaudit.store.items import StoredItem
from callaudit.store.paging import batches
from callaudit.store.runs import Run
from callaudit.store.turns import TurnEntry, by_item, positions_of, turn_pages
from callaudit.store.verdicts import RULES, NewVerdict, StoredVerdict, put_verdicts, stored_verdicts

Stored = Mapping[tuple[int, str], StoredVerdict]
ByTurn = dict[int, Verdict]

_ORIGINAL = "original"
"""In a stored verdict's `extra`: the one that the LLM had a part in. Later rules may need all its answers."""
_ITEMS_AT_ONCE = 2_000
"""Looked up or stored. Fewer than a page holds, so that the workers have tasks meanwhile."""


class JudgedItem(NamedTuple):
    """An item's turns, with one judge's verdicts on them."""

    turns: Sequence[TurnEntry]
    verdicts: Mapping[int, Verdict]
    """By turn number, for the turns that the run answered; or one on the whole item, under 0."""


class _Inputs(NamedTuple):
    """What an item's verdicts depend on, as hashes."""

    first: int
    golds: Sequence[str]
    """On an edited turn, of the history and tools too."""
    answers: Mapping[int, str]
    turns: Sequence[TurnEntry] = ()
    """Where they were read from the index."""

    def slot(self, number: int | None, together: bool) -> tuple[int, str, str]:
        """The position, gold version and answers' version of a verdict on one turn, or on the whole item."""
        if number is not None and not together:
            return self.first + number, self.golds[number], self.answers[number]
        answers = digest(*(f"{turn}:{version}" for turn, version in sorted(self.answers.items())))
        scope = "item" if number is None else "turn"
        return self.first + (number or 0), f"{scope}:{digest(*self.golds)}", answers

    def to_judge(self, corrected: Mapping[int, Gold], edits: SettledEdits, earlier: ByTurn) -> ItemToJudge:
        positions = range(self.first, self.first + len(self.golds))
        own = {at - self.first: corrected[at] for at in positions if at in corrected} if corrected else {}
        return ItemToJudge(self.first, sorted(self.answers), own, earlier, edits.within(positions))

    def with_other_turns(self, rules: str) -> str:
        """What stands in for the rules' version in a verdict that looked at the item's other turns."""
        return digest(rules, *self.slot(None, together=True)[1:])[:12]


class _ModelVerdicts(NamedTuple):
    """An item's stored verdicts that an LLM had a part in, on these golds and answers."""

    verdicts: ByTurn
    originals: ByTurn
    outdated: bool
    """Other rules made some of them."""


class Verdicts:
    """One judge's verdicts on one run. Those that are missing or out of date are made when read.

    They are on the source's requests and tools, unless `under` is called.
    """

    def __init__(self, project: Project, dataset: Dataset, run: Run, choice: JudgeChoice) -> None:
        self.dataset = dataset
        self.run = run
        self.choice = choice
        self._db = project.db
        self._edits = NO_EDITS
        heard = speech_form_of(project, dataset, run) if is_spoken(dataset) else None
        self._rules = Rules(choice.rules, run, dataset.conventions, heard)
        context = dataset.conventions.to_json() + (heard.to_json() if heard else "")
        self._rules_version = digest(rules_version(), choice.rules.aids, context)[:12]
        self._together = choice.rules.judges_turns_together(dataset.conventions)

    def under(self, edits: SettledEdits) -> "Verdicts":
        """The verdicts on the edited turns, where outdated predictions have none. This costs nothing."""
        edited = copy(self)
        edited._edits = edits
        return edited

    def context(self, position: int) -> str:
        """The hash of the edited history and tools that this turn is judged on. Empty for the source's."""
        return self._edits.contexts.get(position, "")

    def case(self, entry: StoredItem, golds: Sequence[Gold]) -> Case:
        """What a judge is given about an item. `entry` is the item as it is stored."""
        answers = predictions(self._db, self.run, entry.positions, self._edits.contexts)
        by_number = {position - entry.first: answers[position] for position in sorted(answers)}
        item = self._edits.item_of(entry).item
        return Case(item, golds, by_number, self.dataset.conventions, heard=self._rules.heard)

    def of_case(self, entry: StoredItem, case: Case) -> dict[int, Verdict]:
        """One item's verdicts, without writing anything."""
        inputs = self._inputs(entry, case.golds, self._answer_versions(entry.positions))
        if not inputs.answers:
            return {}
        by_rules = self._current(inputs, self._stored(RULES, entry.positions))
        if by_rules is None:
            by_rules = rule_safely(self.choice.rules, replace(case, earlier={}))
        found = self._by_model(inputs, self._stored(self.choice.variant or None, entry.positions))
        if not found.outdated:
            return by_rules | found.verdicts
        again = rule_safely(self.choice.rules, replace(case, earlier=found.originals))
        return by_rules | backed_by_rules(again, by_rules)

    def earlier(self, entry: StoredItem, case: Case, variant: str) -> ByTurn:
        """What was ruled with that LLM's help, under whatever rules. It goes into `Case.earlier`."""
        inputs = self._inputs(entry, case.golds, self._answer_versions(entry.positions))
        return self._by_model(inputs, self._stored(variant, entry.positions)).originals

    def keep(
        self, entry: StoredItem, case: Case, verdicts: Mapping[int, Verdict], variant: str, by: Judge
    ) -> None:
        """Store verdicts that an LLM had a part in, beside those of the rules and of other LLMs."""
        inputs = self._inputs(entry, case.golds, self._answer_versions(entry.positions))
        put_verdicts(self._db, self.run, by.name, variant, by.version, self._new_rows(inputs, verdicts))

    def items(self, corrected: Mapping[int, Gold], progress: Progress = no_progress) -> Iterator[JudgedItem]:
        """Every item in source order, judged against the source's gold with these corrections by position."""
        for page in turn_pages(self._db, self.dataset.id):
            progress(f"Judging {self.run.name}", page[0].position, self.dataset.turns)
            yield from self.page(page, corrected)
            progress(f"Judging {self.run.name}", page[-1].position + 1, self.dataset.turns)

    def page(self, page: Sequence[TurnEntry], corrected: Mapping[int, Gold]) -> list[JudgedItem]:
        """Consecutive whole items, judged against the source's gold with these corrections."""
        return list(self.stream(page, corrected))

    def stream(self, page: Sequence[TurnEntry], corrected: Mapping[int, Gold]) -> Iterator[JudgedItem]:
        """The items of `page`, each as soon as it is judged. The last verdicts are stored at the end."""
        if by_model := self._stored(self.choice.variant or None, positions_of(page)):
            return self._with_model(list(self._by_rules(page, corrected)), by_model, corrected)
        return (JudgedItem(inputs.turns, verdicts) for inputs, verdicts in self._by_rules(page, corrected))

    def _by_rules(
        self, page: Sequence[TurnEntry], corrected: Mapping[int, Gold]
    ) -> Iterator[tuple[_Inputs, ByTurn]]:
        parts = batches(list(by_item(page)), _ITEMS_AT_ONCE)
        held, ahead = tee(one for part in parts for one in self._held(part, corrected))
        lacking = (inputs.to_judge(corrected, self._edits, {}) for inputs, found in ahead if found is None)
        fresh = self._rules.apply(self._db, lacking)
        rows: list[NewVerdict] = []
        for inputs, verdicts in held:
            if verdicts is None:
                verdicts = next(fresh)
                rows += self._new_rows(inputs, verdicts)
            if len(rows) >= _ITEMS_AT_ONCE:
                self._put(RULES, rows)
                rows = []
            yield inputs, verdicts
        self._put(RULES, rows)

    def _held(
        self, items: Sequence[Sequence[TurnEntry]], corrected: Mapping[int, Gold]
    ) -> list[tuple[_Inputs, ByTurn | None]]:
        """Each item with the stored verdicts of the rules, or with None if any is missing or out of date."""
        positions = range(items[0][0].position, items[-1][-1].position + 1)
        answers, stored = self._answer_versions(positions), self._stored(RULES, positions)
        inputs = [self._inputs_of_turns(turns, corrected, answers) for turns in items]
        held = [self._current(one, stored) for one in inputs]
        # The items to come are likely to lack as many as these.
        to_judge = (self.dataset.turns - positions.start) * held.count(None) // len(items)
        expect_job(to_judge, "audit.judging.rules")
        return list(zip(inputs, held, strict=True))

    def _with_model(
        self, items: Sequence[tuple[_Inputs, ByTurn]], stored: Stored, corrected: Mapping[int, Gold]
    ) -> Iterator[JudgedItem]:
        by_rules = {inputs.first: verdicts for inputs, verdicts in items}
        found = {inputs.first: self._by_model(inputs, stored) for inputs, _ in items}
        judged = {first: by_rules[first] | one.verdicts for first, one in found.items()}
        outdated = [inputs for inputs, _ in items if found[inputs.first].outdated]
        earlier = {inputs.first: found[inputs.first].originals for inputs in outdated}
        wanted = (inputs.to_judge(corrected, self._edits, earlier[inputs.first]) for inputs in outdated)
        rows = []
        for inputs, again in zip(outdated, self._rules.apply(self._db, wanted), strict=True):
            rules, originals = by_rules[inputs.first], earlier[inputs.first]
            judged[inputs.first] = rules | backed_by_rules(again, rules)
            kept = {
                number: _with_original(verdict, originals.get(number, verdict))
                for number, verdict in again.items()
                if number in originals or verdict != rules.get(number)
            }
            rows += self._new_rows(inputs, kept)
        self._put(self.choice.variant, rows)
        return (JudgedItem(inputs.turns, judged[inputs.first]) for inputs, _ in items)

    def _put(self, variant: str, rows: Sequence[NewVerdict]) -> None:
        with suppress(StorageError):  # a read-only project can still be scored
            put_verdicts(self._db, self.run, self.choice.rules.name, variant, self.choice.rules.version, rows)

    def _answer_versions(self, positions: range) -> dict[int, str]:
        with_ruling = self.choice.rules.name == IMPORTED
        return prediction_versions(self._db, self.run, positions, self._edits.contexts, with_ruling)

    def _in_context(self, first: int, golds: list[str]) -> list[str]:
        if first not in self._edits.by_item:
            return golds
        contexts = (self._edits.contexts.get(at) for at in range(first, first + len(golds)))
        return [
            digest(gold, context) if context else gold for gold, context in zip(golds, contexts, strict=True)
        ]

    def _inputs_of_turns(
        self, turns: Sequence[TurnEntry], corrected: Mapping[int, Gold], answers: Mapping[int, str]
    ) -> _Inputs:
        golds = [corrected[t.position].version if t.position in corrected else t.gold_version for t in turns]
        by_number = {turn.number: answers[turn.position] for turn in turns if turn.position in answers}
        return _Inputs(turns[0].position, self._in_context(turns[0].position, golds), by_number, turns)

    def _inputs(self, entry: StoredItem, golds: Sequence[Gold], answers: Mapping[int, str]) -> _Inputs:
        by_number = {position - entry.first: version for position, version in answers.items()}
        return _Inputs(
            entry.first, self._in_context(entry.first, [gold.version for gold in golds]), by_number
        )

    def _stored(self, variant: str | None, positions: range) -> Stored:
        if variant is None:
            return {}
        return stored_verdicts(self._db, self.run, self.choice.rules.name, variant, positions)

    def _rows(self, inputs: _Inputs, stored: Stored) -> Iterator[tuple[int, str, bool]]:
        """The turn and body of each verdict on these golds and answers, and whether these rules made it."""
        if not stored or not inputs.answers:
            return
        for number in (*sorted(inputs.answers), None):  # None stands for the whole item
            position, gold_version, answers = inputs.slot(number, self._together)
            if (row := stored.get((position, gold_version))) is None:
                continue
            rules, _, its_answers = row.basis.partition(":")
            if its_answers == answers:
                version = self._rules_version
                current = rules == version or rules == inputs.with_other_turns(version)
                yield number or 0, row.body, current

    def _current(self, inputs: _Inputs, stored: Stored) -> ByTurn | None:
        """The stored verdicts that still hold, if they cover all the item's answers."""
        current: ByTurn = {}
        for number, body, is_current in self._rows(inputs, stored):
            if is_current:
                current[number] = _shared_verdict(body)
                if len(current) == len(inputs.answers):
                    break
        is_complete = len(current) == len(inputs.answers) or (0 in current and current[0].whole_item)
        return current if is_complete else None

    def _by_model(self, inputs: _Inputs, stored: Stored) -> _ModelVerdicts:
        verdicts, originals, outdated = {}, {}, False
        for number, body, current in self._rows(inputs, stored):
            verdicts[number] = originals[number] = verdict = Verdict.from_json(body)
            if _ORIGINAL in verdict.extra:
                originals[number] = Verdict.from_json(verdict.extra.pop(_ORIGINAL))
            outdated |= not current
        return _ModelVerdicts(verdicts, originals, outdated)

    def _new_rows(self, inputs: _Inputs, verdicts: Mapping[int, Verdict]) -> list[NewVerdict]:
        rows = []
        for number, verdict in verdicts.items():
            if NOT_CHECKED not in verdict.extra and (verdict.whole_item or number in inputs.answers):
                position, gold, answers = inputs.slot(None if verdict.whole_item else number, self._together)
                rules = self._rules_version
                if OTHER_TURNS in verdict.extra:
                    rules = inputs.with_other_turns(rules)
                rows.append(NewVerdict(position, gold, f"{rules}:{answers}", verdict))
        return rows


_shared_verdict = lru_cache(maxsize=256)(Verdict.from_json)  # most passes are alike


def backed_by_rules(verdicts: ByTurn, by_rules: ByTurn) -> ByTurn:
    """Where a judge fails only with its LLM, the rules' verdict stands, so that the turn stays scored."""
    backed = {}
    for number, verdict in verdicts.items():
        if NOT_CHECKED not in verdict.extra:
            backed[number] = verdict
        elif number in by_rules and NOT_CHECKED not in by_rules[number].extra:
            backed[number] = with_failure(by_rules[number], details("error", verdict.reason))
    return backed


def _with_original(verdict: Verdict, original: Verdict) -> Verdict:
    if verdict == original:
        return verdict
    return verdict.replace(extra=verdict.extra | {_ORIGINAL: original.to_json()})


def verdict_on(verdicts: Mapping[int, Verdict], number: int) -> Verdict | None:
    """The verdict that covers one turn."""
    whole = verdicts.get(0)
    return whole if whole is not None and whole.whole_item else verdicts.get(number)


def verdict_label(verdict: Verdict | None) -> str | None:
    """A judge's answer to the attribution question, if it gave one."""
    if verdict is None or verdict.status == "unscored":
        return None
    return NO_ERROR if verdict.status == "pass" else verdict.attribution
