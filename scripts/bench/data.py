"""Seeded data for the benchmarks: tables of several shapes, and a source file for each kind of change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROWS_PER_FILE = 1_000_000
ROWS_PER_GROUP = 128 * 1024
DAY_MICROS = 24 * 3600 * 10**6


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


def _choose(ids: np.ndarray, revision: int | np.ndarray, slot: int, choices: int) -> np.ndarray:
    """A number below `choices` for each id, which changes with the revision."""
    return (_noise(ids, 256 * (revision + 1) + slot) % np.uint64(choices)).astype(np.int64)


def _words(ids: np.ndarray, revision: int | np.ndarray, slot: int, count: int) -> pa.Array:
    words = [VOCABULARY.take(_choose(ids, revision, slot + word, len(VOCABULARY))) for word in range(count)]
    return pc.binary_join_element_wise(*words, " ")


def _labels(pattern: str, numbers: np.ndarray) -> pa.Array:
    return pa.array([pattern.format(n) for n in range(numbers.max(initial=0) + 1)]).take(numbers)


def _money(cents: np.ndarray) -> pa.Array:
    wide = np.column_stack([cents, cents >> 63])
    return pa.Array.from_buffers(pa.decimal128(15, 2), len(cents), [None, pa.py_buffer(wide)])


def _dates(days: np.ndarray) -> pa.Array:
    return pa.array((19_000 + days).astype(np.int32), pa.date32())


def orders(ids: np.ndarray, revision: int | np.ndarray = 0) -> pa.Table:
    """The rows with these ids, about 85 bytes each in Parquet. A later revision keeps only `id` and `uid`."""
    digits = np.column_stack([_noise(ids, 0), _noise(ids, 1)]).tobytes().hex().encode()
    uids = pa.FixedSizeBinaryArray.from_buffers(pa.binary(32), len(ids), [None, pa.py_buffer(digits)])
    return pa.table(
        {
            "id": ids.astype(np.int64),
            "uid": uids.cast(pa.binary()).cast(pa.string()),
            "ts": pa.array(20_000 * DAY_MICROS + ids * 10**6 + revision * DAY_MICROS, pa.timestamp("us", "UTC")),
            "category": _labels("department {}", _choose(ids, revision, 0, 50)),
            "amount": _choose(ids, revision, 1, 10**7) / 100,
            "qty": _choose(ids, revision, 2, 1000).astype(np.int32),
            "flag": _choose(ids, revision, 3, 2).astype(bool),
            "note": _words(ids, revision, 4, 8),
        }
    )


def sales(ids: np.ndarray, revision: int | np.ndarray = 0) -> pa.Table:
    """The lines of sales, four to a sale. A later revision keeps what belongs to the sale, and the line's number."""
    sale = ids // 4
    sold = _choose(sale, 0, 0, 1000)
    comment = pc.utf8_slice_codeunits(_words(ids, revision, 8, 6), 2)
    return pa.table(
        {
            "sale": sale * 7 + _choose(sale, 0, 1, 7),
            "line": (ids % 4 + 1).astype(np.int32),
            "customer": _choose(sale, 0, 2, 200_000),
            "region": _labels("region-{}", _choose(sale, 0, 3, 12)),
            "sold": _dates(sold),
            "shipped": _dates(sold + _choose(ids, revision, 0, 60)),
            "product": _labels("SKU-{:06d}", _choose(ids, revision, 1, 20_000)),
            "quantity": _money(100 + 100 * _choose(ids, revision, 2, 50)),
            "price": _money(_choose(ids, revision, 3, 10**7)),
            "discount": _money(_choose(ids, revision, 4, 11)),
            "status": _labels("state {}", _choose(ids, revision, 5, 4)),
            "comment": pc.if_else(_choose(ids, revision, 6, 10) > 0, comment, None),
        }
    )


def accounts(ids: np.ndarray, revision: int | np.ndarray = 0) -> pa.Table:
    """Rows whose key is two texts: a tenant, and an address of mail. Neither is in order."""
    name = pc.binary_join_element_wise(VOCABULARY.take(_choose(ids, 0, 1, 2000)), pa.array(ids).cast(pa.string()), ".")
    return pa.table(
        {
            "tenant": _labels("tenant-{}", _choose(ids, 0, 0, 300)),
            "mail": pc.binary_join_element_wise(name, _labels("mail{}.example", _choose(ids, 0, 2, 40)), "@"),
            "name": _words(ids, revision, 8, 2),
            "balance": _money(_choose(ids, revision, 3, 10**6) - 10**5),
            "seen": _dates(_choose(ids, revision, 4, 1000)),
        }
    )


def wide(ids: np.ndarray, revision: int | np.ndarray = 0) -> pa.Table:
    """An id and 199 other columns: integers, floats, labels and decimals, in turn."""
    kinds: list[Callable[[int], object]] = [
        lambda slot: _choose(ids, revision, slot, 10 ** (1 + slot % 7)),
        lambda slot: _choose(ids, revision, slot, 10**6) / 1000,
        lambda slot: _labels("label {}", _choose(ids, revision, slot, 5 + slot)),
        lambda slot: _money(_choose(ids, revision, slot, 10**5)),
    ]
    return pa.table({"id": ids.astype(np.int64)} | {f"c{slot}": kinds[slot % 4](slot) for slot in range(199)})


@dataclass(frozen=True)
class Shape:
    """A table, with `share` times the rows that the benchmark was asked for."""

    rows: Callable[[np.ndarray, int | np.ndarray], pa.Table]
    share: float
    key: str
    compression: str = "snappy"
    partition_by: str = ""
    writer: str = ""  # the other engine that writes the table which mergeinsert gets


SHAPES = {
    "orders": Shape(orders, 1, "id"),
    "sales": Shape(sales, 0.6, "sale,line"),
    "sales-zstd": Shape(sales, 0.6, "sale,line", compression="zstd"),
    "sales-partitioned": Shape(sales, 0.6, "sale,line", partition_by="region"),
    "sales-delta-rs": Shape(sales, 0.6, "sale,line", writer="delta-rs"),
    "sales-duckdb": Shape(sales, 0.6, "sale,line", writer="duckdb"),
    "accounts": Shape(accounts, 0.6, "tenant,mail"),
    "wide": Shape(wide, 0.05, "id"),
}


@dataclass(frozen=True)
class Workload:
    """A source of `share` times the table's rows, or of `rows` rows, and the merge that applies it."""

    share: float = 0
    rows: int = 0
    new: float = 0.5  # the part of the source whose keys the table lacks
    newest: float = 1  # updates fall in this last part of the table
    table: str = "orders"
    on: str = ""  # if not the table's key
    columns: tuple[str, ...] = ()  # if not all; then no row is inserted
    format: str = "parquet"

    @property
    def shape(self) -> Shape:
        return SHAPES[self.table]

    @property
    def key(self) -> list[str]:
        return (self.on or self.shape.key).split(",")

    @property
    def is_snapshot(self) -> bool:
        """A snapshot updates only the rows that are newer, and deletes those that it lacks."""
        return self.share == 1


WORKLOADS = {
    "trickle": Workload(rows=1000),
    "batch": Workload(share=0.01),
    "recent": Workload(share=0.01, newest=0.02),
    "uuid": Workload(share=0.01, on="uid"),
    "column": Workload(share=0.1, new=0, columns=("id", "amount")),
    "bulk": Workload(share=0.5),
    "sync": Workload(share=1, new=0.01),
    "sales": Workload(share=0.05, table="sales"),
    "csv": Workload(share=0.05, table="sales", format="csv"),
    "jsonl": Workload(share=0.05, table="sales", format="jsonl"),
    "zstd": Workload(share=0.05, table="sales-zstd"),
    "partitioned": Workload(share=0.05, table="sales-partitioned"),
    "from-delta-rs": Workload(share=0.05, table="sales-delta-rs"),
    "from-duckdb": Workload(share=0.05, table="sales-duckdb"),
    "text-key": Workload(share=0.05, table="accounts"),
    "wide": Workload(share=0.05, table="wide"),
}


def write_table(folder: Path, rows: int, shape: Shape = SHAPES["orders"]) -> None:
    """Writes the ids from 0 up to `rows`, in order, as plain Parquet files."""
    folder.mkdir(parents=True)
    for number, first in enumerate(range(0, rows, ROWS_PER_FILE)):
        ids = np.arange(first, min(first + ROWS_PER_FILE, rows))
        pq.write_table(shape.rows(ids, 0), folder / f"{number:04d}.parquet", row_group_size=ROWS_PER_GROUP)


def write_source(path: Path, workload: Workload, table_rows: int) -> None:
    """Writes a workload's source. A snapshot of the table is in order and changes 1% of it; others are shuffled."""
    random = np.random.default_rng(2)
    count = workload.rows or round(workload.share * table_rows)
    new, window = round(workload.new * count), round(workload.newest * table_rows)
    ids = np.concatenate(
        [table_rows - 1 - random.choice(window, count - new, replace=False), table_rows + np.arange(new)]
    )
    ids = np.sort(ids) if workload.is_snapshot else random.permutation(ids)
    rows = workload.shape.rows
    names = list(workload.columns) or rows(ids[:1], 0).column_names
    with pq.ParquetWriter(path, rows(ids[:1], 0).select(names).schema) as out:
        for group in np.split(ids, range(ROWS_PER_GROUP, len(ids), ROWS_PER_GROUP)):
            revision = (random.random(len(group)) < 0.01).astype(np.int64) if workload.is_snapshot else 1
            out.write_table(rows(group, revision).select(names))


def write_text(path: Path, parquet: Path) -> None:
    """Writes the rows of a Parquet file as CSV or JSON Lines, by the suffix of `path`."""
    duckdb.execute(f"copy (from '{parquet}') to '{path}' (format {'csv' if path.suffix == '.csv' else 'json'})")
