"""The manual's examples work as they are written."""

import re
import shutil

import pytest

from tests.manual.examples import DOCS, examples, shell


@pytest.fixture
def own_files(town_files, tmp_path):
    for file, name in zip(town_files, ["roads.osm.pbf", "trips.csv"], strict=True):
        shutil.copy(file, tmp_path / name)
    return tmp_path


def test_the_tutorial(town_conn, own_files):
    for language, text in examples("tutorial.md"):
        if language == "sh":
            shell(text, own_files)
        else:
            assert town_conn.execute(text).rowcount > 2
    assert (own_files / "judged.geojson").read_text().count("LineString") > 2


@pytest.mark.parametrize("page", ["sql.md", "../README.md"])
def test_documented_sql(town_conn, page):
    town_conn.execute("SET search_path = public")
    statements = [text for language, text in examples(page) if language == "sql"]
    assert statements
    for statement in statements:
        assert town_conn.execute(statement).fetchall(), statement


def test_the_page_on_dispatch(town_conn, tmp_path):
    town_conn.execute("SET search_path = public")
    for language, text in examples("dispatch.md"):  # tests/serve runs the one in Python
        if language == "sh":
            shell(text, tmp_path)
        elif language == "sql":
            assert None not in town_conn.execute(text).fetchone()
    assert len((tmp_path / "matrix.csv").read_text().splitlines()) == 10
    assert (tmp_path / "fleet" / "build.sh").exists()


def test_the_python_example(town_conn, own_files, monkeypatch, capsys):
    monkeypatch.chdir(own_files)
    monkeypatch.setenv("MPLBACKEND", "agg")
    for _, program in examples("python.md"):
        exec(program, {})
    assert (own_files / "routes.png").stat().st_size > 5000
    assert re.search(r"^1 0\.\d+ \d+", capsys.readouterr().out, re.MULTILINE)
    assert (own_files / "routes.gpkg").exists()


def test_links_lead_to_a_page_and_a_heading():
    for page in [*DOCS.glob("*.md"), DOCS.parent / "README.md", DOCS.parent / "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text(encoding="utf-8")):
            file, _, anchor = link.partition("#")
            target = page.parent / (file or page.name)
            assert target.exists(), f"{page.name} links to {link}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
                assert anchor in anchors, f"{page.name} links to {link}"


def test_the_page_on_daily_use(town_conn, own_files):
    for language, text in examples("daily.md"):
        if language == "cron":
            assert "No trip is new" in shell(
                text[text.index("pathrank") : text.index("/srv")] + "trips.csv", own_files
            )
        elif language == "sh":
            assert shell(text, own_files)
        else:
            assert town_conn.execute(text).rowcount == 7


def test_the_module_ingests_as_the_command_does(conn, own_files):
    (script,) = [text for _, text in examples("trips.md") if "python -m pathrank.ingest" in text]
    said = shell(script, own_files)
    (count,) = conn.execute("SELECT count(*) FROM trip").fetchone()
    assert count > 100
    assert f"Added {count:,} trips" in said
