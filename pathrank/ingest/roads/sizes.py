"""Limits of size and weight, in the units that maps use, and conditions on them."""

import operator
import re
from collections.abc import Iterator, Mapping

from pathrank.network.vehicle import Ban, Vehicle

Tags = Mapping[str, str]

LIMIT_KEYS = {
    Ban.HEIGHT: ("maxheight", "maxheight:physical"),
    Ban.WIDTH: ("maxwidth", "maxwidth:physical", "width"),
    Ban.LENGTH: ("maxlength",),
    Ban.WEIGHT: ("maxweight", "maxweightrating", "maxgcweight"),
}
METRES_IN = {"": 1, "m": 1, "cm": 0.01, "mm": 0.001, "in": 0.0254, "yd": 0.9144}
METRES_IN |= dict.fromkeys(("ft", "feet", "foot"), 0.3048)
TONNES_IN = {"": 1, "t": 1, "kg": 0.001, "lb": 0.00045359, "lbs": 0.00045359, "lt": 1.01605, "cwt": 0.0508}
TONNES_IN |= dict.fromkeys(("st", "ton", "tons"), 0.90718)  # the smaller of the tons
BELOW_DEFAULT_M = 3.5  # lower than a lorry, by an amount that no sign gives
# A bare number this large is in centimetres or kilograms, unless it is all nines and means no limit.
FEWEST_CENTIMETRES, FEWEST_KILOGRAMS = 100, 1000
AMOUNT = re.compile(r"(?<![\d.-])(\d+(?:\.\d+)?|\.\d+)\s*([a-z]*)(?:(?<=ft)[\s-]*(\d+(?:\.\d+)?)\s*(?:in)?)?")
COMPARISON = re.compile(r"(?:max)?(height|width|length|weight)(?:rating)?\s*(<=|>=|<|>|=)\s*(.+)")
COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
LOCAL_PURPOSES = re.compile(r"destination|delivery|customers|private|permit|residents")


def amount(text: str, dimension: Ban) -> float | None:
    """Metres or tonnes: `3.8`, `3,8 m`, `12'6"`, `7500 kg`, `10 st`; the least of `3.5;4`. None for no limit."""
    if text == "below_default" and dimension == Ban.HEIGHT:
        return BELOW_DEFAULT_M
    text = re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", text.lower()).replace(",", ".")
    text = re.sub("['\u2019\u2032]|feet|foot", "ft", re.sub("[\"\u201d\u2033]|''|inch(es)?", "in", text))
    is_weight, amounts = dimension == Ban.WEIGHT, []
    for number, unit, inches in AMOUNT.findall(text):
        if not unit and float(number) >= (FEWEST_KILOGRAMS if is_weight else FEWEST_CENTIMETRES):
            unit = "" if set(number) == {"9"} else "kg" if is_weight else "cm"
        scale = (TONNES_IN if is_weight else METRES_IN).get(unit, 1)
        amounts.append(float(number) * scale + float(inches or 0) * METRES_IN["in"])
    return min((round(each, 3) for each in amounts if each > 0), default=None)


def clauses(conditional: str) -> Iterator[tuple[str, str]]:
    """The value and the condition of each part of `no @ (Mo-Fr; Su); none @ destination`."""
    for clause in re.findall(r"(?:\([^()]*\)|[^;])+", conditional):
        value, at, condition = clause.partition("@")
        if at:
            yield value.strip(), condition.strip("() ").lower()


def holds(condition: str, vehicle: Vehicle) -> bool | None:
    """Whether a condition is true of the vehicle. None where it may be, as at certain hours."""
    verdicts: list[bool | None] = []
    for part in re.split(r"\band\b", condition):
        part = part.strip("() ")
        found = COMPARISON.fullmatch(part)
        if found and (bound := amount(found[3], Ban[found[1].upper()])):
            verdicts.append(COMPARE[found[2]](vehicle.size(Ban[found[1].upper()]), bound))
        else:
            verdicts.append(vehicle.is_heavy if part == "hgv" else None)
    return False if False in verdicts else None if None in verdicts else True


def exceeded_limit(tags: Tags, side: str, vehicle: Vehicle) -> tuple[Ban, bool]:
    """A limit that the vehicle exceeds in that direction, and whether local traffic is exempt from it."""
    found = Ban.NONE, False
    for dimension, keys in LIMIT_KEYS.items():
        for key in keys:
            variants = [
                key + mode + way for mode in (":hgv", "")[not vehicle.is_heavy :] for way in (side, "")
            ]
            limit = amount(next((tags[name] for name in variants if name in tags), ""), dimension)
            if limit is None or vehicle.size(dimension) <= limit:
                continue
            exceptions = [tags.get(f"{name}:conditional", "") for name in variants]
            if not any(
                LOCAL_PURPOSES.search(condition)
                and vehicle.size(dimension) <= (amount(value, dimension) or 1e9)
                for value, condition in clauses(";".join(exceptions))
            ):
                return dimension, False
            found = dimension, True
    return found
