"""What a load of trips did."""

from collections import Counter
from dataclasses import dataclass, field

from pathrank.ingest.listing import describe_set_aside, listed


@dataclass(frozen=True)
class SourceReport:
    name: str
    reading: str
    outcomes: dict[str, tuple[int, int]]  # rows and fixes
    remarks: list[str] = field(default_factory=list)  # what was done other than as asked


@dataclass(frozen=True)
class TripsReport:
    trips_added: int = 0
    trips_extended: int = 0  # stored earlier, and continued by these sources
    sources: list[SourceReport] = field(default_factory=list)
    already_loaded: list[str] = field(default_factory=list)  # files that were recognised, and not read again
    drivers_from_names: list[str] = field(default_factory=list)  # vehicles that files are called after
    load_id: int | None = None  # None if nothing was new
    set_aside: list[str] = field(default_factory=list)  # for each file that could not be read, why
    undone: list[str] = field(default_factory=list)  # files that were passed over, as their load was undone
    loaded_otherwise: list[str] = field(default_factory=list)  # of those already loaded, with other options

    @property
    def rows(self) -> Counter[str]:
        """Every row that was read, by what became of it."""
        return self._total(0)

    @property
    def fixes(self) -> Counter[str]:
        return self._total(1)

    def _total(self, which: int) -> Counter[str]:
        total: Counter[str] = Counter()
        for source in self.sources:
            total.update({outcome: counts[which] for outcome, counts in source.outcomes.items()})
        return +total

    def __str__(self) -> str:
        lines = [
            f"Read {listed([each.name for each in self.sources if each.reading == reading])}: {reading}."
            for reading in dict.fromkeys(source.reading for source in self.sources)
        ]
        for remark in dict.fromkeys(remark for source in self.sources for remark in source.remarks):
            lines.append(
                f"{listed([each.name for each in self.sources if remark in each.remarks])}: {remark}"
            )
        if self.drivers_from_names:
            lines.append(
                f"Each file is one vehicle, and its name is the driver: {listed(self.drivers_from_names)}."
            )
        if self.already_loaded:
            lines.append(f"Already loaded: {listed(self.already_loaded)}.")
        if self.loaded_otherwise:
            lines.append(f"The options do not apply to {listed(self.loaded_otherwise)}, loaded with others.")
        if self.undone:
            lines.append(
                f"Passed over, as their load was undone: {listed(self.undone)}. Name one to load it again."
            )
        lines += describe_set_aside(self.set_aside)
        if elsewhere := [source.name for source in self.sources if "off the map" in source.outcomes]:
            lines.append(f"Nothing stored from {listed(elsewhere)}: no fix lies on the map. Another city?")
        extended = f" and extended {self.trips_extended:,}" if self.trips_extended else ""
        rows, fixes = self.rows, self.fixes
        lines.append(
            f"Added {_counted(self.trips_added, 'trip')}{extended} from {_counted(rows.total(), 'row')}."
        )
        width = len(f"{rows.total():,}")
        for outcome in sorted(rows | fixes, key=lambda outcome: -rows[outcome]):
            detail = f" ({fixes[outcome]:,} fixes)" if fixes and fixes != rows else ""
            lines.append(f"  {rows[outcome]:>{width},} {outcome}{detail}")
        return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
