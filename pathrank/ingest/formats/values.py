"""Strict conversions of a column's cells: a value is understood, missing, or refused with its line."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pathrank.arrays import Bools, Floats
from pathrank.ingest.formats.tables import NO_ID, Cells
from pathrank.limits import MOST_ID_CHARACTERS

NO_VALUE = ["", "null", "\\n", "#n/a", "n/a", "nan", "none", "<na>", "na", "nat", "-"]
TRUE = ["1", "1.0", "1,0", "-1", "t", "true", "y", "yes", "on", "x", "wahr", "vrai", "verdadero", "ja"]
FALSE = ["0", "0.0", "0,0", "f", "false", "n", "no", "off", "falsch", "faux", "falso", "nein"]
NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?"
WRITTEN_DEGREES = (
    r"^(?P<before>[nsew+-]?)\s*(?P<whole>\d+(?:\.\d+)?)(?:(?:\s*[°º˚d:]\s*|\s+)"
    r"(?:(?P<minutes>\d\d?(?:\.\d+)?)(?:(?:\s*['\x{2032}\x{2019}m:]\s*|\s+)"
    r"(?:(?P<seconds>\d\d?(?:\.\d+)?)\s*(?:[\x22\x{2033}\x{201d}]|'')?)?)?)?)?\s*(?P<after>[nsew]?)$"
)
ROUNDED_BY_SPREADSHEET = r"\d([.,]\d{1,7})?[Ee]\+\d\d"
INVISIBLE_MARKS = re.compile("[\u034f\ufe00-\ufe0f\u3164]")  # those that Unicode does not class as formatting


def mask(condition: pa.Array) -> Bools:
    """An Arrow condition as NumPy booleans, false where it is null."""
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> Bools:
    return mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def is_number_type(values: pa.Array) -> bool:
    kind = values.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def as_text(cells: Cells) -> pa.Array:
    try:
        return pc.utf8_trim_whitespace(cells.values.cast(pa.string()))
    except pa.ArrowException as error:
        raise cells.error(0, f"of the type {cells.values.type}, which does not suit this column.") from error


def words(cells: Cells) -> pa.Array:
    """The cells in lower case, null where a value is missing."""
    return _null_where_in(pc.utf8_lower(as_text(cells)), NO_VALUE)


def plain_id(text: str) -> str:
    """One spelling for ids that look the same: accents composed, one kind of space, and nothing invisible."""
    visible = ""
    for letter in text:
        kind = unicodedata.category(letter)
        is_in_emoji = (
            letter in "\u200d\ufe0f" and visible and unicodedata.category(visible[-1]) in ("So", "Sk", "Mn")
        )
        if is_in_emoji or not (kind == "Cf" or INVISIBLE_MARKS.match(letter)):
            visible += " " if kind[0] == "Z" else letter
    return unicodedata.normalize("NFC", visible).strip()


def ids(cells: Cells) -> pa.Array:
    """Ids as plain text; null where there is none."""
    if pa.types.is_floating(cells.values.type):  # pandas stores whole numbers so once one is missing
        number = coordinates(cells)
        cells.refuse(
            np.abs(number) > 2**53, "a floating-point number too long to be exact. Store ids as text."
        )
        if np.array_equal(number, number.round(), equal_nan=True):
            return pa.array(number, from_pandas=True).cast(pa.int64()).cast(pa.string())
    text = _null_where_in(as_text(cells), NO_ID)
    distinct = text.unique().drop_null()
    if matches(distinct, r"\d+[.,]0").all():  # and writes them so
        text = pc.utf8_slice_codeunits(text, 0, -2)
    elif not mask(pc.string_is_ascii(distinct)).all():
        plain = pa.array([plain_id(one) or None for one in distinct.to_pylist()], pa.string())
        text, distinct = plain.take(pc.index_in(text, distinct)), plain
    for is_bad, problem in [
        (mask(pc.greater(pc.utf8_length(distinct), MOST_ID_CHARACTERS)), "longer than the limit for an id."),
        (matches(distinct, ROUNDED_BY_SPREADSHEET), "an id that a spreadsheet rounded. Export it as text."),
        (mask(pc.match_substring_regex(distinct, r"[\x00\n]")), "which holds a line break or a NUL."),
    ]:
        if is_bad.any():
            cells.refuse(mask(pc.is_in(text, distinct.filter(is_bad))), problem)
    return text


def coordinates(cells: Cells) -> Floats:
    """Numbers too small to have thousands, so that a comma is a decimal mark; NaN where missing."""
    if is_number_type(cells.values):
        return floats(cells.values)
    try:
        return floats(cells.values)
    except pa.ArrowException:
        return _written_degrees(cells)


def _written_degrees(cells: Cells) -> Floats:
    """Also with minutes and seconds, and with a letter for the hemisphere: 8°37'07"W, W 8 37.116."""
    text = pc.replace_substring(pc.replace_substring(words(cells), ",", "."), "−", "-")
    is_plain = matches(text, NUMBER) | mask(text.is_null())
    degrees = floats(pc.if_else(is_plain, text, None))
    if is_plain.all():
        return degrees
    parts = pc.extract_regex(text, WRITTEN_DEGREES)
    whole, minutes, seconds = (
        floats(pc.utf8_lpad(parts.field(name).fill_null(""), 1, "0"))
        for name in ("whole", "minutes", "seconds")
    )
    side = pc.binary_join_element_wise(parts.field("before"), parts.field("after"), "")
    is_bad = mask(parts.is_null()) | (minutes >= 60) | (seconds > 60) | ~matches(side, "[nsew+-]?|-[sw]")
    cells.refuse(is_bad & ~is_plain, "which is not a number of degrees, such as -8.6186 or 8°37'07\"W.")
    sign = np.where(matches(side, "[sw-]+"), -1, 1)
    return np.where(is_plain, degrees, sign * (whole + minutes / 60 + seconds / 3600))


def hemisphere_signs(cells: Cells) -> Floats:
    """1 for north or east, -1 for south or west, and NaN where the cell is empty."""
    text = words(cells)
    is_plus, is_minus = matches(text, "n|e|north|east"), matches(text, "s|w|south|west")
    cells.refuse(mask(text.is_valid()) & ~is_plus & ~is_minus, "which is not N, S, E or W.")
    return np.select([is_plus, is_minus], [1, -1], np.nan)


def has_decimal_commas(cells: Cells) -> bool:
    return bool(mask(pc.match_substring(as_text(cells), ",")).any())


def amounts(cells: Cells, *, decimal_commas: bool) -> Floats:
    """Numbers that may have their thousands marked; NaN where missing."""
    if is_number_type(cells.values):
        return floats(cells.values)
    text = words(cells)
    thousands, decimal = (".", ",") if decimal_commas else (",", ".")
    mark = f"[{thousands} '\u00a0\u202f\u2019]"
    is_grouped = matches(text, rf"[1-9]\d{{0,2}}({mark}\d{{3}})+([{decimal}]\d+)?")
    text = pc.if_else(is_grouped, pc.replace_substring_regex(text, mark, ""), text)
    return _numbers(cells, pc.replace_substring(text, ",", "."), "which is not a number.")


def flags(cells: Cells) -> Bools:
    """True or false; a missing value is false."""
    if pa.types.is_boolean(cells.values.type):
        return mask(cells.values)
    text = words(cells)
    is_true = mask(pc.is_in(text, pa.array(TRUE)))
    is_false = mask(pc.is_in(text, pa.array([*FALSE, None])))
    cells.refuse(~is_true & ~is_false, "which is neither true (1, true, yes) nor false (0, false, no).")
    return is_true


def denials(cells: Cells) -> Bools:
    """Where a cell says false, or V for void as in NMEA. A missing value denies nothing."""
    return mask(pc.is_in(words(cells), pa.array([*FALSE, "v"])))


def floats(values: pa.Array) -> Floats:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _numbers(cells: Cells, text: pa.Array, problem: str) -> Floats:
    text = pc.replace_substring(text, "−", "-")
    cells.refuse(mask(text.is_valid()) & ~matches(text, NUMBER), problem)
    return floats(text)


def _null_where_in(text: pa.Array, spellings: list[str]) -> pa.Array:
    return pc.if_else(pc.is_in(text, pa.array(spellings)), None, text)
