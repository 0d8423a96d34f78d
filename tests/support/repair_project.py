"""A small benchmark with faults of known causes, and runs whose answers to it are known."""

from command_line import write_lines

from callaudit import open_project

BOOK = {
    "name": "book",
    "description": "Book a hotel.",
    "parameters": {
        "type": "object",
        "required": ["city"],
        "properties": {
            "city": {"type": "string"},
            "rooms": {"type": "integer"},
            "pets": {"type": "string", "enum": ["yes", "no", "any"], "default": "any"},
            "view": {"type": "string"},
            "stars": {"type": "integer", "description": "The lowest rating"},
        },
    },
}
NO_PETS = {"$any_of": [False], "$optional": True}


def book(**arguments):
    return [{"name": "book", "arguments": arguments}]


def item(name, query, gold):
    return {"id": name, "query": query, "tools": [BOOK], "gold": gold}


def with_pets(name, city):
    """The gold accepts a value that nobody asked for, and not the default."""
    return item(name, f"A hotel in {city}, please.", book(city=city, pets=NO_PETS))


ITEMS = [
    with_pets("pets0", "Oslo"),
    with_pets("pets1", "Rome"),
    item("both", "3 rooms in Lima, please.", book(city="Lima", rooms="3", pets=NO_PETS)),
    item("rooms", "2 rooms in Bern, please.", book(city="Bern", rooms="2")),
    item("stars", "A hotel in Pune with 4.5 stars.", book(city="Pune", stars=4.5)),
    item("view", "A hotel in Graz with a view of the Mur river.", book(city="Graz", view="river")),
    item("sound", "A hotel in Nice, please.", book(city="Nice")),
    item("typo0", "A hotel in Riga, please.", book(cty="Riga")),
    item("typo1", "A hotel in Baku, please.", book(cty="Baku")),
]
RIGHT = {
    "pets0": book(city="Oslo", pets="any"),
    "pets1": book(city="Rome", pets="any"),
    "both": book(city="Lima", rooms=3, pets="any"),
    "rooms": book(city="Bern", rooms=2),
    "stars": book(city="Pune", stars=4.5),
    "view": book(city="Graz", view="Mur river"),
    "sound": book(city="Nice"),
    "typo0": book(city="Riga"),
    "typo1": book(city="Baku"),
}
AS_THE_GOLD = RIGHT | {
    "pets0": book(city="Oslo", pets=False),
    "rooms": book(city="Bern", rooms="2"),
    "view": book(city="Graz", view="river"),
}


def fill(cli, folder, items=ITEMS, **runs):
    source = write_lines(folder / "data" / "hotels.jsonl", items)
    cli("import", source)
    for name, answers in runs.items():
        lines = [{"item": key, "calls": calls} for key, calls in answers.items()]
        cli("import-run", write_lines(folder / f"{name}.jsonl", lines), "--run", name)
    return source


def causes(cli):
    return cli.lines("repair", "--list")


def cause_at(cli, argument):
    return next(cause for cause in causes(cli) if cause["title"].startswith(f"book.{argument}:"))


def items_of(cause):
    return [turn["item"] for turn in cause["turns"]]


def audited(cli):
    """The arguments of each item's audited gold."""
    with open_project(cli.db) as audit:
        return {turn["item"]: turn["audited"]["calls"][0]["arguments"] for turn in audit.turns()}


def decide(cli, flag, *arguments, who="mei"):
    ids = [cause if "-" in cause else cause_at(cli, cause)["cause"] for cause in arguments]
    cli("repair", "--as", who, *(part for cause in ids for part in (flag, cause)))
    return ids


def exported(cli, folder):
    cli("export", "--out", folder, "--force")
    return (folder / "hotels.jsonl").read_bytes()


PAINT = {
    "name": "paint",
    "description": "Paint a wall.",
    "parameters": {
        "type": "object",
        "required": ["colour"],
        "properties": {"colour": {"type": "string", "enum": ["red", "blue"]}},
    },
}
TWO_COLOURS = {
    "id": "walls",
    "query": "Paint one wall ochre and one magenta.",
    "tools": [PAINT],
    "gold": [{"name": "paint", "arguments": {"colour": colour}} for colour in ("ochre", "magenta")],
}
