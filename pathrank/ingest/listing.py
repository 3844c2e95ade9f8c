"""Sources, as reports and `pathrank status` list them."""

MOST_SOURCES_SHOWN, MOST_PROBLEMS_SHOWN = 3, 10


def describe_set_aside(problems: list[str]) -> list[str]:
    lines = [f"Set aside until it changes: {problem}" for problem in problems[:MOST_PROBLEMS_SHOWN]]
    more = len(problems) - len(lines)
    return lines + [f"{more:,} more files are set aside. `pathrank loads` lists them."] * bool(more)


def listed(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= MOST_SOURCES_SHOWN else f"{names[0]} and {len(names) - 1:,} more"
