"""Runs one step of another engine in a process of its own, so that its memory can be measured and capped.

peers.py ENGINE load TABLE FOLDER SHAPE      makes the engine's table from a folder of Parquet files
peers.py ENGINE merge TABLE SOURCE WORKLOAD  merges a file, and prints the seconds, without Python's start and imports
"""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from bench.data import SHAPES, WORKLOADS, Shape, Workload

IS_NEWER = "source.ts > target.ts"


class Peer(Protocol):
    def load(self, table: Path, plain: Path, shape: Shape) -> None: ...

    def merge(self, table: Path, source: Path, workload: Workload) -> None: ...


def same_key(workload: Workload) -> str:
    return " and ".join(f"target.{name} = source.{name}" for name in workload.key)


def changed_columns(workload: Workload) -> list[str]:
    return [name for name in workload.columns if name not in workload.key]


def connect() -> Any:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def read_source(source: Path, schema: pa.Schema) -> pa.Table | pa.RecordBatchReader:
    """A source of up to a million rows is held in memory, which lets delta-rs prune. Larger ones are streamed."""
    if source.suffix != ".parquet":
        return connect().sql(f"from '{source}'").to_arrow_table().cast(schema)
    file = pq.ParquetFile(source)
    if file.metadata.num_rows <= 1_000_000:
        return file.read()
    return pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches())


def merged_rows(old: str, source: Path, workload: Workload) -> str:
    """The query for the rows that a merge leaves. `old` is a pattern of Parquet files."""
    target, new = f"'{old}' target", f"'{source}' source"
    if workload.is_snapshot:
        return f"from {new}"
    if workload.columns:
        patched = ", ".join(f"coalesce(source.{name}, target.{name}) as {name}" for name in changed_columns(workload))
        return f"select target.* replace ({patched}) from {target} left join {new} on {same_key(workload)}"
    return f"from {new} union all from {target} anti join {new} on {same_key(workload)}"


def merge_in_duckdb(db: Any, table: str, source: Path, workload: Workload) -> None:
    merge = f"merge into {table} target using '{source}' source on {same_key(workload)} when matched"
    if workload.columns:
        changes = ", ".join(f"{name} = source.{name}" for name in changed_columns(workload))
        db.execute(f"{merge} then update set {changes}")
    elif workload.is_snapshot:  # one statement cannot both update and delete
        db.begin()
        db.execute(f"delete from {table} where id not in (select id from '{source}')")
        db.execute(f"{merge} and {IS_NEWER} then update when not matched then insert")
        db.commit()
    else:
        db.execute(f"{merge} then update when not matched then insert")


class DeltaRs:
    def __init__(self) -> None:
        import deltalake

        self.deltalake = deltalake

    def properties(self, shape: Shape) -> Any:
        return self.deltalake.WriterProperties(compression="ZSTD") if shape.compression == "zstd" else None

    def load(self, table: Path, plain: Path, shape: Shape) -> None:
        rows = ds.dataset(plain).scanner().to_reader()
        partitions = shape.partition_by or None
        self.deltalake.write_deltalake(table, rows, partition_by=partitions, writer_properties=self.properties(shape))

    def merge(self, table: Path, source: Path, workload: Workload) -> None:
        target = self.deltalake.DeltaTable(table)
        rows = read_source(source, pa.schema(target.schema().to_arrow()))
        job = target.merge(
            rows,
            same_key(workload),
            source_alias="source",
            target_alias="target",
            streamed_exec=not isinstance(rows, pa.Table),
            writer_properties=self.properties(workload.shape),
        )
        if workload.columns:
            job.when_matched_update({name: f"source.{name}" for name in changed_columns(workload)})
        elif workload.is_snapshot:
            job.when_matched_update_all(IS_NEWER).when_not_matched_insert_all().when_not_matched_by_source_delete()
        else:
            job.when_matched_update_all().when_not_matched_insert_all()
        job.execute()


class DuckLake:
    def __init__(self) -> None:
        import duckdb_extension_ducklake

        self.db = connect()
        self.db.load_extension(str(next(Path(duckdb_extension_ducklake.__path__[0]).rglob("*.duckdb_extension"))))

    def attach(self, table: Path) -> None:
        self.db.execute(
            f"attach 'ducklake:{table}/catalog' as lake (data_path '{table}/data', override_data_path true)"
        )

    def load(self, table: Path, plain: Path, shape: Shape) -> None:
        table.mkdir()
        self.attach(table)
        self.db.execute(f"call lake.set_option('parquet_compression', '{shape.compression}')")
        self.db.execute(f"create table lake.rows as from '{plain}/*.parquet' limit 0")
        if shape.partition_by:
            self.db.execute(f"alter table lake.rows set partitioned by ({shape.partition_by})")
        self.db.execute(f"insert into lake.rows from '{plain}/*.parquet'")

    def merge(self, table: Path, source: Path, workload: Workload) -> None:
        self.attach(table)
        merge_in_duckdb(self.db, "lake.rows", source, workload)


class DuckDb:
    """Joins, and writes the whole table out again as plain Parquet, with no commit."""

    def __init__(self) -> None:
        self.db = connect()

    def copy(self, rows: str, folder: Path, shape: Shape) -> None:
        layout = f"partition_by ({shape.partition_by})" if shape.partition_by else "file_size_bytes '128MB'"
        self.db.execute(f"copy ({rows}) to '{folder}' (format parquet, compression {shape.compression}, {layout})")

    def load(self, table: Path, plain: Path, shape: Shape) -> None:
        table.mkdir()
        self.copy(f"from '{plain}/*.parquet'", table / "old", shape)

    def merge(self, table: Path, source: Path, workload: Workload) -> None:
        self.db.execute("set preserve_insertion_order = false")
        self.copy(merged_rows(f"{table}/old/**/*.parquet", source, workload), table / "new", workload.shape)
        shutil.rmtree(table / "old")


class Lance:
    def __init__(self, indexed: bool = False) -> None:
        import lance

        self.lance, self.indexed = lance, indexed

    def load(self, table: Path, plain: Path, shape: Shape) -> None:
        dataset = self.lance.write_dataset(ds.dataset(plain).scanner().to_reader(), table)
        keys = {name for workload in WORKLOADS.values() if workload.shape == shape for name in workload.key}
        for name in keys if self.indexed else ():
            dataset.create_scalar_index(name, "BTREE")

    def merge(self, table: Path, source: Path, workload: Workload) -> None:
        dataset = self.lance.dataset(table)
        job = dataset.merge_insert(workload.key).when_matched_update_all(IS_NEWER if workload.is_snapshot else None)
        if not workload.columns:
            job = job.when_not_matched_insert_all()
        if workload.is_snapshot:
            job = job.when_not_matched_by_source_delete()
        job.execute(read_source(source, dataset.schema))


PEERS: dict[str, Callable[[], Peer]] = {
    "ducklake": DuckLake,
    "delta-rs": DeltaRs,
    "duckdb": DuckDb,
    "lance": Lance,
    "lance-indexed": lambda: Lance(indexed=True),
}


def main() -> None:
    engine, step, table, rows, name = sys.argv[1:]
    peer = PEERS[engine]()
    start = time.perf_counter()
    if step == "load":
        peer.load(Path(table), Path(rows), SHAPES[name])
    else:
        peer.merge(Path(table), Path(rows), WORKLOADS[name])
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
