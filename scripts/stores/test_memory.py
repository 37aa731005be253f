"""Transfers stay inside the memory bound, with the source, the table and the change feed all in one store."""

import pytest

from bench.data import write_table
from bench.measure import measure


@pytest.mark.parametrize("pool_mib", [16, 150])
def test_peak_memory(url, long, pool_mib, tmp_path):
    if pool_mib > 16 and not long:
        pytest.skip("only the long form has the rows to fill this pool")
    write_table(tmp_path / "rows", 1_000_000 if long else 200_000)
    commands = {
        "create": ("merge", f"{url}/a", tmp_path / "rows", "--on", "uid"),
        "copy": ("merge", f"{url}/b", f"{url}/a", "--on", "uid", "--change-feed"),
        "update": ("merge", f"{url}/b", f"{url}/a", "--when-matched", "update set qty = source.qty + 1, note = source.note"),
        "export": ("scan", f"{url}/b", "-o", f"{url}/export.parquet"),
        "partition": ("merge", f"{url}/c", f"{url}/a", "--on", "uid", "--derive", "p = id % 40", "--partition-by", "p"),
    }
    for name, command in commands.items():
        measured = measure(*command, pool_mib=pool_mib)
        print(f"{name}, pool of {pool_mib} MiB: {measured.peak_mib} MiB")
        assert not measured.over_bound, name
