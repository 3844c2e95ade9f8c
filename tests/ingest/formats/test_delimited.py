"""Delimited text reads the same wherever a batch ends."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pathrank.ingest.formats import delimited

HEADER = ["a", "b", "c"]
PLAIN = st.text("x1é#.", min_size=1, max_size=4)
ROW = st.lists(PLAIN, min_size=3, max_size=3)
AWKWARD_ROW = st.lists(st.text('x,;"\n\\', max_size=3), min_size=3, max_size=3)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    rows=st.lists(st.one_of(ROW, ROW, AWKWARD_ROW, st.sampled_from([[], [""] * 3, HEADER])), max_size=12),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    batch_characters=st.sampled_from([16, 2**20]),
)
def test_every_row_comes_back_with_its_line(tmp_path, rows, separator, quoting, batch_characters):
    text, expected = io.StringIO(), []
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    for row in [HEADER, *rows]:
        if row != HEADER and "".join(row).strip():
            expected.append((text.getvalue().count("\n") + 1, *row))
        writer.writerow(row)
    (tmp_path / "table.csv").write_bytes(text.getvalue().encode())
    table = delimited.open_table(tmp_path / "table.csv", {name: [name] for name in HEADER})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BATCH_CHARACTERS", batch_characters)
        patch.setattr(delimited, "BLOCK_CHARACTERS", batch_characters // 2)
        batches = list(table.read([0, 1, 2]))
    found = [
        row for lines, cells in batches for row in zip(lines, *(c.to_pylist() for c in cells), strict=True)
    ]
    assert found == expected
