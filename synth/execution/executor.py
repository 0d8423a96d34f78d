"""Deciding which calls may run, and running each at most once."""

import math
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.frozen import digest
from callaudit.calls.gold import Gold
from callaudit.calls.meaning import meaning
from callaudit.calls.tool import Call, Tool
from callaudit.llm.cache import Cache, Claims
from callaudit.synth.execution.outcome import Execution
from callaudit.synth.execution.servers import Server

if TYPE_CHECKING:
    from callaudit.synth.execution.connection import Connection

START_SECONDS = 30.0
"""The least time that a server gets to start, however short the limit on calls is."""
RETRY_SECONDS = 10.0
"""How long a server that would not start is left alone."""
_CUT_SHORT = "An earlier job ended while this call ran. It may have acted, so it is not run again."


@dataclass(frozen=True)
class Permission:
    """The tools that the user allows to run."""

    names: frozenset[str] = frozenset()
    """Each a tool's name, or `server.tool`."""
    read_only: bool = False
    """Also the tools that their live server marks as read-only."""


class _Offer(NamedTuple):
    """A tool, and the server that offers it."""

    link: "_Link"
    tool: Tool

    @property
    def names(self) -> tuple[str, str]:
        return self.tool.name, f"{self.link.server.name}.{self.tool.name}"


class _Link:
    """A server that is started when it is first needed, and again after it has died."""

    def __init__(self, server: Server, start_seconds: float) -> None:
        self.server = server
        self.fault = ""
        self._start_seconds = start_seconds
        self._connection: Connection | None = None
        self._retry_at = 0.0
        self._lock = threading.Lock()

    def connection(self) -> "Connection | None":
        from callaudit.synth.execution.connection import Connection, Unreachable

        with self._lock:
            if self._connection is not None and not self._connection.alive:
                self._connection.close()
                self._connection = None
            if self._connection is None and time.monotonic() >= self._retry_at:
                try:
                    self._connection, self.fault = Connection(self.server, self._start_seconds), ""
                except Unreachable as error:
                    self.fault = str(error)
                    self._retry_at = max(self._retry_at, time.monotonic() + RETRY_SECONDS)
            return self._connection

    def close(self) -> None:
        """Does not wait for a server that is starting: that one ends when its input does."""
        self._retry_at, self.fault = math.inf, "The servers have been closed."
        if (connection := self._connection) is not None:
            connection.close()


class Executor:
    """Runs allowed calls on the servers. It is thread-safe, and a server's error is an `Execution`."""

    def __init__(
        self,
        servers: Sequence[Server],
        permission: Permission | None = None,
        timeout: float = 30.0,
        cache: Cache | None = None,
    ) -> None:
        if not 0 < timeout < math.inf:
            raise AuditError(f"--call-timeout is {timeout:g}. Give a number of seconds above 0.")
        self.permission = permission or Permission()
        self.servers = [server.name for server in servers]
        self.identity = digest(*(server.identity for server in servers))
        self._links = [_Link(server, max(timeout, START_SECONDS)) for server in servers]
        self._timeout = timeout
        self._cache = cache
        self._claims = Claims(cache)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for link in self._links:
            link.close()
        self._claims.release_all()

    def tools(self) -> list[Tool]:
        """Those of the servers that answer. A name that two servers share becomes `server.tool`."""
        offers = self._offers()
        uses = Counter(offer.tool.name for offer in offers)
        return [offer.tool.replace(name=offer.names[uses[offer.tool.name] > 1]) for offer in offers]

    def faults(self) -> list[str]:
        """Why servers did not answer when they were last needed."""
        return [link.fault for link in self._links if link.fault]

    def check_permission(self) -> None:
        """Refuse a mistyped name before any money is spent."""
        known = {name for offer in self._offers() for name in offer.names}
        if (unknown := self.permission.names - known) and not self.faults():
            offered = choices((tool.name for tool in self.tools()), 30)
            raise AuditError(f"--allow {min(unknown)} names no tool of the servers. Use one of: {offered}.")

    def run(self, calls: Sequence[Call], scope: str | None = None) -> list[Execution]:
        """In order, up to the first that fails. If one may not run, none does, and its refusal is returned.

        Within a `scope`, such as a turn, a call's first result is kept and given again, even to a later job.
        """
        offers = self._offers() if calls else []
        cleared = []
        for call in calls:
            offer = self._cleared(call, offers)
            if isinstance(offer, Execution):
                return [offer]
            cleared.append((call, offer))
        done: list[Execution] = []
        writes: list[str] = []
        for call, offer in cleared:
            what = meaning(Gold.of([call.replace(name=offer.names[1])]))
            # A read depends on the writes before it. A write is repeated only where the list repeats it.
            after = writes if offer.tool.read_only else [what] * writes.count(what)
            key = scope and "call:" + digest(offer.link.server.identity, scope, what, *after)
            done.append(self._once(key, offer, call))
            if not done[-1].ok:
                break
            if not offer.tool.read_only:
                writes.append(what)
        return done

    def _offers(self) -> list[_Offer]:
        live = ((link, link.connection()) for link in self._links)
        return [_Offer(link, tool) for link, found in live if found for tool in found.tools.values()]

    def _cleared(self, call: Call, offers: Sequence[_Offer]) -> _Offer | Execution:
        matching = [offer for offer in offers if call.name in offer.names]
        if not matching and (faults := self.faults()):
            return Execution(call=call, status="unreachable", text=" ".join(faults))
        if len(matching) != 1:
            why = "Several servers have a tool" if matching else "No server has a tool"
            return Execution(call=call, status="unknown_tool", text=f"{why} named {call.name}.")
        offer, allowed = matching[0], self.permission
        if allowed.names.intersection(offer.names) or (allowed.read_only and offer.tool.read_only is True):
            return offer
        text = f"{call.name} is not allowed to run. To allow it, pass --allow {call.name}."
        return Execution(call=call, status="forbidden", text=text)

    def _once(self, key: str | None, offer: _Offer, call: Call) -> Execution:
        if not key or self._cache is None:
            return self._send(offer, call)
        while not self._claims.take(key):
            time.sleep(0.05)
        try:
            stored = self._cache.get(key)
            if stored and (earlier := Execution.from_json(stored)).status != "unreachable":
                return earlier.replace(call=call)
            acts = not offer.tool.read_only
            if acts:  # written ahead, so that a kill cannot lead to a second go
                self._cache.put(key, Execution(call=call, status="interrupted", text=_CUT_SHORT).to_json())
            execution = self._send(offer, call)
            if acts or execution.answered:
                self._cache.put(key, execution.to_json())
            return execution
        finally:
            self._claims.release(key)

    def _send(self, offer: _Offer, call: Call) -> Execution:
        connection = offer.link.connection()
        if connection is None:
            return Execution(call=call, status="unreachable", text=offer.link.fault)
        if connection.tools.get(offer.tool.name) != offer.tool:
            text = f"The server restarted and has changed {call.name}, so it was not run."
            return Execution(call=call, status="unreachable", text=text)
        return connection.call(offer.tool.name, call, self._timeout)
