"""Dates and times as people write them, in English, Spanish and Portuguese. Each reader gives ISO 8601 or None."""

import re
from datetime import date, time

_NAMES = (
    "january enero janeiro",
    "february febrero fevereiro",
    "march marzo março marco",
    "april abril",
    "may mayo maio",
    "june junio junho",
    "july julio julho",
    "august agosto",
    "september septiembre setiembre setembro sept",
    "october octubre outubro",
    "november noviembre novembro",
    "december diciembre dezembro",
)
_MONTHS = {
    spelling: number
    for number, names in enumerate(_NAMES, 1)
    for name in names.split()
    for spelling in (name, name[:3])
}
_FILLERS = frozenset({"de", "del", "of", "the"})
_TIME = (
    r"([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2})([.,][0-9]{1,9})?)?|(?= ?[ap]))"
    r"(?: ?([ap])\.? ?m\.?)?(?: ?(z|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?))?"
)


def read_date(text: str) -> str | None:
    moment = read_datetime(text)
    if moment:
        # Any other time of day would be lost.
        return moment[:10] if re.fullmatch(r"00:00:00(?:\.0+)?(?:Z|[+-].*)?", moment[11:]) else None
    return _day(text.lower())


def read_datetime(text: str) -> str | None:
    """A day with no time has no reading: `until 17 August` does not mean its first second."""
    match = re.fullmatch(rf"(.*?[0-9])(t|,? (?:at |a las? |às? )?)({_TIME})", text.lower())
    if match and (day := _day(match[1])) and (clock := read_time(match[3], is_iso=match[2] == "t")):
        return f"{day}T{clock}"
    return None


def read_time(text: str, *, is_iso: bool = False) -> str | None:
    match = re.fullmatch(_TIME, text.lower())
    if not match or not (match[2] or match[5]):
        return None
    if (match[6] or "").startswith("-") and not (match[3] or is_iso):
        return None  # `9:00-11:00` is more likely a span than a zone
    hour, minute, second = int(match[1]), int(match[2] or 0), int(match[3] or 0)
    if match[5]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if match[5] == "p" else 0)
    zone = (match[6] or "").replace(":", "")
    if zone:
        zone = "Z" if zone.isalpha() else f"{zone[:3]}:{zone[3:] or '00'}"
    spelled = f"{hour:02}:{minute:02}:{second:02}{(match[4] or '').replace(',', '.')}{zone}"
    try:
        time.fromisoformat(spelled)
    except ValueError:
        return None
    return spelled


def _day(text: str) -> str | None:
    if match := re.fullmatch(r"([0-9]{4})([-/.])([0-9]{1,2})\2([0-9]{1,2})", text):
        return _real(int(match[1]), int(match[3]), int(match[4]))
    if re.fullmatch(r"(?:19|20)[0-9]{6}", text):
        return _real(int(text[:4]), int(text[4:6]), int(text[6:]))
    if match := re.fullmatch(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4})", text):
        one, other, year = int(match[1]), int(match[3]), int(match[4])
        readings = {_real(year, one, other), _real(year, other, one)} - {None}
        return readings.pop() if len(readings) == 1 else None
    text = re.sub(r"(?<=[0-9])(?:st|nd|rd|th|ro|º|°)", "", text)
    words = [word for word in re.split(r"[ ,./-]+", text) if word and word not in _FILLERS]
    months = [_MONTHS[word] for word in words if word in _MONTHS]
    years = [int(word) for word in words if re.fullmatch(r"[0-9]{4}", word)]
    days = [int(word) for word in words if re.fullmatch(r"[0-9]{1,2}", word)]
    if len(words) == 3 and len(months) == len(years) == len(days) == 1:
        return _real(years[0], months[0], days[0])
    return None


def _real(year: int, month: int, day: int) -> str | None:
    try:
        return date(year, month, day).isoformat()
    except ValueError:
        return None
