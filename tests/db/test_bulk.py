import numpy as np

from pathrank.arrays import unpack
from pathrank.db import bulk


def test_arrays_survive_the_way_there_and_back(conn, monkeypatch):
    monkeypatch.setattr(bulk, "ROWS_PER_WRITE", 3)
    conn.execute("CREATE TEMP TABLE sample (id integer, size real, sizes real[])")
    sizes = np.random.default_rng(0).normal(size=(4, 7)).astype(np.float32).T
    bulk.copy_arrays(
        conn,
        "sample",
        np.arange(7)[::-1],
        lambda keys: {"id": keys - 3, "size": np.full(len(keys), np.inf), "sizes": sizes[keys]},
    )
    rows = conn.execute("SELECT id, size, array_send(sizes[:id + 3]) FROM sample ORDER BY id").fetchall()
    assert [row[:2] for row in rows] == [(n, np.inf) for n in range(-3, 4)]
    values, starts = unpack([row[2] for row in rows], np.float32)
    assert np.diff(starts).tolist() == [0, 1, 2, 3, 4, 4, 4]
    assert values.tolist() == [value for n, row in enumerate(sizes.tolist()) for value in row[:n]]
