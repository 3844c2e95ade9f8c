"""Limits of size and weight, in the units that maps use."""

import math
import re
from collections.abc import Mapping
from itertools import product

from pathrank.network.vehicle import Ban, Vehicle

Tags = Mapping[str, str]

LIMIT_KEYS = {
    Ban.HEIGHT: ("maxheight", "maxheight:legal", "maxheight:physical"),
    Ban.WIDTH: ("maxwidth", "maxwidth:legal", "maxwidth:physical", "width"),
    Ban.LENGTH: ("maxlength", "maxlength:legal", "maxlength:physical"),
    Ban.WEIGHT: ("maxweight", "maxweight:legal", "maxweightrating", "maxgcweight", "maxaxleload"),
}
DIMENSION_OF_KEY = {key: dimension for dimension, keys in LIMIT_KEYS.items() for key in keys}
LIMITED_MODES = ("hgv", "goods", "motorcar")
# No maker adds an axle to carry less than this; and what weighs more than six axles bear has as many as it needs.
LIGHTEST_FURTHER_AXLE_T, MOST_USUAL_AXLES, HEAVIEST_AXLE_T = 3.5, 6, 10
METRES_IN = {"": 1, "m": 1, "cm": 0.01, "mm": 0.001, "in": 0.0254, "yd": 0.9144}
METRES_IN |= dict.fromkeys(("ft", "feet", "foot"), 0.3048)
TONNES_IN = {"": 1, "t": 1, "kg": 0.001, "lb": 0.00045359, "lbs": 0.00045359, "lt": 1.01605, "cwt": 0.0508}
TONNES_IN |= dict.fromkeys(("st", "ton", "tons"), 0.90718)  # the smaller of the tons
BELOW_DEFAULT_M = 3.5  # lower than a lorry, by an amount that no sign gives
# A bare number this large is in centimetres or kilograms, unless it is all nines and means no limit.
FEWEST_CENTIMETRES, FEWEST_KILOGRAMS = 100, 1000
AMOUNT = re.compile(r"(?<![\d.-])(\d+(?:\.\d+)?|\.\d+)\s*([a-z]*)(?:(?<=ft)[\s-]*(\d+(?:\.\d+)?)\s*(?:in)?)?")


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


def least_axle_load_t(vehicle: Vehicle) -> float:
    """What some axle must carry, however many the vehicle has."""
    weight_t = vehicle.size(Ban.WEIGHT)
    return min(weight_t / 2, max(LIGHTEST_FURTHER_AXLE_T, weight_t / MOST_USUAL_AXLES), HEAVIEST_AXLE_T)


def exceeded_limit(tags: Tags, side: str, vehicle: Vehicle) -> Ban:
    """A limit that the vehicle exceeds in that direction."""
    stated = {key.partition(":")[0] for key in tags}
    for key, dimension in DIMENSION_OF_KEY.items():
        if key.partition(":")[0] not in stated:
            continue
        size = least_axle_load_t(vehicle) if key == "maxaxleload" else vehicle.size(dimension)
        for modes, lanes in product(vehicle.mode_chains, ("", ":lanes")):
            endings = product([*(f":{mode}" for mode in modes if mode in LIMITED_MODES), ""], (side, ""))
            name = next((name for mode, way in endings if (name := key + mode + lanes + way) in tags), None)
            if name and key + lanes != "width:lanes" and size > _limit(tags, name, dimension):
                return dimension
    return Ban.NONE


def _limit(tags: Tags, key: str, dimension: Ban) -> float:
    """Of several lanes the vehicle takes the best, unless some of them may be for oncoming traffic."""
    is_one_way = tags.get("oneway", "yes" if tags.get("highway") == "motorway" else "no") != "no"
    may_choose = ":lanes" in key and (is_one_way or key.endswith("ward"))
    return (max if may_choose else min)(amount(lane, dimension) or math.inf for lane in tags[key].split("|"))
