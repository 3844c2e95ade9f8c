"""The date part of a time, in the spellings that people save.

dateutil's parser guesses where day and month are unclear, and `strptime` takes month names from the locale.
"""

import re
from datetime import date, datetime
from enum import StrEnum


class TimeFormat(StrEnum):
    """For times that do not explain themselves."""

    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"
    ELAPSED = "elapsed"  # seconds from an unknown start
    SPREADSHEET = "spreadsheet"  # days since 1899-12-30


MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
WEEKDAY = r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b"
ORDERS = TimeFormat.DMY, TimeFormat.MDY, TimeFormat.YMD


def possible_dates(text: str) -> dict[TimeFormat, date]:
    """What lower-case text means under each order of day, month and year that it fits.

    A spelling with one meaning, such as 2013-07-01 or 1 July 2013, has that meaning under every order.
    """
    text = re.sub(rf"{WEEKDAY}|(?<=\d)(st|nd|rd|th)\b|\b(at?|of)\b", " ", text).strip(" ,")
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
        text = "-".join(compact.groups())
    parts = re.findall(r"[^\s,./-]+", text)
    if len(parts) != 3:
        return {}
    if len(parts[0]) == 4 and parts[0].isdigit():
        only = TimeFormat.YMD
    elif parts[0].isalpha():
        only = TimeFormat.MDY
    elif parts[1].isalpha():
        only = TimeFormat.DMY
    else:
        return {order: day for order in ORDERS if (day := _date(parts, order))}
    return dict.fromkeys(ORDERS, day) if (day := _date(parts, only)) else {}


def _date(parts: list[str], order: TimeFormat) -> date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if month.isalpha() and len(month) >= 3:
        month = next((str(number) for number, name in enumerate(MONTHS, 1) if name.startswith(month)), "")
    try:
        return datetime.strptime(f"{year} {month} {day}", "%Y %m %d" if len(year) == 4 else "%y %m %d").date()
    except ValueError:
        return None
