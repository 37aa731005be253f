"""Holds what the engines read against the rows that a table must have."""

from __future__ import annotations

import datetime as dt
import uuid
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from iceberg.engines import Probe, Reader, Table


def _plain(value: Any) -> Any:
    """A value in a form that is the same whichever engine read it."""
    if isinstance(value, dt.datetime):
        return value.replace(tzinfo=None)
    return str(value) if isinstance(value, uuid.UUID) else value


def by_id(rows: pa.Table) -> list[str]:
    plain = [{name: _plain(value) for name, value in row.items()} for row in rows.to_pylist()]
    return [repr(row) for row in sorted(plain, key=lambda row: row["id"])]


def expect_rows(table: Table, rows: pa.Table, *readers: Reader) -> None:
    for reader in readers:
        assert by_id(reader.read(table)) == by_id(rows), reader.name


def expect_filters(table: Table, rows: pa.Table, columns: list[str], *readers: Reader) -> None:
    """Looks for the least, a middle and the greatest value of each column, and for its nulls.

    A reader misses rows if a file's statistics or partition values are wrong.
    """
    probes, expected = [], []
    for column in columns:
        values = rows[column].to_pylist()
        present = sorted(value for value in values if value is not None and value == value)  # NaN differs from itself
        for wanted in {None, *present[:1], *present[len(present) // 2 :][:1], *present[-1:]}:
            probes.append(Probe(column, wanted))
            expected.append(sorted(key for key, value in zip(rows["id"].to_pylist(), values, strict=True) if value == wanted))
    for reader in readers:
        found = zip(probes, map(sorted, reader.find(table, probes)), expected, strict=True)
        wrong = {probe.sql: (got, want) for probe, got, want in found if got != want}
        assert not wrong, f"{reader.name} finds other ids, as (found, expected): {wrong}"


def without(rows: pa.Table, ids: Any) -> pa.Table:
    return rows.filter(~pc.field("id").isin(ids))


def upserted(rows: pa.Table, source: pa.Table) -> pa.Table:
    return pa.concat_tables([without(rows, source["id"].combine_chunks()), source])


def replaced(rows: pa.Table, column: str, values: list[Any]) -> pa.Table:
    field = rows.schema.field(column)
    return rows.set_column(rows.schema.get_field_index(column), field, pa.array(values, field.type))


def flat_columns(rows: pa.Table) -> list[str]:
    return [field.name for field in rows.schema if not pa.types.is_nested(field.type)]


def notes(ids: Any, note: str) -> pa.Table:
    return pa.table({"id": pa.array(ids, pa.int64()), "note": pa.array([note] * len(ids), pa.string())})
