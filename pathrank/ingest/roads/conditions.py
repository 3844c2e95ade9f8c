"""OSM's conditional tags, such as `no @ (22:00-06:00 AND weight>7.5)`, and what they come to at a moment."""

import operator
import re
from collections.abc import Iterator
from typing import NamedTuple

from pathrank.ingest.roads.schedules import Moment, read_hours
from pathrank.ingest.roads.sizes import Tags, amount, least_axle_load_t
from pathrank.network.vehicle import Ban, Vehicle

MOST_HOURS = 8  # different ones on one road: each doubles the cases to work out
COMPARISON = re.compile(r"(?:max)?(height|width|length|weight|axleload)(?:rating)?\s*(<=|>=|<|>|=)\s*(.+)")
COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
LOCAL_PURPOSES = re.compile(
    r"\b(destination|deliver(y|ies)|(un)?loading|customers?|private|permit(_holders?)?|residents?)\b",
    re.IGNORECASE,
)
OTHER_TRAFFIC = re.compile(
    r"agricultural|forestry|emergency|military|psv|(tourist_)?bus|coach|taxi|disabled|bicycle|motorcycle|moped|hazmat.*"
)
EXCEEDED = "exceeded"  # a key that is added where a ban holds because of this measure of the vehicle


class Clause(NamedTuple):
    """One whose conditions on the vehicle are met."""

    key: str
    value: str
    hours: tuple[str, ...] = ()  # all must hold
    is_for_local_traffic: bool = False
    unread: tuple[str, ...] = ()  # conditions that are not understood
    measure: Ban = Ban.NONE


def clauses(conditional: str) -> Iterator[tuple[str, str]]:
    """The value and the condition of each part of `no @ (Mo-Fr; Su); none @ destination`."""
    found: list[str] = []
    for part in re.findall(r"(?:\([^()]*\)|[^;])+", conditional):
        # Without brackets, a semicolon may also stand within the hours, or between the words of a value.
        if found and ("@" not in found[-1] or ("@" not in part and not found[-1].rstrip().endswith(")"))):
            found[-1] += f";{part}"
        else:
            found.append(part)
    for clause in found:
        value, _, condition = clause.partition("@")
        for alternative in re.split(r"(?i)\bor\b", re.sub("[()]", " ", condition)):
            if alternative.strip():
                yield value.strip().lower(), alternative.strip()


def comparisons(condition: str) -> Iterator[tuple[Ban, float]]:
    """The measures that a condition sets a bound on, with that bound."""
    for part in _parts(condition):
        if (found := _comparison(part)) and not part.lower().startswith(("axle", "maxaxle")):
            yield found[0], found[2]


def _parts(condition: str) -> list[str]:
    return [part.strip() for part in re.split(r"(?i)\band\b", condition)]


def _comparison(part: str) -> tuple[Ban, str, float] | None:
    if found := COMPARISON.fullmatch(part.lower()):
        dimension = Ban.WEIGHT if found[1] == "axleload" else Ban[found[1].upper()]
        if bound := amount(found[3], dimension):
            return dimension, found[2], bound
    return None


def _clause(key: str, value: str, condition: str, vehicle: Vehicle) -> Clause | None:
    """None if it is about other vehicles."""
    clause = Clause(key, value)
    is_of_kind = {"motorcar": not vehicle.is_heavy, "goods": vehicle.carries_goods, "hgv": vehicle.is_heavy}
    is_of_kind |= {"motor_vehicle": True, "vehicle": True}
    for part in _parts(condition):
        words = re.split(r"\s*[;,|]\s*", part.lower())
        if found := _comparison(part):
            dimension, sign, bound = found
            size = least_axle_load_t(vehicle) if "axleload" in part.lower() else vehicle.size(dimension)
            if not COMPARE[sign](size, bound):
                return None
            clause = clause._replace(measure=dimension)
        elif LOCAL_PURPOSES.search(part) and '"' not in part:
            hours = read_hours(LOCAL_PURPOSES.sub("", part))
            clause = clause._replace(is_for_local_traffic=True, hours=(*clause.hours, *filter(None, [hours])))
        elif all(word in is_of_kind or OTHER_TRAFFIC.fullmatch(word) for word in words):
            if not any(map(is_of_kind.get, words)):
                return None
        elif hours := read_hours(part):
            clause = clause._replace(hours=(*clause.hours, hours))
        else:
            clause = clause._replace(unread=(*clause.unread, part))
    return clause


class ConditionalTags:
    """The tags of a way, node or relation, as they concern one vehicle."""

    def __init__(self, tags: Tags, vehicle: Vehicle) -> None:
        self.vehicle = vehicle
        self.plain = {key: value for key, value in tags.items() if not key.endswith(":conditional")}
        self.clauses: list[Clause] = []
        self.hours: set[str] = set()
        others = {"hgv", "goods"}.difference(*vehicle.mode_chains)
        for key in sorted(tags.keys() - self.plain.keys()):
            for value, condition in clauses(tags[key]) if others.isdisjoint(key.split(":")) else ():
                if clause := _clause(key.removesuffix(":conditional"), value, condition, vehicle):
                    self._add(clause)

    def _add(self, clause: Clause) -> None:
        if clause.key.startswith("maxspeed") and (clause.hours or clause.unread):
            return  # speeds by the hour are learned from trips
        if len(self.hours.union(clause.hours)) > MOST_HOURS:
            clause = clause._replace(hours=(), unread=clause.unread + clause.hours)
        self.hours.update(clause.hours)
        self.clauses.append(clause)

    def at(self, now: Moment, is_local_traffic: bool = False) -> Tags:
        """Plain tags: the last clause that holds gives its key's value. In doubt, only a turn ban holds."""
        tags = dict(self.plain)
        for key, value, hours, is_for_local_traffic, unread, measure in self.clauses:
            is_in_doubt = unread and not value.startswith(("no_", "only_"))
            if not is_in_doubt and set(hours) <= set(now) and is_local_traffic >= is_for_local_traffic:
                tags[key] = value
                if measure and value == "no":
                    tags[EXCEEDED] = measure.name
        return tags
