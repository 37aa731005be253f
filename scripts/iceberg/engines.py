"""The other engines: Spark with Iceberg's Java library, pyiceberg and DuckDB."""

from __future__ import annotations

import functools
import json
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple, cast

import pyarrow as pa

from iceberg.catalog import QUICK_START
from support import connect_duckdb, read_ours

NAMESPACE = "checks"


@dataclass(frozen=True)
class Table:
    """A table of the REST catalog, or one that has only its directory. As text, it is our address of it."""

    name: str
    directory: Path | None = None

    def __str__(self) -> str:
        return str(self.directory or f"iceberg://{NAMESPACE}.{self.name}")

    @property
    def sql(self) -> str:
        return f"{self.catalog}.{self.name}" if self.directory else f"{self.catalog}.{NAMESPACE}.{self.name}"

    @property
    def catalog(self) -> str:
        return "directories" if self.directory else "rest"


class Probe(NamedTuple):
    """A filter for the rows that have a value, or null, in a column."""

    column: str
    value: Any

    @property
    def sql(self) -> str:
        if self.value is None:
            return f"{self.column} is null"
        if isinstance(self.value, bytes):
            return f"{self.column} = unhex('{self.value.hex()}')"
        return f"{self.column} = {self.value}" if isinstance(self.value, Number) else f"{self.column} = '{self.value}'"


@functools.cache
def connect_pyiceberg() -> Any:
    from pyiceberg.catalog.rest import RestCatalog

    catalog = RestCatalog("rest", uri=os.environ["MERGEINSERT_CATALOG"])
    catalog.create_namespace_if_not_exists(NAMESPACE)
    return catalog


def load_pyiceberg(table: Table) -> Any:
    from pyiceberg.table import StaticTable

    if table.directory:
        return StaticTable.from_metadata(str(table.directory))
    return connect_pyiceberg().load_table((NAMESPACE, table.name))


class Reader(ABC):
    name: str

    @abstractmethod
    def read(self, table: Table) -> pa.Table: ...

    @abstractmethod
    def find(self, table: Table, probes: list[Probe]) -> list[list[int]]:
        """For each probe, the ids that a scan with its filter returns."""


class Ours(Reader):
    name = "mergeinsert"

    def read(self, table: Table) -> pa.Table:
        return read_ours(table)

    def find(self, table: Table, probes: list[Probe]) -> list[list[int]]:
        return [read_ours(table, "--columns", "id", "--where", probe.sql)["id"].to_pylist() for probe in probes]


class PyIceberg(Reader):
    name = "pyiceberg"

    def read(self, table: Table) -> pa.Table:
        return load_pyiceberg(table).scan().to_arrow()

    def find(self, table: Table, probes: list[Probe]) -> list[list[int]]:
        from pyiceberg import expressions

        loaded, build = load_pyiceberg(table), cast(Any, expressions)
        filters = [build.IsNull(name) if value is None else build.EqualTo(name, value) for name, value in probes]
        return [loaded.scan(each, selected_fields=("id",)).to_arrow()["id"].to_pylist() for each in filters]


class DuckDB(Reader):
    name = "DuckDB"

    def read(self, table: Table) -> pa.Table:
        return self.run(table, "from {t}")

    def find(self, table: Table, probes: list[Probe]) -> list[list[int]]:
        return [self.run(table, f"select id from {{t}} where {probe.sql}")["id"].to_pylist() for probe in probes]

    def connect(self, table: Table) -> Any:
        db = connect_duckdb("avro", "httpfs", "iceberg")
        if not table.directory:
            endpoint = os.environ["MERGEINSERT_CATALOG"]
            db.execute(f"attach if not exists '' as rest (type iceberg, endpoint '{endpoint}', authorization_type none)")
        return db

    def run(self, table: Table, statement: str) -> pa.Table:
        """Runs a statement in which {t} stands for the table."""
        name = f"iceberg_scan('{table}')" if table.directory else table.sql
        return self.connect(table).execute(statement.replace("{t}", name)).to_arrow_table()


OURS, PYICEBERG, DUCKDB = Ours(), PyIceberg(), DuckDB()


class Spark(Reader):
    """Spark in a child process, sized for tiny tables. Its tables without a catalog are in `directories`."""

    name = "Spark"

    def __init__(self, folder: Path, directories: Path) -> None:
        from pyspark.sql import SparkSession

        folder.mkdir(parents=True, exist_ok=True)
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        java_options = [*QUICK_START, "-XX:ReservedCodeCacheSize=256m", "-Xms1g", f"-Djava.io.tmpdir={folder}"]
        settings = {
            "driver.memory": "1g",
            "driver.host": "127.0.0.1",
            "driver.extraClassPath": f"{os.environ['ICEBERG_JARS']}/spark/*",
            "driver.extraJavaOptions": " ".join(java_options),
            "ui.enabled": "false",
            "ui.showConsoleProgress": "false",
            "log.level": "OFF",
            "buffer.pageSize": "1m",
            "sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
            "sql.catalogImplementation": "in-memory",
            "sql.warehouse.dir": str(folder),
            "sql.session.timeZone": "UTC",
            "sql.shuffle.partitions": "1",
            "sql.adaptive.enabled": "false",
            "sql.artifact.isolation.enabled": "false",
            "sql.ui.explainMode": "simple",
            "sql.maxPlanStringLength": "1000",
            # On a few rows, compiling a query takes longer than interpreting it.
            "sql.codegen.wholeStage": "false",
            "sql.codegen.factoryMode": "NO_CODEGEN",
        }
        catalogs = {
            "rest": {"type": "rest", "uri": os.environ["MERGEINSERT_CATALOG"], "rest-metrics-reporting-enabled": "false"},
            "directories": {"type": "hadoop", "warehouse": str(directories)},
        }
        for catalog, options in catalogs.items():
            settings[f"sql.catalog.{catalog}"] = "org.apache.iceberg.spark.SparkCatalog"
            for name, value in (
                options | {"cache-enabled": "false", "io-impl": "org.apache.iceberg.hadoop.HadoopFileIO"}
            ).items():
                settings[f"sql.catalog.{catalog}.{name}"] = value
        builder = SparkSession.builder.master("local[1]")
        session: Any = builder.config(map={f"spark.{name}": value for name, value in settings.items()}).getOrCreate()
        self.session, self.iceberg = session, session._jvm.org.apache.iceberg

    def run(self, table: Table, *statements: str) -> None:
        """Runs statements in which {t} stands for the table."""
        for statement in statements:
            self.session.sql(statement.replace("{t}", table.sql)).collect()

    def call(self, table: Table, procedure: str, *arguments: str) -> list[Any]:
        listed = ", ".join([f"table => '{table.sql}'", *arguments])
        return list(self.session.sql(f"call {table.catalog}.system.{procedure}({listed})").collect())

    def select(self, table: Table, query: str) -> pa.Table:
        return self.session.sql(query.replace("{t}", table.sql)).toArrow()

    def read(self, table: Table) -> pa.Table:
        return self.select(table, "select * from {t}")

    def find(self, table: Table, probes: list[Probe]) -> list[list[int]]:
        scans = [f"select {number} as probe, id from {{t}} where {probe.sql}" for number, probe in enumerate(probes)]
        found = self.select(table, " union all ".join(scans)).to_pylist()
        return [[row["id"] for row in found if row["probe"] == number] for number in range(len(probes))]

    def load(self, table: Table) -> Any:
        """The table in Iceberg's Java library, for what SQL cannot say."""
        return self.iceberg.spark.Spark3Util.loadIcebergTable(self.session._jsparkSession, table.sql)

    def delete_by_equality(self, table: Table, rows: list[dict[str, Any]], partition: dict[str, Any] | None = None) -> None:
        """Commits an equality delete file. Without a partition it is global, and the first spec must have no fields."""
        java, loaded = self.iceberg, self.load(table)
        schema = loaded.schema().select(list(rows[0]))
        ids = self.session.sparkContext._gateway.new_array(self.session._jvm.int, len(rows[0]))
        for position, name in enumerate(rows[0]):
            ids[position] = schema.findField(name).fieldId()
        spec = loaded.spec() if partition else loaded.specs().get(0)
        factory = java.data.GenericFileWriterFactory.Builder(loaded).equalityFieldIds(ids).equalityDeleteRowSchema(schema)
        file = java.io.OutputFileFactory.builderFor(loaded, 1, 1).format(java.FileFormat.PARQUET).build().newOutputFile()
        key = self._record(spec.partitionType(), partition) if partition else None
        writer = factory.build().newEqualityDeleteWriter(file, spec, key)
        for row in rows:
            writer.write(self._record(schema.asStruct(), row))
        writer.close()
        loaded.newRowDelta().addDeletes(writer.toDeleteFile()).commit()

    def _record(self, struct: Any, values: dict[str, Any]) -> Any:
        by_id = {struct.field(name).fieldId(): value for name, value in values.items() if value is not None}
        return self.iceberg.SingleValueParser.fromJson(struct, json.dumps(by_id))
