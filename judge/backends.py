"""BFCL's simulated backends, loaded straight from the `bfcl-eval` wheel without the rest of that package."""

import __future__

import builtins
import copy
import decimal
import inspect
import json
import sys
import threading
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from callaudit.calls.errors import AuditError, choices
from callaudit.calls.frozen import dump_json, load_json
from callaudit.calls.item import Item
from callaudit.calls.official.bfcl_gold import BACKEND_MODULES
from callaudit.calls.text import printable
from callaudit.calls.tool import Call

MAX_CALLS = 10_000
MAX_DIGITS = 5_000
MAX_POWER_BITS = 100_000
MAX_FILES = 20_000

_MOST_VALUES = 50_000
_DEEPEST = 30

EXECUTION_ERROR = "Error during execution: "

_PACKAGE = "bfcl_eval.eval_checker.multi_turn_eval.func_source_code"
_PADDING = f"{_PACKAGE}.long_context"
_UNEVALUATED_ANNOTATIONS = __future__.annotations.compiler_flag
"""The modules are run for each item, and evaluating their annotations would take most of that time."""
_PRECISION_LOCK = threading.Lock()


def needs_backends(item: Item) -> bool:
    return "involved_classes" in item.extra


def is_padded(item: Item) -> bool:
    """Whether the backends add data of their own, to make the context long."""
    category = item.tags.get("category", "")
    return "long_context" in category or "composite" in category


class BackendSession:
    """One conversation's backends. Their state carries over from call to call."""

    def __init__(self, backends: Mapping[str, Any]) -> None:
        self.backends = backends
        self.owners = {
            method: name
            for name, backend in backends.items()
            for method, member in vars(type(backend)).items()
            if callable(member) and not method.startswith("_")
        }
        """The methods that may be called, each with its backend. Of two with one name, the later wins."""
        self._calls_made = 0

    def call(self, call: Call) -> str:
        """The tool's reply, which for any failure is an error message."""
        return self.reply(call.name, copy.deepcopy(call.arguments))

    def reply(self, method: str, arguments: dict[str, Any]) -> str:
        try:
            with _own_precision():
                return _reply_text(self._result(method, arguments))
        except (ImportError, MemoryError):  # this machine's fault, not the call's
            raise
        except Exception as error:  # the backends check little, so a wrong argument can raise anything
            return f"{EXECUTION_ERROR}{error}"

    def state(self) -> dict[str, Any]:
        """What the official check compares, as JSON values, by backend."""
        return {name: snapshot(public_state(backend)) for name, backend in self.backends.items()}

    def _result(self, method: str, arguments: dict[str, Any]) -> Any:
        if method not in self.owners:
            raise NameError(f"name {method!r} is not defined")
        self._calls_made += 1
        if self._calls_made > MAX_CALLS:
            raise TooCostly(f"more than {MAX_CALLS:,} calls in one conversation")
        backend = self.backends[self.owners[method]]
        function = getattr(backend, method)
        if "_0" in arguments:  # positional arguments, imported without the tool's doc to name them
            names = {f"_{place}": name for place, name in enumerate(inspect.signature(function).parameters)}
            arguments = {names.get(key, key): value for key, value in arguments.items()}
        refuse_costly(backend, method, arguments)
        return function(**arguments)


class Backends:
    """The backends of one wheel, which must come from `callaudit fetch`: its code is run."""

    def __init__(self, wheel: Path) -> None:
        self._wheel = wheel
        self._code: dict[str, CodeType] = {}

    def session(self, item: Item) -> BackendSession:
        return self.sessions(item, 1)[0]

    def sessions(self, item: Item, count: int) -> list[BackendSession]:
        """Sessions that start alike. They share module-level state, as the two sides do upstream.

        The modules are run afresh, so that nothing leaks from one item to the next. Only the large one
        that pads long contexts is shared, among the items that never read it.
        """
        modules = {} if is_padded(item) else {_PADDING: self._unread_padding}
        names = item.extra.get("involved_classes") or ()
        sessions = [
            BackendSession({name: self._started(name, item, modules) for name in names}) for _ in range(count)
        ]
        modules.clear()  # they refer to this, so the padding would fill the memory until cycles are collected
        return sessions

    @cached_property
    def _unread_padding(self) -> ModuleType:
        return self._module(_PADDING, {})

    def _started(self, name: str, item: Item, modules: dict[str, ModuleType]) -> Any:
        if name not in BACKEND_MODULES:
            raise AuditError(
                f"{item.id} needs the backend {printable(str(name), 60)}, which is not simulated. "
                f"These are: {choices(BACKEND_MODULES)}."
            )
        backend = getattr(self._module(f"{_PACKAGE}.{BACKEND_MODULES[name]}", modules), name)()
        if hasattr(backend, "_load_scenario"):
            try:
                start = load_json(
                    dump_json((item.extra.get("initial_config") or {}).get(name, {}))
                )  # a quick copy
                backend._load_scenario(start, long_context=is_padded(item))
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise AuditError(
                    f"{item.id}: {name} cannot start from its initial_config ({error!r})."
                ) from None
        return backend

    def _module(self, name: str, modules: dict[str, ModuleType]) -> ModuleType:
        # Kept out of sys.modules, where two releases, or an installed bfcl-eval, would clash.
        def importing(wanted: str, *details: Any) -> ModuleType:
            return (
                self._module(wanted, modules) if wanted.startswith(_PACKAGE) else __import__(wanted, *details)
            )

        if name not in modules:
            module = modules[name] = ModuleType(name)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": importing}
            exec(self._compiled(name), vars(module))
        return modules[name]

    def _compiled(self, name: str) -> CodeType:
        if name not in self._code:
            member = name.replace(".", "/") + ".py"
            try:
                source = self._sources[member]
            except (OSError, KeyError, zipfile.BadZipFile) as error:
                raise AuditError(
                    f"{self._wheel} cannot be read ({error}). Delete it and run `callaudit fetch bfcl`."
                ) from None
            self._code[name] = compile(source, member, "exec", _UNEVALUATED_ANNOTATIONS, dont_inherit=True)
        return self._code[name]

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        folder = _PACKAGE.replace(".", "/")
        with zipfile.ZipFile(self._wheel) as wheel:
            return {member: wheel.read(member) for member in wheel.namelist() if member.startswith(folder)}


@contextmanager
def _own_precision() -> Iterator[None]:
    """Restore the precision of `decimal` and `mpmath`, which MathAPI sets for the whole process."""
    with _PRECISION_LOCK, decimal.localcontext():
        workdps = getattr(sys.modules.get("mpmath"), "workdps", None)  # loaded only with MathAPI
        with workdps(15) if workdps else nullcontext():
            yield


def _reply_text(result: Any) -> str:
    if isinstance(result, dict):
        try:
            return json.dumps(result)
        except (TypeError, ValueError):
            pass
    return str(result)


class TooCostly(Exception):
    """Raised for arguments with which a backend would run for hours or fill the memory."""


def refuse_costly(backend: Any, method: str, arguments: Mapping[str, Any]) -> None:
    for name in ("precision", "decimal_places"):
        if name in arguments and _size(arguments[name]) > MAX_DIGITS:
            raise TooCostly(f"{name} is above {MAX_DIGITS:,}")
    if method == "power" and _power_bits(arguments.get("base"), arguments.get("exponent")) > MAX_POWER_BITS:
        raise TooCostly("the power is too large")
    if method == "logarithm" and any(
        isinstance(value, str) and len(value) > 40 for value in arguments.values()
    ):
        raise TooCostly("the number is too long")
    if method == "multiply":
        repeated = [value for value in arguments.values() if isinstance(value, str | bytes | list | tuple)]
        if repeated and len(repr(repeated)) * max(map(_size, arguments.values())) > MAX_POWER_BITS:
            raise TooCostly("the product is too long")
    if method in ("find", "du") and _too_many_files(backend.root):
        raise TooCostly(f"the file system holds more than {MAX_FILES:,} files")


def _power_bits(base: Any, exponent: Any) -> int:
    if isinstance(base, int) and isinstance(exponent, int) and exponent > 0:
        return (base.bit_length() - 1) * exponent
    return 0  # floats overflow at once


def _size(value: Any) -> float:
    if isinstance(value, int):
        return abs(value)
    try:
        return abs(float(value))
    except (TypeError, ValueError):
        return 0


def _too_many_files(directory: Any) -> bool:
    """Whether a tree is too large to walk. Copies share subdirectories, so it may even hold itself."""
    pending, seen = [directory], 0
    while pending and seen <= MAX_FILES:
        entries = getattr(pending.pop(), "contents", {})
        seen += len(entries)
        pending += entries.values()
    return seen > MAX_FILES


def public_state(backend: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(backend).items() if not name.startswith("_")}


def snapshot(state: Any) -> Any:
    """A copy in JSON values. A directory is an object and a file its text. What is endless ends in `…`."""
    room = _MOST_VALUES

    def plain(value: Any, depth: int) -> Any:
        nonlocal room
        room -= 1
        if room < 0 or depth > _DEEPEST:
            return "…"
        value = getattr(value, "contents", getattr(value, "content", value))
        if isinstance(value, dict):
            return {str(key): plain(inner, depth + 1) for key, inner in value.items()}
        if isinstance(value, list | tuple | set):
            ordered = sorted(value, key=repr) if isinstance(value, set) else value
            return [plain(inner, depth + 1) for inner in ordered]
        return value if isinstance(value, str | int | float | None) else str(value)

    return plain(state, 0)


def first_difference(given: Any, expected: Any) -> tuple[list[str], Any, Any]:
    """The path to the first place where two snapshots differ, and what each holds there."""
    if isinstance(given, dict) and isinstance(expected, dict):
        for key in expected | given:
            if given.get(key) != expected.get(key):
                path, *values = first_difference(given.get(key), expected.get(key))
                return [key, *path], values[0], values[1]
    return [], given, expected
