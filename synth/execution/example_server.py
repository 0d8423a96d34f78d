"""A small MCP server to try things on: an invented town library. It keeps nothing once it ends."""

from datetime import date
from typing import Annotated, Any, Literal, NamedTuple

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

Branch = Literal["central", "harbour", "hillside"]
BookId = Annotated[str, Field(description="The catalogue's id, such as B1. find_books gives it.")]


class Book(NamedTuple):
    """A book of the example library."""

    title: str
    author: str
    subject: str
    copies: dict[Branch, int]


BOOKS = {
    "B1": Book("Frankenstein", "Mary Shelley", "horror", {"central": 2, "harbour": 1}),
    "B2": Book("Dracula", "Bram Stoker", "horror", {"hillside": 1}),
    "B3": Book("Pride and Prejudice", "Jane Austen", "romance", {"central": 3, "hillside": 1}),
    "B4": Book("Emma", "Jane Austen", "romance", {"harbour": 2}),
    "B5": Book("Moby-Dick", "Herman Melville", "adventure", {"harbour": 1}),
    "B6": Book("Treasure Island", "Robert Louis Stevenson", "adventure", {"central": 1, "harbour": 2}),
    "B7": Book("On the Origin of Species", "Charles Darwin", "science", {"central": 1}),
}
HOURS = {"central": ("09:00", "20:00"), "harbour": ("10:00", "18:00"), "hillside": ("12:00", "17:00")}
DAILY_FEE, HIGHEST_FEE = 0.25, 10.0
READ_ONLY = ToolAnnotations(read_only_hint=True)

server = MCPServer("library", log_level="ERROR")
reservations: list[tuple[str, Branch]] = []


def _book(book_id: str) -> Book:
    if book_id not in BOOKS:
        raise ToolError(f"There is no book with the id {book_id!r}. Look the id up with find_books.")
    return BOOKS[book_id]


def _on_shelf(book_id: str, branch: Branch) -> int:
    return _book(book_id).copies.get(branch, 0) - reservations.count((book_id, branch))


@server.tool(annotations=READ_ONLY)
def find_books(
    text: Annotated[str, Field(description="Words of a title, an author's name or a subject.")],
) -> dict[str, Any]:
    """Search the library's catalogue of printed books."""
    wanted = text.casefold().split()
    return {
        "books": [
            {"book_id": book_id, "title": book.title, "author": book.author}
            for book_id, book in BOOKS.items()
            if all(word in f"{book.title} {book.author} {book.subject}".casefold() for word in wanted)
        ]
    }


@server.tool(annotations=READ_ONLY)
def check_availability(book_id: BookId, branch: Branch) -> dict[str, Any]:
    """Count the copies of a book that are on the shelf at one branch."""
    return {"title": _book(book_id).title, "branch": branch, "copies": _on_shelf(book_id, branch)}


@server.tool(annotations=READ_ONLY)
def opening_hours(branch: Branch, day: Annotated[str, Field(description="YYYY-MM-DD.")]) -> dict[str, Any]:
    """Tell when a branch is open on a given day."""
    try:
        weekday = date.fromisoformat(day).weekday()
    except ValueError:
        raise ToolError(f"{day!r} is no date. Write it as YYYY-MM-DD.") from None
    if weekday == 6 and branch != "central":
        return {"branch": branch, "day": day, "closed": True}
    return {"branch": branch, "day": day, "opens": HOURS[branch][0], "closes": HOURS[branch][1]}


@server.tool(annotations=READ_ONLY)
def late_fee(
    days_late: Annotated[int, Field(ge=0)],
    books: Annotated[int, Field(ge=1, description="How many books are that late.")] = 1,
) -> dict[str, Any]:
    """Work out the fee for returning books late. It cannot take payments or waive fees."""
    return {"fee": books * min(days_late * DAILY_FEE, HIGHEST_FEE), "currency": "EUR"}


@server.tool(annotations=ToolAnnotations(read_only_hint=False))
def reserve_book(
    book_id: BookId, branch: Branch, card: Annotated[str, Field(description="The library card's number.")]
) -> dict[str, Any]:
    """Set a copy of a book aside for a member to collect."""
    if _on_shelf(book_id, branch) < 1:
        raise ToolError(f"No copy of {_book(book_id).title} is on the shelf at {branch}.")
    reservations.append((book_id, branch))
    return {"reservation": f"R{len(reservations)}", "title": _book(book_id).title, "card": card}


if __name__ == "__main__":
    server.run()
