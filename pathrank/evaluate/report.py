"""An evaluation's figures, as JSON and as tables."""

from collections.abc import Sequence
from typing import Any

from pathrank.arrays import Bools
from pathrank.costs.times.errors import Figures
from pathrank.evaluate.measures import CONFIDENCE, Bootstrap, Estimate, Ratio
from pathrank.evaluate.trial import COMMON_MEASURES, COVERED_SIMILARITY, OFFERED_MEASURES, Trial

SAME_END_M = 50  # east and north, at each end
GROUPS = ("all", "known_ends", "new_ends")


class Evaluation:
    def __init__(
        self, trials: dict[str, Trial], against: str, has_known_ends: Bools, times: Figures, times_text: str
    ) -> None:
        self.trials, self.against = trials, against
        self.times, self.times_text = times, times_text  # a route has one time, so these are no model's own
        self._groups = dict(
            zip(GROUPS, (has_known_ends | True, has_known_ends, ~has_known_ends), strict=True)
        )
        self._bootstrap = Bootstrap(len(has_known_ends))

    def estimate(
        self, name: str, measure: str, group: str = "all", less: str | None = None
    ) -> Estimate | None:
        """A model's measure, or its paired lead over the model `less`; None where it does not apply."""

        def of(model: str) -> Ratio:
            return self.trials[model].measures[measure].among(self._groups[group])

        return self._bootstrap.estimate(of(name), None if less is None else of(less))

    def heading(self) -> dict[str, Any]:
        trips = {group: int(is_in.sum()) for group, is_in in self._groups.items()}
        return {"trips": trips, "against": self.against, "confidence": CONFIDENCE}

    def figures(self, name: str) -> dict[str, Any]:
        def described(measure: str, group: str) -> dict[str, Any] | None:
            own, lead = (self.estimate(name, measure, group, less) for less in (None, self.against))
            return None if own is None else {**own._asdict(), "lead": lead._asdict() if lead else None}

        measures = (*OFFERED_MEASURES, *COMMON_MEASURES)
        by_group = {group: {measure: described(measure, group) for measure in measures} for group in GROUPS}
        return by_group | {"calibration": self.trials[name].calibration}

    def as_json(self) -> dict[str, Any]:
        return self.heading() | {
            "models": {name: self.figures(name) for name in self.trials},
            "times": self.times,
        }

    def __str__(self) -> str:
        names = sorted(self.trials, key=lambda name: -self.trials[name].measures["top1"].part.sum())
        trips, lead = self.heading()["trips"], f"lead over {self.against}"

        def value(name: str, measure: str, group: str = "all") -> str:
            estimate = self.estimate(name, measure, group)
            return "-" if estimate is None else f"{estimate.value:.3f}"

        def ahead(name: str, measure: str, group: str = "all") -> str:
            estimate = self.estimate(name, measure, group, self.against)
            return "-" if estimate is None or name == self.against else f"{estimate:+.3f}"

        sections = [
            _table(
                f"Routes offered on {trips['all']:,} held-out trips, against the driven ones. top1 is "
                "the first route's similarity;\ncoverage, the share of trips with a candidate of at least "
                f"{COVERED_SIMILARITY}. In brackets, {CONFIDENCE:.0%} paired bootstrap intervals.",
                ["top1", lead, "precision", "recall", "best of 3", "best candidate", "coverage"],
                {
                    n: [value(n, "top1"), ahead(n, "top1"), *(value(n, m) for m in OFFERED_MEASURES[1:])]
                    for n in names
                },
            ),
            _table(
                f"top1 on the {trips['known_ends']:,} trips whose ends occur in the history (within "
                f"{SAME_END_M} m), and on the {trips['new_ends']:,} with new ends.",
                ["known ends", lead, "new ends", lead],
                {
                    n: [cell(n, "top1", group) for group in GROUPS[1:] for cell in (value, ahead)]
                    for n in names
                },
            ),
            _table(
                "Scores and order within a query, on one common set of candidates: the fastest route's.",
                ["MAE", "MARE", "Kendall", "Spearman", f"Kendall's {lead}"],
                {n: [*(value(n, m) for m in COMMON_MEASURES), ahead(n, "kendall_tau")] for n in names},
            ),
        ]
        fifths = {
            name: [
                f"{fifth['score']:.2f} / {fifth['similarity']:.2f}" for fifth in self.trials[name].calibration
            ]
            for name in names
            if len(self.trials[name].calibration) == 5
        }
        if fifths:
            title = "Calibration: mean score / mean similarity in each fifth of the offered routes, by score."
            sections.append(_table(title, ["lowest", "2nd", "3rd", "4th", "highest"], fifths))
        return "\n\n".join([*sections, self.times_text])


def _table(title: str, header: Sequence[str], cells_by_model: dict[str, list[str]]) -> str:
    rows = [["model", *header], *([name, *cells] for name, cells in cells_by_model.items())]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]
    return "\n".join([title, *lines])
