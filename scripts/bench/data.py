"""Seeded data for the benchmarks: a table of orders, and a source file for each kind of change."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROWS_PER_FILE = 1_000_000
ROWS_PER_GROUP = 128 * 1024
DAY_MICROS = 24 * 3600 * 10**6


@dataclass(frozen=True)
class Workload:
    """A source of `share` times the table's rows, or of `rows` rows, and the merge that applies it."""

    share: float = 0
    rows: int = 0
    new: float = 0.5  # the part of the source whose keys the table lacks
    newest: float = 1  # updates fall in this last part of the table
    on: str = "id"
    columns: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()


WORKLOADS = {
    "trickle": Workload(rows=1000),
    "batch": Workload(share=0.01),
    "recent": Workload(share=0.01, newest=0.02),
    "uuid": Workload(share=0.01, on="uid"),
    "column": Workload(share=0.1, new=0, columns=("id", "amount"), flags=("--when-not-matched", "ignore")),
    "bulk": Workload(share=0.5),
    "sync": Workload(
        share=1,
        new=0.01,
        flags=("--when-matched", "update if source.ts > target.ts", "--when-not-matched-by-source", "delete"),
    ),
}


def _noise(ids: np.ndarray, stream: int | np.ndarray) -> np.ndarray:
    """64 random bits for each id, the same on every call (the finaliser of MurmurHash3)."""
    bits = (ids * 1024 + stream + 1).astype(np.uint64)
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        bits = (bits ^ (bits >> np.uint64(33))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(33))


def _vocabulary() -> pa.Array:
    random = np.random.default_rng(1)
    return pa.array(
        ["".join(chr(97 + c) for c in random.integers(16, size=random.integers(3, 10))) for _ in range(2000)]
    )


VOCABULARY = _vocabulary()


def orders(ids: np.ndarray, revision: int | np.ndarray = 0) -> pa.Table:
    """The rows with these ids, about 85 bytes each in Parquet. A later revision keeps only `id` and `uid`."""

    def choose(slot: int, choices: int) -> np.ndarray:
        return (_noise(ids, 16 * (revision + 1) + slot) % np.uint64(choices)).astype(np.int64)

    digits = np.column_stack([_noise(ids, 0), _noise(ids, 1)]).tobytes().hex().encode()
    uids = pa.FixedSizeBinaryArray.from_buffers(pa.binary(32), len(ids), [None, pa.py_buffer(digits)])
    return pa.table(
        {
            "id": ids.astype(np.int64),
            "uid": uids.cast(pa.binary()).cast(pa.string()),
            "ts": pa.array(20_000 * DAY_MICROS + ids * 10**6 + revision * DAY_MICROS, pa.timestamp("us", "UTC")),
            "category": pa.array([f"department {n}" for n in range(50)]).take(choose(0, 50)),
            "amount": choose(1, 10**7) / 100,
            "qty": choose(2, 1000).astype(np.int32),
            "flag": choose(3, 2).astype(bool),
            "note": pc.binary_join_element_wise(*[VOCABULARY.take(choose(word, 2000)) for word in range(4, 12)], " "),
        }
    )


def write_table(folder: Path, rows: int) -> None:
    """Writes the ids from 0 up to `rows`, in order, as plain Parquet files."""
    folder.mkdir(parents=True)
    for number, first in enumerate(range(0, rows, ROWS_PER_FILE)):
        ids = np.arange(first, min(first + ROWS_PER_FILE, rows))
        pq.write_table(orders(ids), folder / f"{number:04d}.parquet", row_group_size=ROWS_PER_GROUP)


def write_source(path: Path, workload: Workload, table_rows: int) -> None:
    """Writes a workload's source. A snapshot of the table is in order and changes 1% of it; others are shuffled."""
    random = np.random.default_rng(2)
    count = workload.rows or round(workload.share * table_rows)
    new, window = round(workload.new * count), round(workload.newest * table_rows)
    ids = np.concatenate(
        [table_rows - 1 - random.choice(window, count - new, replace=False), table_rows + np.arange(new)]
    )
    is_snapshot = workload.share == 1
    ids = np.sort(ids) if is_snapshot else random.permutation(ids)
    names = list(workload.columns) or orders(ids[:1]).column_names
    with pq.ParquetWriter(path, orders(ids[:1]).select(names).schema) as out:
        for group in np.split(ids, range(ROWS_PER_GROUP, len(ids), ROWS_PER_GROUP)):
            revision = (random.random(len(group)) < 0.01).astype(np.int64) if is_snapshot else 1
            out.write_table(orders(group, revision).select(names))
