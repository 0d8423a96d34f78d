"""The anchored judge against the official rewards of a run's episodes: how often they agree, and why not."""

from collections import Counter
from typing import Any

from callaudit.agreement.rates import rate_of
from callaudit.audit.judging.judges import IMPORTED, choose_judge
from callaudit.audit.judging.scored import check_judge_fits
from callaudit.audit.judging.verdicts import Verdicts
from callaudit.audit.project import Progress, Project, no_progress
from callaudit.calls.episode import OTHER_GOLD
from callaudit.calls.errors import AuditError
from callaudit.calls.verdict import Verdict
from callaudit.store.datasets import Dataset
from callaudit.store.runs import Run

_UNSEEN = {
    "communicate": "The actions are right, but the agent did not say what it had to",
    "nl_assertion": "The actions are right, but an assertion about the conversation failed",
    "env_assertion": "The actions are right, but a check on the end state failed",
}
"""By the reward's error type: what withheld it, where the judge found no fault."""


def reward_agreement(
    project: Project, dataset: Dataset, run: Run, progress: Progress = no_progress
) -> dict[str, Any]:
    """The judge's agreement with the rewards, on the source's gold, for which those were given."""
    if not dataset.conventions.episodes:
        raise AuditError(
            f"{dataset.name} holds no episodes with rewards. To compare its judges, use `callaudit agree`."
        )
    hits, disagreements, unscored, other_gold = [], [], 0, 0
    for trial in run.trials:
        judges = [choose_judge(project, trial), choose_judge(project, trial, IMPORTED)]
        check_judge_fits(project, trial, judges[1])
        judged = (Verdicts(project, dataset, trial, judge).items({}, progress) for judge in judges)
        for (turns, by_judge), (_, by_reward) in zip(*judged, strict=True):
            for number in by_judge.keys() & by_reward.keys():
                ours, reward = by_judge[number], by_reward[number]
                if "unscored" in (ours.status, reward.status):
                    unscored += 1
                    continue
                if reward.extra.get(OTHER_GOLD):
                    other_gold += 1
                    continue
                hits.append((turns[0].position, ours.status == reward.status))
                if ours.status != reward.status:
                    row = {"trial": trial.trial, "judge": ours.status, "reward": reward.status}
                    row |= {"cause": _cause(ours, reward), "reason": ours.reason or reward.reason}
                    disagreements.append((turns[number].position, turns[number].address() | row))
    rows = [row for _, row in sorted(disagreements, key=lambda one: one[0])]
    return {
        "run": run.name,
        "compared": len(hits),
        "agreed": len(hits) - len(rows),
        "unscored": unscored,
        "other_gold": other_gold,
        "agreement": rate_of(hits).to_json(),
        "causes": dict(Counter(row["cause"] for row in rows).most_common()),
        "disagreements": rows,
    }


def _cause(ours: Verdict, reward: Verdict) -> str:
    if ours.status == "pass":
        if reward.error_type in _UNSEEN:
            return _UNSEEN[reward.error_type]
        if ours.evidence:
            return "The judge tolerates a difference that the reward does not"
        return "The actions look right, but the reward was withheld: a look-up may change something"
    if ours.attribution == "parameter_error":
        return "An argument differs from the gold's, to no effect on the reward"
    if ours.attribution == "over_recall":
        return "A further action had no effect on the reward"
    return "An action of the gold was not made, to no effect on the reward"
