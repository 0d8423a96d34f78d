"""Reading calls from a model's output or a person's text, and writing them. Nothing read is ever run."""

from callaudit.calls.parsing.call_syntax import parse_call, parse_calls, write_call, write_calls
from callaudit.calls.parsing.literals import source_value
from callaudit.calls.parsing.names import api_name, restore_names
from callaudit.calls.parsing.output import read_output, read_steps
from callaudit.calls.parsing.scanning import CallSyntaxError

__all__ = [
    "CallSyntaxError",
    "api_name",
    "parse_call",
    "parse_calls",
    "read_output",
    "read_steps",
    "restore_names",
    "source_value",
    "write_call",
    "write_calls",
]
