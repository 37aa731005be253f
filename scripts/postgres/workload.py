"""Changes the tables of a database at random."""

from __future__ import annotations

import datetime
import decimal
import random
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

EPOCH = datetime.datetime(2020, 1, 1)
KEYS = 60

# The type of each column, and a way to make a value. The last three can be long enough to go to TOAST.
COLUMNS: dict[str, tuple[str, Callable[[random.Random], object]]] = {
    "name": ("varchar(20)", lambda r: r.choice(["", "NULL", 'é "q"\\\n', "0012"])),
    "price": ("numeric(22,2)", lambda r: decimal.Decimal(r.randint(-(10**21), 10**21) >> r.randrange(70)).scaleb(-2)),
    "ratio": ("double precision", lambda r: r.uniform(-1, 1)),
    "active": ("boolean", lambda r: r.random() < 0.5),
    "day": ("date", lambda r: EPOCH.date() + datetime.timedelta(days=r.randint(-30_000, 3000))),
    "seen": ("timestamp", lambda r: EPOCH + datetime.timedelta(microseconds=r.randrange(10**14))),
    "seen_ms": ("timestamp(3)", lambda r: EPOCH + datetime.timedelta(milliseconds=r.randrange(10**11))),
    "paid": ("timestamptz", lambda r: EPOCH.replace(tzinfo=datetime.UTC) + datetime.timedelta(seconds=r.randrange(10**8))),
    "opens": ("time", lambda r: datetime.time(r.randrange(24), 30, 0, r.choice([0, 250_000]))),
    "token": ("uuid", lambda r: uuid.UUID(int=r.getrandbits(128))),
    "notes": ("text", lambda r: r.randbytes(r.choice([3, 1500])).hex()),
    "photo": ("bytea", lambda r: r.randbytes(r.choice([0, 5, 3000]))),
    "scores": ("integer[]", lambda r: [r.choice([None, 7, -1]) for _ in range(r.choice([0, 2, 1200]))]),
}
LONG_COLUMNS = list(COLUMNS)[-3:]


@dataclass(frozen=True)
class Table:
    name: str
    truncates: bool  # format version 1 of wal2json does not log them
    moves_toast: bool  # a change of key leaves long values alone, so its place among the runs matters


TABLES = [
    Table(f"items_{'truncated' if truncates else 'kept'}_{'partial' if moves_toast else 'whole'}", truncates, moves_toast)
    for truncates in (False, True)
    for moves_toast in (False, True)
]


class Workload:
    def __init__(self, db: Any, seed: int) -> None:
        self.db, self.random, self.columns = db, random.Random(seed), dict(COLUMNS)

    def create_tables(self) -> None:
        columns = ", ".join(f"{name} {kind}" for name, (kind, _) in COLUMNS.items())
        uncompressed = ", ".join(f"alter {name} set storage external" for name in LONG_COLUMNS)
        for table in TABLES:
            self.db.execute(f"create table {table.name} (id bigint primary key, {columns})")
            self.db.execute(f"alter table {table.name} {uncompressed}")

    def fill(self) -> None:
        for table in TABLES:
            for key in range(KEYS // 2):
                self.insert(table, key)

    def run(self, transactions: int) -> None:
        for number in range(transactions):
            if number == transactions * 2 // 3:
                self.add_column()
            with self.db.transaction(force_rollback=self.random.random() < 0.05):
                for _ in range(self.random.randint(1, 8)):
                    self.change(self.random.choice(TABLES))
            if number == transactions // 3:
                self.db.execute("truncate " + ", ".join(table.name for table in TABLES if table.truncates))

    def add_column(self) -> None:
        self.columns["added"] = ("smallint", lambda r: r.randrange(100))
        for table in TABLES:
            self.db.execute(f"alter table {table.name} add added smallint")

    def change(self, table: Table) -> None:
        keys = {key for (key,) in self.db.execute(f"select id from {table.name}")}
        key, other, dice = self.random.randrange(KEYS), self.random.randrange(KEYS), self.random.random()
        if key not in keys:
            self.insert(table, key)
        elif dice < 0.2:
            self.db.execute(f"delete from {table.name} where id = %s", [key])
        elif dice < 0.5 and other not in keys:
            self.update(table, key, {"id": other} | self.values([] if table.moves_toast else LONG_COLUMNS))
        else:
            self.update(table, key, self.values(self.random.sample(list(self.columns), 2)))

    def values(self, columns: list[str]) -> dict[str, object]:
        return {name: None if self.random.random() < 0.15 else self.columns[name][1](self.random) for name in columns}

    def insert(self, table: Table, key: int) -> None:
        row = {"id": key} | self.values(list(self.columns))
        self.db.execute(f"insert into {table.name} ({', '.join(row)}) values ({', '.join(f'%({c})s' for c in row)})", row)

    def update(self, table: Table, key: int, row: dict[str, object]) -> None:
        self.db.execute(f"update {table.name} set {', '.join(f'{c} = %({c})s' for c in row)} where id = {key}", row)
