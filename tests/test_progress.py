"""What reaches a terminal or a log."""

import itertools

from typer.testing import CliRunner

from pathrank import progress
from pathrank.cli.common import new_app
from pathrank.ingest.roads.columns import as_text

NAME = "[/bold] {0} \x1b]0;title\x07\x9b2J"
SHOWN = "[/bold] {0} \\u001b]0;title\\u0007\\u009b2J\n"


def test_names_stay_as_they_are_and_cannot_steer_the_terminal(capsys):
    progress.say(NAME)
    assert capsys.readouterr().err == SHOWN
    app = new_app("")
    app.command()(lambda: print(NAME))
    assert CliRunner().invoke(app, []).stdout == SHOWN
    assert [as_text(name) for name in ("[/bold]", "[no name]", "['a', 'b']")] == [
        "[/bold]",
        "[no name]",
        "a;b",
    ]


def test_a_log_gets_few_lines_and_none_twice(capsys, monkeypatch):
    monkeypatch.setattr(progress.time, "monotonic", itertools.count(step=8).__next__)
    with progress.progress("Work", 100) as advance:
        for count in [1, 0] * 100:
            advance(count)
    assert capsys.readouterr().err.splitlines() == [f"Work: {done} of 100" for done in range(10, 100, 10)]
