import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from callaudit.tui.reader import Needle, Passage, Reader
from callaudit.tui.settings import split_command
from callaudit.tui.text import safe, wrap

mixed = st.text("ab 北京é\x1b\u202e\n\t", max_size=120)


def text(line):
    return "".join(span.text for span in line)


def page(reader, width=40, height=6):
    return "\n".join(map(text, reader.lines(width, height)))


@given(mixed, st.integers(2, 30))
def test_wrapping_keeps_every_character_within_the_width(raw, width):
    rows = [text(row) for row in wrap([safe(raw)], width)]
    assert all(cell_len(row) <= width and row.isprintable() for row in rows)
    assert "".join(rows).replace(" ", "") == safe(raw).text.replace(" ", "")


def test_a_folded_passage_shows_the_marked_value_in_its_place():
    reader = Reader([Passage("x " * 500_000 + "Lisbon" + " y" * 500_000, fold_at=30)])
    assert "Lisbon" not in page(reader)
    reader.mark([Needle("lisbon", "found")])
    assert [span.text for line in reader.lines(40, 12) for span in line if span.style == "found"] == [
        "Lisbon"
    ]


def test_search_unfolds_and_steps_through_hits():
    reader = Reader([Passage("甲" * 9_000 + "北京一" + "乙" * 9_000 + "北京二", fold_at=30)])
    page(reader)
    reader.search("北京")
    assert (reader.search_status(), "北京一" in page(reader).replace("\n", "")) == ("match 1 of 2", True)
    reader.step(1)
    assert "北京二" in page(reader).replace("\n", "")


def test_scrolling_reaches_both_ends_and_stops():
    reader = Reader([Passage(f"line {number}") for number in range(20)], at_end=True)
    assert page(reader).splitlines()[0] == "line 14"
    reader.scroll(-100)
    assert (page(reader).splitlines()[0], reader.more_above, reader.more_below) == ("line 0", False, True)
    reader.scroll(100)
    assert (page(reader).splitlines()[-1], reader.more_above, reader.more_below) == ("line 19", True, False)


@pytest.mark.parametrize(
    ("value", "said", "found"),
    [
        ("2", "for 2 nights", True),
        ("2", "at 2pm", True),
        ("2", "in 2026 for 12 or 2.5 or 1.2", False),
        ("on", "London", False),
        ("北京", "我去北京玩", True),
        ("oslo", "去Oslo玩", True),
        ("a.b(", "İİ a.b(", True),
    ],
)
def test_a_value_occurs_only_as_a_whole(value, said, found):
    assert (Passage(said).find(Needle(value, "found")) is not None) == found


@pytest.mark.parametrize(
    ("line", "windows", "words"),
    [
        (r'"C:\Program Files\Ed\ed.exe" --wait', True, [r"C:\Program Files\Ed\ed.exe", "--wait"]),
        (r"C:\Users\O'Neil\#1\play.exe /q", True, [r"C:\Users\O'Neil\#1\play.exe", "/q"]),
        (r'\\host\ed.exe --dir="D:\my notes"', True, [r"\\host\ed.exe", r"--dir=D:\my notes"]),
        (r"/opt/my\ ed -c 'set ft=json'", False, ["/opt/my ed", "-c", "set ft=json"]),
    ],
)
def test_a_programs_path_keeps_its_spaces_and_backslashes(line, windows, words):
    assert split_command(line, windows) == words


def test_a_bare_path_with_spaces_is_one_program(tmp_path):
    (program := tmp_path / "my editor").touch(0o755)
    assert split_command(str(program)) == [str(program)]
