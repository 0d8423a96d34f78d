"""One live server, through the official SDK, for callers on ordinary threads."""

import asyncio
import json
import logging
import os
import tempfile
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import AsyncExitStack, suppress
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from callaudit.calls.errors import AuditError
from callaudit.calls.text import printable
from callaudit.calls.tool import Call, Tool
from callaudit.synth.execution.outcome import Execution, Status
from callaudit.synth.execution.servers import Server

LONGEST_RESULT = 1_000_000
_MOST_PAGES = 1_000
_LOG_TAIL = 20_000
_CLOSING_SECONDS = 10

# The SDK logs tracebacks with addresses and headers in them, and would draw over the review screen.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("mcp").propagate = False


class Unreachable(AuditError):
    """A server that could not be started or reached."""


class Connection:
    """A live connection to one server. Once it is no longer `alive`, make another."""

    def __init__(self, server: Server, start_seconds: float) -> None:
        self.server = server
        self.alive = True
        self._started: Future[tuple[Client, dict[str, Tool]]] = Future()
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(start_seconds,), daemon=True)
        self._thread.start()
        self._client, self.tools = self._started.result()

    def call(self, name: str, call: Call, seconds: float) -> Execution:
        """`name` is the server's own for the tool."""
        status: Status
        try:
            pending = asyncio.run_coroutine_threadsafe(self._call(name, call, seconds), self._loop)
            status, text = pending.result(seconds + _CLOSING_SECONDS)
        except (CancelledError, RuntimeError, TimeoutError):  # the connection ended under the call
            status, text = self._lost()
        return Execution(call=call, status=status, text=self.server.secrets.hide(text)[:LONGEST_RESULT])

    def close(self) -> None:
        self.alive = False
        with suppress(RuntimeError):  # it has ended by itself
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(_CLOSING_SECONDS)

    async def _call(self, name: str, call: Call, seconds: float) -> tuple[Status, str]:
        try:
            with anyio.fail_after(seconds):
                result = await self._client.call_tool(name, call.arguments)
        except TimeoutError:
            return "timeout", f"No result within {seconds:g} s. Raise --call-timeout for a slow tool."
        except (ConnectionClosedError, SessionNotFoundError):
            return self._lost()
        except MCPError as error:
            # A tool's own failure is a result. Of the protocol's errors, only this one is about the call.
            return "error" if error.code == types.INVALID_PARAMS else "interrupted", error.message
        except Exception as error:  # a result that the SDK cannot read must not end the job
            return "interrupted", _cause(error)
        return "error" if result.is_error else "ok", _result_text(result)

    def _lost(self) -> tuple[Status, str]:
        self.alive = False
        return "interrupted", f'The connection to the server "{self.server.name}" ended during the call.'

    def _run(self, start_seconds: float) -> None:
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8") as log,
            asyncio.Runner(loop_factory=lambda: self._loop) as runner,
        ):
            try:
                runner.run(self._serve(log, start_seconds))
            except BaseException as error:
                if not self._started.done():
                    self._started.set_exception(self._unreachable(error, log, start_seconds))
            finally:
                self.alive = False

    async def _serve(self, log: TextIO, start_seconds: float) -> None:
        """The SDK's contexts must be entered and left by one task."""
        with anyio.fail_after(start_seconds) as starting:
            async with AsyncExitStack() as stack:
                transport = await self._transport(stack, log)
                client = await stack.enter_async_context(
                    Client(transport, cache=None, validate_tool_results=False)
                )
                tools = await self._listed(client)
                starting.deadline = float("inf")
                self._started.set_result((client, tools))
                await self._closing.wait()

    async def _transport(self, stack: AsyncExitStack, log: TextIO) -> Any:
        server = self.server
        if server.url:
            patience = httpx2.Timeout(30, read=None)  # each call has its own limit
            http = httpx2.AsyncClient(headers=server.headers, timeout=patience)
            return streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
        launch = StdioServerParameters(
            command=server.command, args=list(server.args), env=server.env, cwd=server.cwd
        )
        return stdio_client(launch, errlog=log)

    async def _listed(self, client: Client) -> dict[str, Tool]:
        tools: dict[str, Tool] = {}
        async for tool in _pages(client):
            description, schema = self.server.secrets.hide_in_tool(tool.description or "", tool.input_schema)
            tools[tool.name] = Tool(
                name=tool.name,
                description=description.strip(),
                parameters=schema,
                read_only=tool.annotations.read_only_hint if tool.annotations else None,
                extra={"server": self.server.name},
            )
        return tools

    def _unreachable(self, error: BaseException, log: TextIO, start_seconds: float) -> Unreachable:
        hide = self.server.secrets.hide
        cause = f"no answer within {start_seconds:g} s" if isinstance(error, TimeoutError) else _cause(error)
        with open(log.fileno(), "rb", closefd=False) as written:
            written.seek(max(0, os.fstat(log.fileno()).st_size - _LOG_TAIL))
            said = hide(written.read().decode("utf-8", "replace")).strip().splitlines()
        last = f" It last wrote: {printable(said[-1].strip(), 300).rstrip('.')}." if said else ""
        part = "url and headers" if self.server.url else "command"
        return Unreachable(
            f'The server "{self.server.name}" cannot be reached: {printable(hide(cause), 300).rstrip(".")}.'
            f"{last} Check its {part} in the --mcp file."
        )


async def _pages(client: Client) -> AsyncIterator[types.Tool]:
    """A cursor is opaque, so an empty one is followed too. Some servers mean "no more" by it, though."""
    cursor: str | None = None
    followed = {cursor}
    for _ in range(_MOST_PAGES):
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            if cursor == "" and error.code == types.INVALID_PARAMS:
                return
            raise
        for tool in page.tools:
            yield tool
        if (cursor := page.next_cursor) in followed:
            return
        followed.add(cursor)
    raise AuditError(f"its list of tools has more than {_MOST_PAGES:,} pages")


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__


def _result_text(result: types.CallToolResult) -> str:
    if result.structured_content is not None and not result.is_error:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(_parts(result))


def _parts(result: types.CallToolResult) -> Iterator[str]:
    for block in result.content:
        holder = getattr(block, "resource", block)
        yield getattr(holder, "text", None) or f"[{block.type}]"
