import sys

import pytest

from pathrank.cli import main


@pytest.fixture
def command(monkeypatch, capsys):
    """A function that runs `pathrank`, and returns all that it printed, or only its standard output."""

    def call(*arguments, status=0, only_stdout=False):
        monkeypatch.setattr(sys, "argv", ["pathrank", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capsys.readouterr()
        assert ending.value.code == status, "".join(printed)
        return printed.out if only_stdout else "".join(printed)

    return call
