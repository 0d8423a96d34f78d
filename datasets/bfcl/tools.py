"""BFCL's tools: those written into a question, and those of the simulated backends."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import msgspec

from callaudit.calls.frozen import dump_json, load_json
from callaudit.calls.official.bfcl_gold import BACKEND_MODULES
from callaudit.calls.tool import Tool
from callaudit.datasets.base import ReadContext
from callaudit.datasets.bfcl.layout import file_parts
from callaudit.datasets.bfcl.records import MalformedRecord
from callaudit.datasets.files.records import read_objects

_READ_ONLY = {
    "GorillaFileSystem": """
        cat diff du find grep ls pwd sort tail wc
    """,
    "MessageAPI": """
        get_message_stats get_user_id list_users message_get_login_status search_messages view_messages_sent
    """,
    "TicketAPI": """
        get_ticket get_user_tickets ticket_get_login_status
    """,
    "TradingBot": """
        filter_stocks_by_price get_account_info get_available_stocks get_current_time get_order_details
        get_order_history get_stock_info get_symbol_by_name get_transaction_history get_watchlist
        notify_price_change trading_get_login_status
    """,
    "TravelAPI": """
        compute_exchange_rate get_all_credit_cards get_booking_history get_budget_fiscal_year
        get_credit_card_balance get_nearest_airport_by_city list_all_airports retrieve_invoice
        travel_get_login_status verify_traveler_information
    """,
    "TwitterAPI": """
        get_tweet get_tweet_comments get_user_stats get_user_tweets list_all_following
        posting_get_login_status search_tweets
    """,
    "VehicleControlAPI": """
        check_tire_pressure displayCarStatus display_log estimate_distance
        estimate_drive_feasibility_by_mileage find_nearest_tire_shop gallon_to_liter
        get_outside_temperature_from_weather_com get_zipcode_based_on_city liter_to_gallon
    """,
}

_MOST_REMEMBERED = 5000


def is_read_only(backend: str, method: str) -> bool:
    """Whether a backend's method changes nothing that a later call or the official state check can see.

    The tool docs do not say; the list comes from the backends' source in both pinned releases. Look-ups that
    draw a random number or fill a cache, such as `get_flight_cost`, do change something.
    """
    return backend == "MathAPI" or method in _READ_ONLY.get(backend, "").split()


class BfclToolReader:
    """A reader of BFCL's tools. It gives one object for equal tools, so that each is hashed once."""

    def __init__(self, context: ReadContext) -> None:
        self.context = context
        self._seen: dict[bytes | str, Tool] = {}
        self._docs: dict[Path, tuple[Tool, ...]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process keeps a reader of its own, which stops at any bad record."""
        return _reader_in_worker, ()

    def offered(self, described: Any) -> tuple[Tool, ...]:
        if isinstance(described, dict):
            described = [described]
        if not isinstance(described or [], list):
            raise MalformedRecord('"function" must be a list of tools')
        return tuple(map(self._tool, described or ()))

    def of_backend(self, backend: str, docs: Sequence[Path]) -> tuple[Tool, ...] | None:
        """A backend's tools, or None if it has no doc. A user's own backend has a doc named after it."""
        path = _doc_of(backend, tuple(docs))
        if path is None:
            return None
        if path not in self._docs:
            self._docs[path] = tuple(
                tool.replace(read_only=True) if is_read_only(backend, tool.name) else tool
                for tool in self._read_doc(path)
            )
        return self._docs[path]

    def _read_doc(self, path: Path) -> tuple[Tool, ...]:
        tools = []
        for record in read_objects(path, self.context):
            try:
                tools.append(self._tool(record.value))
            except MalformedRecord as error:
                self.context.bad_record(f"{record.where}: {error}.")
        return tuple(tools)

    def _tool(self, described: Any) -> Tool:
        key = bytes(described) if isinstance(described, msgspec.Raw) else dump_json(described)
        if key not in self._seen:
            if len(self._seen) >= _MOST_REMEMBERED:
                self._seen.clear()
            self._seen[key] = _tool(load_json(key))
        return self._seen[key]


@cache
def _reader_in_worker() -> BfclToolReader:
    return BfclToolReader(ReadContext())


def _tool(described: Any) -> Tool:
    if isinstance(described, dict) and "name" not in described:
        described = described.get("function")  # as the chat APIs wrap it
    if not isinstance(described, dict) or not isinstance(described.get("name"), str):
        raise MalformedRecord('each tool must be an object with a "name"')
    extra = dict(described)
    name = extra.pop("name")
    description = extra.pop("description", "")
    parameters = extra.pop("parameters", {})
    if not isinstance(description or "", str) or not isinstance(parameters or {}, dict):
        raise MalformedRecord('a tool\'s "description" must be text, and its "parameters" an object')
    return Tool(name=name, description=description or "", parameters=parameters or {}, extra=extra)


@lru_cache(maxsize=256)
def _doc_of(backend: str, docs: tuple[Path, ...]) -> Path | None:
    wanted = _letters(BACKEND_MODULES.get(backend, backend))
    return next((doc for doc in docs if _letters(file_parts(doc)[1]) == wanted), None)


def _letters(name: str) -> str:
    return name.replace("_", "").lower()
