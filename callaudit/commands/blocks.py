"""Printing a report's tables and notes. Charts repeat the tables, and are left out."""

import shutil
import textwrap
from collections.abc import Iterable

from callaudit.audit.report.blocks import Block, Note, Paragraph, Table
from callaudit.commands.output import print_table, say


def print_blocks(blocks: Iterable[Block]) -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    started = False
    for block in blocks:
        if started and isinstance(block, Table | Paragraph):
            say("")
        if isinstance(block, Table):
            *above, title = textwrap.wrap(block.title, width) or [""]
            for line in above:
                say(line)
            print_table(title, block.header, block.rows, block.left)
        elif isinstance(block, Note):
            say(textwrap.fill(block.text, width, initial_indent="· ", subsequent_indent="  "))
        elif isinstance(block, Paragraph):
            say(textwrap.fill(block.text, width))
        started = True
