"""The commands for working as a team: plan, pack and merge."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted
from callaudit.commands.options import AsJson, DatasetName, Db, Rubric, RunName
from callaudit.commands.output import (
    long_job,
    print_json,
    print_table,
    report_problems,
    say,
    say_unbroken,
)

_TEAM, _SAMPLE, _CHECKS = "Who answers what", "A sample", "Known-answer turns"


def _option(flag: str, metavar: str, panel: str, meaning: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=meaning, rich_help_panel=panel)


def plan(
    annotators: Annotated[
        list[str] | None,
        _option("--annotators", "A,B,C", _TEAM, "The whole team. Leave out whoever has left."),
    ] = None,
    per_turn: Annotated[
        int | None,
        _option("--per-turn", "N", _TEAM, "How many see a turn. At first 2, or with --overlap all."),
    ] = None,
    overlap: Annotated[
        float | None,
        _option("--overlap", "SHARE", _TEAM, "Only this share is seen by several, the rest by one."),
    ] = None,
    blind_share: Annotated[
        float | None,
        _option(
            "--blind-share", "SHARE", _TEAM, "The share of verdicts hidden until answered. At first 0.2."
        ),
    ] = None,
    majority: Annotated[
        bool | None,
        typer.Option(
            "--majority/--no-majority", help="A strict majority settles a turn.", rich_help_panel=_TEAM
        ),
    ] = None,
    sample: Annotated[
        int | None, _option("--sample", "N", _SAMPLE, "Review N random turns. 0 for all.")
    ] = None,
    precision: Annotated[
        float | None,
        _option("--precision", "P", _SAMPLE, "As many as a rate within ±P needs: 0.03 for 3 points."),
    ] = None,
    by: Annotated[
        list[str] | None, _option("--by", "TAG", _SAMPLE, "Stratify by this tag. Repeat it.")
    ] = None,
    seed: Annotated[
        int | None, _option("--seed", "N", _SAMPLE, "The seed of every draw. At first 0.")
    ] = None,
    known: Annotated[
        str | None,
        _option(
            "--known", "NAME", _CHECKS, 'Test the team on the turns that NAME has answered. "" for none.'
        ),
    ] = None,
    qualify: Annotated[
        int | None, _option("--qualify", "N", _CHECKS, "How many come first. At first 5.")
    ] = None,
    check_every: Annotated[
        int | None, _option("--check-every", "N", _CHECKS, "Then one after every N turns. At first 20.")
    ] = None,
    pass_mark: Annotated[
        float | None, _option("--pass-mark", "SHARE", _CHECKS, "The share that qualifies. At first 0.8.")
    ] = None,
    rubric: Rubric = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Work without a plan. All decisions stay.")
    ] = False,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Share the turns among a team, or show its progress.

    Give only the options that change. With none, it shows the plan.

    Example: callaudit plan --annotators mei,ana,tom --per-turn 2 --precision 0.03
    """
    from callaudit.audit.project import Project
    from callaudit.audit.ranking.orders import ensure_ranks
    from callaudit.review.planning import PlanChanges, change_plan, plan_status, remove_plan
    from callaudit.review.rubric import set_rubric

    changes = PlanChanges(
        annotators=_listed(annotators),
        per_turn=per_turn,
        overlap=overlap,
        sample=sample,
        precision=precision,
        by=_listed(by),
        seed=seed,
        blind_share=blind_share,
        majority=majority,
        known=known,
        qualify=qualify,
        check_every=check_every,
        pass_mark=pass_mark,
    )
    if remove and changes.given():
        raise AuditError("--remove takes no other option. Remove the plan first, then make a new one.")
    notes: list[str] = []
    with Project(db) as project:
        chosen = project.dataset(dataset)
        if changes.given():
            with long_job() as progress:  # before the transaction, which others wait for
                ensure_ranks(project, chosen, progress)
        if remove or rubric or changes.given():
            with project.db.writing():
                if rubric is not None:
                    set_rubric(project, chosen, rubric)
                if remove:
                    remove_plan(project, chosen)
                elif changes.given():
                    notes = change_plan(project, chosen, changes)
        found = plan_status(project, chosen)
    if as_json:
        print_json({"plan": found, "notes": notes})
    elif found is None:
        say(f"{chosen.name} has no plan: every turn is open to everyone, and one answer settles it.")
        say("Make one with `callaudit plan --annotators A,B,C`.")
    else:
        _describe_plan(found, chosen.turns, notes)


def _listed(given: list[str] | None) -> list[str] | None:
    if not given:
        return None
    return [name.strip() for names in given for name in names.replace("，", ",").split(",") if name.strip()]


def _describe_plan(plan: dict[str, Any], population: int, notes: list[str]) -> None:
    turns, shared = plan["turns"], plan["shared_turns"]
    scope = counted(turns, "turn")
    if plan["sample"] is not None:
        strata = " and ".join([*plan["by"], "tier"])
        scope = f"a sample of {turns:,} of {counted(population, 'turn')}, by {strata}, seed {plan['seed']}"
    say(f"Plan for {plan['dataset']}: {scope}.")
    seen = f"Each is seen by {plan['per_turn'] if shared else 1}"
    if 0 < shared < turns:
        seen = f"{shared:,} are seen by {plan['per_turn']} and the rest by one"
    complete = counted(plan["complete_turns"], "turn")
    say(f"{seen}: {counted(plan['reviews'], 'review')} in all. Complete: {complete}.")
    settles = "A majority, or else an adjudicator," if plan["majority"] else "An adjudicator"
    say(f"{settles} settles disputes. {plan['blind_share']:.0%} of verdicts are hidden until answered.")
    if known := plan["known_answer_turns"]:
        later = f", then one after every {plan['check_every']}" if known > plan["qualify"] else ""
        first = min(known, plan["qualify"])
        say(f"Known answers by {plan['known']}: {counted(known, 'turn')} more; {first} come first{later}.")
    if plan["annotators"]:
        say("")
        counts = ("share", "answered", "left", "skipped", "flagged")
        rows = [
            [name if own["planned"] else f"{name} (not in the plan)", *(own[count] for count in counts)]
            + (_checked(own["checks"]) if known else [])
            for name, own in plan["annotators"].items()
        ]
        print_table("", ["annotator", *counts, *(["checks", "qualified"] if known else [])], rows)
    if notes:
        say("\n" + "\n".join(notes))


def _checked(checks: dict[str, Any] | None) -> list[str]:
    if checks is None:
        return ["–", "–"]
    return [
        f"{checks['passed']}/{checks['turns']}",
        {True: "yes", False: "NO", None: "–"}[checks["qualified"]],
    ]


def pack(
    annotator: Annotated[str, typer.Option("--for", metavar="NAME", help="Whose turns to pack.")],
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="The file to write. Else NAME.db.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option("--limit", metavar="N", help="Only the first N turns of their queue.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an earlier pack, if all its decisions are merged.")
    ] = False,
    run: RunName = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Give one annotator their turns as a small project file.

    It holds nobody else's decisions.

    Example: callaudit pack --for mei --out mei.db
    """
    from callaudit.audit.project import Project
    from callaudit.audit.ranking.orders import ensure_ranks
    from callaudit.review.pack import pack

    path = out.expanduser() if out else Path(re.sub(r"[^\w.-]+", "_", annotator.strip()) + ".db")
    with Project(db) as project:
        chosen = project.dataset(dataset, run)
        judged = project.run(chosen, run) if run else None
        with long_job() as progress:
            ensure_ranks(project, chosen, progress)
        packed = pack(project, chosen, annotator, path, run=judged, limit=limit, overwrite=force)
    if as_json:
        print_json(vars(packed))
        return
    checks = f" and {packed.known_answer_turns:,} with known answers" if packed.known_answer_turns else ""
    size = f"{packed.bytes / 1e6:,.1f} MB"
    say(f"Packed {counted(packed.turns, 'turn')}{checks} for {packed.annotator} in {path} ({size}).")
    review = [
        "callaudit",
        "review",
        "--as",
        packed.annotator,
        "--db",
        path.name,
        *(["--run", run] if run else []),
    ]
    say_unbroken(f"They run:     {shlex.join(review)}")
    say_unbroken(f"Then you run: {shlex.join(['callaudit', 'merge', str(path)])}")


def merge(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Packs, or other projects on the same data.")
    ],
    dataset: DatasetName = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Bring in the decisions of packs or other projects.

    Merge in any order, and as often as you like.

    Example: callaudit merge mei.db ana.db tom.db
    """
    from callaudit.audit.project import Project
    from callaudit.audit.status import status
    from callaudit.review.merge import merge

    with Project(db) as project, long_job() as progress:
        results = merge(project, files, project.dataset(dataset) if dataset else None, progress)
        disputed = status(project, dataset)["disputed_turns"]
    report_problems([warning for result in results for warning in result.warnings])
    if as_json:
        print_json({"files": [vars(result) for result in results], "disputed_turns": disputed})
        return
    for result in results:
        people = ", ".join(f"{name} on {counted(turns, 'turn')}" for name, turns in result.annotators.items())
        new = f"{counted(result.new, 'new decision')}, by {people}" if result.new else "nothing new"
        say(f"{result.file}: {new}" + (f"; {result.held:,} here already." if result.held else "."))
        if result.unplaced:
            say(f"  On turns that have changed or are not here: {result.unplaced:,}. They stay on record.")
    if disputed:
        say(f"In dispute: {counted(disputed, 'turn')}. Go on with `callaudit adjudicate --as NAME`.")
