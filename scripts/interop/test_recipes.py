"""Runs the DuckDB and Polars blocks of docs/recipes.md on the table that its first recipe makes."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import connect_duckdb

ROOT = Path(__file__).resolve().parents[2]


def first_block(language):
    return re.search(rf"^```{language}\n(.*?)^```$", (ROOT / "docs/recipes.md").read_text(), re.M | re.S)[1]


@pytest.fixture(autouse=True)
def orders(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "testdata", tmp_path / "testdata")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/mergeinsert").symlink_to(Path(os.environ["MERGEINSERT"]).resolve())
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    subprocess.run(["bash", "-euc", first_block("sh")], check=True)


def test_duckdb():
    rows = connect_duckdb().execute(first_block("sql")).fetchall()
    assert [(key, str(total)) for key, _, total in rows] == [(1, "19.90"), (2, "250.00"), (4, "64.00")]


def test_polars():
    names = {}
    exec(first_block("python"), names)
    assert names["shipped"]["customer"].to_list() == ["Ada", "Bo", "Dara"]
