"""Errors that the user can put right; the command line prints them without a traceback."""

from pathlib import Path


class PathRankError(Exception):
    """The message says what is wrong and what to do about it."""


class InputError(PathRankError):
    """A file cannot be used as it is."""

    @classmethod
    def at(cls, file: Path | str, problem: str, *, line: int | None = None) -> "InputError":
        return cls(f"{file}: {problem}" if line is None else f"{file}, line {line}: {problem}")
