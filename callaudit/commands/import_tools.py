from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from callaudit.calls.errors import AuditError
from callaudit.calls.text import counted, printable
from callaudit.commands.options import AsJson, Db, Encoding
from callaudit.commands.output import print_json, print_table, report_problems, say

if TYPE_CHECKING:
    from callaudit.audit.importing.dataset import Imported
    from callaudit.calls.tool import Tool


def command(
    mcp: Annotated[
        str,
        typer.Option(
            "--mcp", metavar="FILE", help="Your mcpServers file, or the word example for a bundled server."
        ),
    ],
    queries: Annotated[
        Path | None,
        typer.Argument(metavar="[QUERIES]", help="A text file with a query on each line, or any dataset."),
    ] = None,
    dataset: Annotated[
        str | None,
        typer.Option("--dataset", metavar="NAME", help="In place of QUERIES: a dataset of the project."),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The new dataset's name.")
    ] = None,
    system: Annotated[
        str | None,
        typer.Option("--system", metavar="TEXT", help="A system message for the queries, such as the date."),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Replace the dataset made from QUERIES. Changed turns reopen.")
    ] = False,
    encoding: Encoding = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Read the tools of MCP servers, and offer them to queries.

    No tool is run.

    Example: callaudit import-tools queries.txt --mcp mcp.json
    """
    from callaudit.audit.project import Project
    from callaudit.commands.options import local_path
    from callaudit.datasets.files.encoding import read_as
    from callaudit.datasets.registry import detect_dataset
    from callaudit.synth.execution import import_tools as equipping
    from callaudit.synth.execution.executor import Executor
    from callaudit.synth.execution.servers import EXAMPLE, read_servers

    if queries is not None and dataset is not None:
        raise AuditError("Give either a QUERIES file or --dataset, not both.")
    with ExitStack() as stack:
        path = stack.enter_context(local_path(queries)) if queries else None
        if path is not None:
            with read_as(encoding):
                detect_dataset(path)  # a wrong path starts no server, and leaves no empty project behind
        with Executor(read_servers(mcp)) as executor:
            tools = equipping.served_tools(executor)
        project = stack.enter_context(Project(db, create=dataset is None))
        bare = equipping.bare_datasets(project) if path is None and dataset is None else []
        imported = None
        if path is not None:
            with read_as(encoding):
                imported = equipping.equip_file(project, path, tools, name, system, update)
        elif dataset is not None or bare:
            chosen = bare[0] if len(bare) == 1 else project.dataset(dataset)
            imported = equipping.equip_dataset(project, chosen, tools, name, system)
        elif mcp == EXAMPLE:
            examples = equipping.example_queries()
            imported = equipping.equip_file(project, examples, tools, name or "library", system, update)
        equipping.keep_tools(project, tools)
    _report(tools, imported, as_json)


def _report(tools: "list[Tool]", imported: "Imported | None", as_json: bool) -> None:
    report_problems(imported.warnings if imported else ())
    if as_json:
        listed = [{"name": t.name, "server": t.extra["server"], "read_only": t.read_only} for t in tools]
        made = imported.dataset if imported else None
        print_json({"tools": listed, "dataset": made and made.name, "turns": made.turns if made else 0})
        return
    rows = [
        (
            t.name,
            t.extra["server"],
            "yes" if t.read_only else "no",
            printable(" ".join(t.description.split()), 90),
        )
        for t in tools
    ]
    print_table("", ("tool", "server", "read-only", "description"), rows, left=4)
    if imported is None:
        say("There are no queries yet. Name a file of them, or have `callaudit grow` write some.")
        return
    held = "already holds" if imported.unchanged else "holds"
    say(f'"{imported.dataset.name}" {held} {counted(imported.dataset.turns, "turn")} with these tools.')
    if imported.carried and imported.carried.reopened_turns:
        say(f"{counted(imported.carried.reopened_turns, 'reviewed turn')} changed and opened again.")
    say("Next: `callaudit propose --model MODEL --mcp FILE --allow-read-only`.")
