"""The other engines: Spark with Iceberg's Java library, pyiceberg and DuckDB."""

from __future__ import annotations

import functools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from iceberg.catalog import QUICK_START
from support import connect_duckdb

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


def read_pyiceberg(table: Table, where: str = "true") -> pa.Table:
    return load_pyiceberg(table).scan(row_filter=where).to_arrow()


@functools.cache
def connect_duckdb_iceberg() -> Any:
    return connect_duckdb("avro", "httpfs", "iceberg")


@functools.cache
def attach_duckdb() -> Any:
    """The connection, with the REST catalog attached as `rest`."""
    endpoint = os.environ["MERGEINSERT_CATALOG"]
    return connect_duckdb_iceberg().execute(f"attach '' as rest (type iceberg, endpoint '{endpoint}', authorization_type none)")


def read_duckdb(table: Table, where: str = "true") -> pa.Table:
    if table.directory:
        return connect_duckdb_iceberg().execute(f"from iceberg_scan(?) where {where}", [str(table)]).to_arrow_table()
    return attach_duckdb().execute(f"from {table.sql} where {where}").to_arrow_table()


class Spark:
    """Spark in a child process, sized for tiny tables. Its tables without a catalog are in `directories`."""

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
        self.session: Any = builder.config(map={f"spark.{name}": value for name, value in settings.items()}).getOrCreate()
        self.iceberg = self.session._jvm.org.apache.iceberg

    def run(self, table: Table, *statements: str) -> None:
        """Runs statements in which {t} stands for the table."""
        for statement in statements:
            self.session.sql(statement.replace("{t}", table.sql)).collect()

    def call(self, table: Table, procedure: str, *arguments: str) -> list[Any]:
        listed = ", ".join([f"table => '{table.sql}'", *arguments])
        return list(self.session.sql(f"call {table.catalog}.system.{procedure}({listed})").collect())

    def select(self, table: Table, query: str) -> pa.Table:
        return self.session.sql(query.replace("{t}", table.sql)).toArrow()

    def read(self, table: Table, where: str = "true") -> pa.Table:
        return self.select(table, f"select * from {{t}} where {where}")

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
