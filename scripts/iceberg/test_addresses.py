"""The ways to name a table of the catalog."""

import pytest

from iceberg.checks import expect_rows, notes
from iceberg.engines import NAMESPACE, OURS, connect_pyiceberg, load_pyiceberg
from support import merge, read_ours, run

pytestmark = pytest.mark.short


def test_a_catalog_by_its_name_in_pyicebergs_settings(table, catalog, tmp_path, monkeypatch):
    (tmp_path / ".pyiceberg.yaml").write_text(f"catalog:\n  lake:\n    uri: {catalog}\n")
    with monkeypatch.context() as changed:
        changed.setenv("PYICEBERG_HOME", str(tmp_path))
        changed.delenv("MERGEINSERT_CATALOG")
        assert merge(table, notes([1], "a"), "--on", "id", "--catalog", "lake")["created"]
    expect_rows(table, notes([1], "a"), OURS)


def test_a_nested_namespace(table):
    connect_pyiceberg().create_namespace(("outer", "inner"))
    merge(f"iceberg://outer.inner.{table.name}", notes([1], "a"), "--on", "id")
    assert len(connect_pyiceberg().load_table(("outer", "inner", table.name)).scan().to_arrow()) == 1


def test_the_directory_of_a_catalogs_table_is_read_only(table):
    merge(table, notes([1], "a"), "--on", "id")
    merge(table, notes([1], "b"))
    directory = load_pyiceberg(table).location().removeprefix("file://")
    assert read_ours(directory)["note"].to_pylist() == ["b"]
    for command in ["merge", directory, "-"], ["vacuum", directory, "--retain", "0s", "--force"]:
        refused = run(*command, stdin=b"id,note\n1,c\n", check=False)
        assert refused.returncode == 6 and b"catalog" in refused.stderr, refused
    expect_rows(table, notes([1], "b"), OURS)


def test_a_merge_that_fails_creates_no_table(table):
    assert run("merge", table, "-", "--on", "id", stdin=b"id\n1\n1\n", check=False).returncode == 3
    assert not connect_pyiceberg().table_exists((NAMESPACE, table.name))
