"""All that an adjudicator sees of one turn: each question, its possible answers, and who gave which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from callaudit.calls.consensus import SETTLED, LatestAnswer, Outcome, State, in_force
from callaudit.calls.decision import ORIGINAL, Decision
from callaudit.calls.gold import Gold
from callaudit.calls.item import Item, Turn
from callaudit.calls.question import ATTRIBUTION, DROP, FLAG, GOLD, NO_ERROR, NOTE, Question
from callaudit.calls.verdict import PARAMETER_SUBTYPES
from callaudit.judge.lint.rules import Finding
from callaudit.review.view import Reply
from callaudit.store.outcomes import DisputeKind

_ATTRIBUTIONS = (
    (NO_ERROR, ""),
    ("miss_recall", ""),
    *(("parameter_error", subtype) for subtype in PARAMETER_SUBTYPES),
    ("over_recall", ""),
)


@dataclass
class Candidate:
    """One possible ruling."""

    label: str = ""
    subtype: str = ""
    gold: Gold | None = None
    people: list[str] = field(default_factory=list)
    holds: bool = False


@dataclass
class Matter:
    """One question. That of the gold also decides whether the item stays."""

    question: str
    run: str
    state: State | None
    """None where nobody has given an answer that applies."""
    candidates: list[Candidate]
    """For the gold, the source's comes first."""
    asked: Question | None = None
    ruled_by: str = ""
    drop: Candidate | None = None
    aside: list[Decision] = field(default_factory=list)
    """Attributions that were made against another gold than the audited one."""


class Remark(NamedTuple):
    author: str
    kind: str
    """`note`, `reason`, or a flag's reason."""
    text: str


@dataclass(frozen=True)
class Dispute:
    position: int
    item: Item
    number: int
    golds: Sequence[Gold]
    """The audited gold of each turn of the item."""
    matters: Sequence[Matter]
    """The gold first, since attributions depend on it."""
    remarks: Sequence[Remark]
    replies: Mapping[str, Reply]
    """By run, with verdicts against the audited gold."""
    findings: Sequence[Finding]
    draft: str | None

    @property
    def turn(self) -> Turn:
        return self.item.turns[self.number]

    @property
    def gold(self) -> Gold:
        return self.golds[self.number]

    def open_matters(self, pile: DisputeKind) -> list[int]:
        """The indexes of the matters that keep the turn on this pile."""
        gold = self.matters[0]
        flagged = any(remark.kind not in (NOTE, "reason") for remark in self.remarks)
        dropped = gold.drop is not None and gold.drop.holds

        def is_open(matter: Matter) -> bool:
            if matter is gold and pile == "flagged" and flagged and not gold.ruled_by:
                return True
            if matter.state is None:
                return bool(matter.aside) and gold.state in SETTLED and not dropped
            return matter.state == "disputed" or (pile == "waiting" and matter.state == "waiting")

        return [index for index, matter in enumerate(self.matters) if is_open(matter)]


def matters(
    original: Gold,
    standing: Sequence[LatestAnswer],
    outcomes: Sequence[Outcome],
    runs: Sequence[str],
    questions: Sequence[Question],
) -> list[Matter]:
    """`runs` are those that answered the turn."""
    settled = {(outcome.question, outcome.run): outcome for outcome in outcomes}
    found = [_gold_matter(original, [made for made, _ in standing], settled)]
    held = settled.get((GOLD, ""))
    audited = held.decision.against if held and held.decision else ORIGINAL
    given = [(made, current) for made, current in standing if made.role == "annotator"]
    attributed = [made.run for made, _ in given if made.question == ATTRIBUTION]
    for run in dict.fromkeys([*runs, *attributed]):
        answers = [one for one in given if (one[0].question, one[0].run) == (ATTRIBUTION, run)]
        matter = _attribution_matter(
            run, [d for d, _ in answers if d.against == audited], settled.get((ATTRIBUTION, run))
        )
        matter.aside = [made for made, current in answers if current and made.against != audited]
        found.append(matter)
    asked = {question.name: question for question in questions}
    for (name, run), outcome in settled.items():
        if name not in (GOLD, ATTRIBUTION, FLAG):
            votes = [made for made, _ in given if (made.question, made.run) == (name, run)]
            found.append(_further_matter(asked.get(name), votes, outcome))
    return found


def remarks(decisions: Sequence[Decision], standing: Sequence[LatestAnswer]) -> list[Remark]:
    found = [Remark(made.annotator, NOTE, made.text) for made in in_force(decisions) if made.question == NOTE]
    noted = {(remark.author, remark.text) for remark in found}
    for made, _ in standing:
        text = "" if (made.annotator, made.text) in noted else made.text
        if made.question == FLAG and made.role == "annotator":
            found.insert(0, Remark(made.annotator, made.label, text))
        elif made.question == GOLD and text:
            found.append(Remark(made.annotator, "reason", text))
    return found


def _gold_matter(
    original: Gold, answers: Sequence[Decision], settled: Mapping[tuple[str, str], Outcome]
) -> Matter:
    outcome, flag = settled.get((GOLD, "")), settled.get((FLAG, ""))
    dropped = flag is not None and flag.state in SETTLED
    held = None if dropped or outcome is None else outcome.decision
    by_meaning = {ORIGINAL: Candidate(gold=original)}
    for made in answers:
        if made.question == GOLD and (made.role == "annotator" or made is held):
            # A correction that means the same as the source, such as a mended list, is a choice of its own.
            meant = made.against or ("respelled" if made.gold else ORIGINAL)
            candidate = by_meaning.setdefault(meant, Candidate(gold=made.gold))
            candidate.people += [made.annotator] if made.role == "annotator" else []
            candidate.holds |= made is held
    droppers = [d.annotator for d in answers if (d.question, d.label, d.role) == (FLAG, DROP, "annotator")]
    rulings = [made for made in answers if made.role == "adjudicator" and made.question in (GOLD, FLAG)]
    states = [one.state for one in (flag, outcome) if one is not None]
    state = "disputed" if "disputed" in states else next(iter(states), None)
    drop = Candidate(DROP, people=droppers, holds=dropped)
    return Matter(
        GOLD, "", state, list(by_meaning.values()), None, rulings[-1].annotator if rulings else "", drop
    )


def _attribution_matter(run: str, answers: Sequence[Decision], outcome: Outcome | None) -> Matter:
    """The seven of the review screen, in its order, then any other that somebody gave."""
    candidates = {kind: Candidate(*kind) for kind in _ATTRIBUTIONS}

    def candidate_for(label: str, subtype: str) -> Candidate:
        kind = (label, subtype if label == "parameter_error" else "")
        return candidates.setdefault(kind, Candidate(*kind))

    for made in answers:
        candidate = candidate_for(made.label, made.subtype)
        candidate.subtype = made.subtype if not candidate.people or candidate.subtype == made.subtype else ""
        candidate.people.append(made.annotator)
    if outcome and outcome.decision:
        candidate_for(outcome.decision.label, outcome.subtype).holds = True
    return Matter(
        ATTRIBUTION, run, outcome.state if outcome else None, list(candidates.values()), None, _ruler(outcome)
    )


def _further_matter(question: Question | None, answers: Sequence[Decision], outcome: Outcome) -> Matter:
    labels = question.labels if question and question.kind != "multiple" else {}
    candidates = {label: Candidate(label) for label in labels}
    for made in answers:
        candidates.setdefault(made.label, Candidate(made.label)).people.append(made.annotator)
    if outcome.decision:
        candidates.setdefault(outcome.decision.label, Candidate(outcome.decision.label)).holds = True
    return Matter(
        outcome.question, outcome.run, outcome.state, list(candidates.values()), question, _ruler(outcome)
    )


def _ruler(outcome: Outcome | None) -> str:
    return (
        outcome.decision.annotator if outcome and outcome.decision and outcome.state == "adjudicated" else ""
    )
