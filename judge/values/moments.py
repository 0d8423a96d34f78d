"""Dates, times of day and ranges of them. Nothing is guessed: what a text leaves unsaid is None."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, lru_cache
from typing import Any

from callaudit.judge.values.numbers import in_digits
from callaudit.judge.values.wording import folded

HOUR = 3600
_LONGEST = 80


@dataclass(frozen=True, slots=True)
class Moment:
    """A date, a time of day or both, as far as a text gives them."""

    year: int | None = None
    month: int | None = None
    day: int | None = None
    weekday: int | None = None
    """Monday is 0."""
    days_ahead: int | None = None
    """Tomorrow is 1 and yesterday -1; likewise for the next three."""
    weeks_ahead: int | None = None
    months_ahead: int | None = None
    years_ahead: int | None = None
    seconds: float | None = None
    """Since midnight."""
    period: str | None = None
    """A part of the day, such as "morning", where no hour is given."""
    zone: int | None = None
    """Minutes east of UTC."""
    either_order: bool = False
    """Day and month may be the other way round, as in 03/04/2026."""
    either_half: bool = False
    """The hour may be twelve hours later, as in "3 o'clock"."""

    def date(self) -> date | None:
        return date(self.year, self.month, self.day) if self.year and self.month and self.day else None

    def readings(self) -> Iterator["Moment"]:
        """Each date that it may mean."""
        yield self
        if self.either_order:
            yield replace(self, month=self.day, day=self.month)

    def same_day(self, said: "Moment") -> bool:
        """Whether it may fall on the day that was said, whatever the year. "The 5th" fits any month."""
        days = {(one.month, one.day) for one in said.readings()}
        return any((one.month, one.day) in days or (None, one.day) in days for one in self.readings())


_Fields = dict[str, Any]
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_MONTH = (
    r"(?<![a-z])(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])\.?"
)
_WEEKDAY = r"\b((?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu|thurs?|fri|sat|sun)\b"
_MERIDIEM = r"(?: ?(?P<half>[ap])\.? ?m\b\.?)"
_DAY = r"(?<![\d:])(?P<day>\d\d?)(?:th)?(?![\d:]| ?[ap]\.?m\b| o'clock)"
_YEAR = r"(?:[ ,/-]+(?P<year>\d{4})(?![\d:]))?"
_HOUR = r"(?<![\d:.])(?P<hour>\d\d?)"
_SECOND = r"(?::(?P<second>\d\d(?:\.\d+)?))?(?!\d)"
# A minus starts an offset only after seconds: 09:00-11:00 is a range.
_ZONE = (
    r"(?: ?(?P<zone>z\b|(?:utc|gmt)(?:[-+]\d\d?(?::?\d\d)?)?"
    r"|(?:\+|(?:(?<=:\d\d:\d\d)|(?<=\.\d{3})|(?<=\.\d{6}))-)\d\d:?\d\d(?!:)))?"
)
_DAYS_AHEAD = {
    "day after tomorrow": 2, "day before yesterday": -2, "today": 0, "tomorrow": 1, "yesterday": -1,
    "大后天": 3, "大前天": -3, "后天": 2, "前天": -2,
    "今天": 0, "今日": 0, "明天": 1, "明日": 1, "昨天": -1, "昨日": -1,
}  # fmt: skip
_AHEAD = {
    "this": 0, "current": 0, "next": 1, "last": -1,
    "下下": 2, "上上": -2, "这": 0, "本": 0, "今": 0, "下": 1, "明": 1, "上": -1, "去": -1,
}  # fmt: skip
_WHICH = "(下下|上上|[这本下上])个?"
_SPANS = {"week": "weeks_ahead", "month": "months_ahead", "year": "years_ahead"}
_PERIODS = {
    "morning": "morning", "afternoon": "afternoon", "evening": "evening", "night": "night",
    "凌晨": "small hours", "早上": "morning", "早晨": "morning", "上午": "morning", "中午": "noon",
    "下午": "afternoon", "傍晚": "evening", "晚上": "evening",
}  # fmt: skip
_HOURS = {
    "small hours": range(7),
    "morning": range(12),
    "noon": range(11, 15),
    "afternoon": range(12, 20),
    "evening": range(17, 24),
    "night": range(18, 24),
}
_SHORT_FORMS = {
    "tonight": "today night", "last night": "yesterday night", "this morning": "today morning",
    "this afternoon": "today afternoon", "this evening": "today evening",
    "今晚": "今天晚上", "明晚": "明天晚上", "昨晚": "昨天晚上", "今早": "今天早上", "明早": "明天早上",
}  # fmt: skip
_FILLER = re.compile(r"\b(?:at|on|in|the|of)\b|[\s,.()的]")
_RANGE = re.compile(r" (?:to|until|till|through|and|-) |[-~/至到]")
ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:$|[T ]\d)")
_DATED = re.compile(
    r"\d{4}[-/.年]\d|\d[-/.]\d\d?[-/.]\d{4}|[a-z]{3}\.? \d\d?(?:\w\w)?,? \d{4}|\d [a-z]{3,9},? \d{4}", re.I
)
_LONGEST_DATE = 40
_ONE_DAY = r"\d\d?(?:st|nd|rd|th)?(?![\d:])"
_DAY_LIST = rf"{_ONE_DAY}(?:(?: ?[-,&/~] ?|,? (?:to|and|or|until|till|through) )(?:the )?{_ONE_DAY}){{0,9}}"
_DAYS_AFTER = re.compile(rf" ?(?:the |from |between )?({_DAY_LIST})")
_DAYS_BEFORE = re.compile(rf"(?<![\d:])({_DAY_LIST}) ?(?:day )?(?:of |in )?$")
_MONTH_NAME = re.compile(_MONTH)


def _calendar(hit: re.Match[str]) -> _Fields:
    found = {name: text for name, text in hit.groupdict().items() if text}
    return {name: int(text) if text.isdigit() else MONTHS.index(text[:3]) + 1 for name, text in found.items()}


def _year_last(hit: re.Match[str]) -> _Fields:
    first, second = int(hit[1]), int(hit[3])
    month, day = (second, first) if first > 12 else (first, second)
    return {"year": int(hit[4]), "month": month, "day": day, "either_order": day <= 12 and day != month}


def _clock(hit: re.Match[str]) -> _Fields:
    found = hit.groupdict()
    hour, half = int(found["hour"]), found.get("half")
    minutes = {"半": 30, "1刻": 15, "3刻": 45}.get(found.get("part") or "") or int(found.get("minute") or 0)
    seconds = float(found.get("second") or 0)
    if hour > 24 or minutes > 59 or seconds >= 60 or (half == "a" and hour > 12):
        raise ValueError(hit[0])
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    is_24_hour = found["hour"].startswith("0") or found.get("second") or found.get("zone")
    fields: _Fields = {
        "seconds": hour * HOUR + minutes * 60 + seconds,
        "either_half": not half and not is_24_hour and hour < 12,
    }
    if zone := found.get("zone"):
        offset = re.search(r"([-+])(\d\d?):?(\d\d)?$", zone)
        fields["zone"] = int(offset[1] + "1") * (int(offset[2]) * 60 + int(offset[3] or 0)) if offset else 0
    return fields


def _ahead(span: str) -> Callable[[re.Match[str]], _Fields]:
    return lambda hit: {_SPANS[span]: _AHEAD[hit[1]]}


# In order: what one phrase has taken is hidden from the later ones.
_PHRASES: list[tuple[str, Callable[[re.Match[str]], _Fields]]] = [
    (r"(?<![\d.])(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d)(?:t(?=\d))?", _calendar),
    (r"(?<![\d.:])(\d\d?)([-/.])(\d\d?)\2(\d{4})(?!\d)", _year_last),
    (r"(?<!\d)(?P<year>\d{4}) ?年", _calendar),
    (r"(?<!\d)(?P<month>\d\d?) ?月份?(?: ?(?P<day>\d\d?)(?: ?[日号]|$))?", _calendar),
    (r"^(?P<year>(?:19|20)\d\d)[-/](?P<month>0\d|1[012])$", _calendar),
    (rf"{_HOUR}:(?P<minute>\d\d){_SECOND}{_MERIDIEM}?{_ZONE}", _clock),
    (rf"{_HOUR}(?:\.(?P<minute>\d\d))?(?: o'clock)?{_MERIDIEM}{_ZONE}", _clock),
    (rf"{_HOUR} o'clock", _clock),
    (rf"{_HOUR} ?[点时](?:(?P<part>半|[13]刻)|(?P<minute>\d\d|\d(?=分))分?|[钟整])?(?!\d)", _clock),
    (rf"{_DAY}(?: of |[ /-])?{_MONTH}{_YEAR}", _calendar),
    # "May-24" is left unread: spreadsheets write a month and year so.
    (rf"{_MONTH}(?!-\d\d$)(?: the |[ /-])?{_DAY}{_YEAR}", _calendar),
    (rf"{_MONTH}{_YEAR}", _calendar),
    (r"(?<!\d)(?P<day>\d\d?)(?:th\b|[日号])", _calendar),
    (r"\b(?:12 )?(?:noon|midday)\b", lambda hit: {"seconds": 12.0 * HOUR}),
    ("|".join(_DAYS_AHEAD), lambda hit: {"days_ahead": _DAYS_AHEAD[hit[0]]}),
    (rf"(?<![a-z])(?:{'|'.join(_PERIODS)})(?![a-z])", lambda hit: {"period": _PERIODS[hit[0]]}),
    (rf"\b(this|next|last) (?:week\b|(?={_WEEKDAY}))", _ahead("week")),
    (rf"{_WHICH}(?:周|星期|礼拜| (?={_WEEKDAY}))", _ahead("week")),
    (r"\b(this|current|next|last) month\b", _ahead("month")),
    (rf"{_WHICH}月", _ahead("month")),
    (r"\b(this|current|next|last) year\b", _ahead("year")),
    (r"([今明去])年", _ahead("year")),
    (_WEEKDAY, lambda hit: {"weekday": _WEEKDAYS.index(hit[1][:3])}),
]


@lru_cache(maxsize=64)
def read_moment(text: str) -> Moment | None:
    """The date or time that the whole text spells, if it does."""
    return _whole(_prepared(text)) if len(text) <= _LONGEST else None


@lru_cache(maxsize=1024)
def day_of(text: str) -> Moment | None:
    """The full date that a value spells, if it does."""
    if iso := ISO_DATE.match(text):
        try:
            day = date(*map(int, iso.groups()))
        except ValueError:
            return None
        return Moment(day.year, day.month, day.day)
    moment = read_moment(text) if len(text) <= _LONGEST_DATE and _DATED.search(text) else None
    return moment if moment and moment.date() else None


def days_in(text: str) -> set[tuple[int, int]]:
    """Each month and day that folded text lists beside a month's name: two in "March 3 to 5"."""
    found = set()
    for name in _MONTH_NAME.finditer(text):
        month = MONTHS.index(name["month"][:3]) + 1
        before = _DAYS_BEFORE.search(text, max(name.start() - _LONGEST, 0), name.start())
        for listed in filter(None, (before, _DAYS_AFTER.match(text, name.end()))):
            found |= {(month, int(day)) for day in re.findall(r"\d+", listed[1])}
    return found


def read_range(text: str) -> tuple[Moment, Moment] | None:
    """The two ends of "9am to 11am" or 5月1日至5月3日."""
    if len(text) > 2 * _LONGEST:
        return None
    prepared = re.sub("^(?:from |between |从)", "", _prepared(text))
    for separator in _RANGE.finditer(prepared):
        before, end = prepared[: separator.start()].strip(), _whole(prepared[separator.end() :])
        if end and end.seconds is not None and re.fullmatch(r"\d\d?", before):
            before += " o'clock"
        if end and (start := _whole(before)):
            return _same_half(start, end), _same_half(end, start)
    return None


def moments_in(text: str) -> list[Moment]:
    """Every date and time in running text, in order. Phrases that stand together make one moment."""
    prepared = _prepared(text)
    groups: list[_Fields] = []
    reached = 0
    for start, end, fields in _phrases(prepared):
        if not groups or groups[-1].keys() & fields.keys() or _FILLER.sub("", prepared[reached:start]):
            groups.append({})
        groups[-1] |= fields
        reached = end
    return [moment for fields in groups if (moment := _moment(fields))]


def _same_half(moment: Moment, other: Moment) -> Moment:
    """In "3 to 5pm" and 下午3点到5点 one end says for both that it is after noon."""
    if not moment.either_half or other.either_half or moment.seconds is None or other.seconds is None:
        return moment
    later = moment.seconds + 12 * HOUR
    if abs(later - other.seconds) < 4 * HOUR:
        return replace(moment, seconds=later, either_half=False)
    return moment


def _prepared(text: str) -> str:
    text = re.sub("|".join(_SHORT_FORMS), lambda hit: _SHORT_FORMS[hit[0]], folded(text))
    # Before numerals are read, or 周三三点 would hold a 33.
    text = re.sub(
        "(?:周|星期|礼拜)([一二三四五六日天])",
        lambda hit: f" {_WEEKDAYS[min('一二三四五六日天'.index(hit[1]), 6)]} ",
        text,
    )
    return in_digits(text)


@cache
def _compiled_phrases() -> list[tuple[re.Pattern[str], Callable[[re.Match[str]], _Fields]]]:
    return [(re.compile(pattern), read) for pattern, read in _PHRASES]


def _phrases(text: str) -> list[tuple[int, int, _Fields]]:
    found = []
    for pattern, read in _compiled_phrases():
        for hit in list(pattern.finditer(text)):
            try:
                found.append((hit.start(), hit.end(), read(hit)))
            except ValueError:
                continue
            text = text[: hit.start()] + "\0" * len(hit[0]) + text[hit.end() :]
    return sorted(found, key=lambda phrase: phrase[0])


def _whole(text: str) -> Moment | None:
    fields: _Fields = {}
    reached = 0
    for start, end, more in _phrases(text):
        if fields.keys() & more.keys() or _FILLER.sub("", text[reached:start]):
            return None
        fields |= more
        reached = end
    return _moment(fields) if fields and not _FILLER.sub("", text[reached:]) else None


def _moment(fields: _Fields) -> Moment | None:
    moment = Moment(**fields)
    try:
        date(fields.get("year", 2000), fields.get("month", 1), fields.get("day", 1))
    except ValueError:
        return None
    if moment.seconds is None or moment.period is None:
        return moment
    hour = int(moment.seconds // HOUR)
    hours = _HOURS[moment.period]
    later = hour not in hours
    if later and hour + 12 not in hours:
        return None  # such as "one at night", where the day cannot be told
    return replace(moment, seconds=moment.seconds + 12 * HOUR * later, period=None, either_half=False)
