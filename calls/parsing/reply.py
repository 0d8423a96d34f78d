"""What has been read of one reply so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from callaudit.calls.parsing.names import Offered
from callaudit.calls.parsing.objects import NO_TOOL
from callaudit.calls.parsing.scanning import CallSyntaxError
from callaudit.calls.parsing.source_values import source_value
from callaudit.calls.prediction import Shape
from callaudit.calls.text import printable
from callaudit.calls.tool import Call


class Incomplete(CallSyntaxError):
    """The reply ends inside its reasoning, so it neither calls nor declines."""


@dataclass
class Reply:
    syntax: str
    offered: Offered
    calls: list[Call] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    shape: Shape = "other"
    doubt: str | None = None
    """Why some of the text looks like an attempt to call, though it was not read as one."""

    def add(self, calls: Sequence[Call], shape: Shape) -> None:
        if self.shape == "other":
            self.shape = shape
        for call in calls:
            tool = self.offered.written_as(call.name)
            if tool is None and shape != "native" and NO_TOOL.fullmatch(call.name):
                self.prose += map(str, call.arguments.values())
                continue
            if tool and tool.name != call.name:
                call = call.replace(name=tool.name)
            if tool and self.syntax != "python" and shape != "call_syntax":
                schemas = tool.properties
                values = {
                    name: source_value(value, schemas[name], self.syntax) if name in schemas else value
                    for name, value in call.arguments.items()
                }
                call = call.replace(arguments=values)
            self.calls.append(call)

    def offers(self, name: str) -> bool:
        return self.offered.written_as(name) is not None

    def may_offer(self, name: str) -> bool:
        """Whether the tool is on offer, or nothing is known of the tools."""
        return not self.offered.tools or self.offers(name)

    def suspect(self, name: str) -> None:
        self.doubt = self.doubt or f"the text looks like an attempt to call {printable(name, 60)}"
