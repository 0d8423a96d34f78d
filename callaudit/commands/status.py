from typing import Any

from callaudit.calls.text import counted
from callaudit.commands.options import AsJson, DatasetName, Db
from callaudit.commands.output import print_json, print_table, say


def command(dataset: DatasetName = None, as_json: AsJson = False, db: Db = None) -> None:
    """Show how far the audit has come.

    Example: callaudit status --json
    """
    from callaudit.audit.project import Project
    from callaudit.audit.status import status

    with Project(db) as project:
        found = status(project, dataset)
    if as_json:
        print_json(found)
    elif not found["datasets"]:
        say("The project is empty. Add a dataset with `callaudit import PATH`.")
    else:
        for place, (name, one) in enumerate(found["datasets"].items()):
            if place:
                say("")
            _describe(name, one)


def _describe(name: str, one: dict[str, Any]) -> None:
    title = f"{name} ({one['format']}): {counted(one['items'], 'item')}, {counted(one['turns'], 'turn')}"
    states = ("reviewed", "verified", "corrected", "disputed", "adjudicated", "flagged", "skipped")
    counts = [f"{one[f'{state}_turns']:,}" for state in states]
    counts[0] += f" ({one['reviewed_turns'] * 100 // one['turns']}%)"
    print_table(title, states, [counts], left=0)
    if one["unverified_turns"]:
        say(
            f"Not verified, as the gold has a lint error: {counted(one['unverified_turns'], 'turn')}. "
            "See them with `callaudit review --where state=unverified`."
        )
    if one["dropped_items"]:
        say(f"Dropped: {counted(one['dropped_items'], 'item')}")
    for heading, noun in (("runs", "prediction"), ("annotators", "turn")):
        if one[heading]:
            listed = ", ".join(f"{who} ({counted(count, noun)})" for who, count in one[heading].items())
            say(f"{heading.capitalize()}: {listed}", indent="  ")
