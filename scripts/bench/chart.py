"""Draws the first table of a Markdown page that starts with a "Workload" column: chart.py PAGE IMAGE."""

from __future__ import annotations

import itertools
import sys
from pathlib import Path

import matplotlib.pyplot as plt

# For each column of the table: its colour, and the shape of its marks. Ours are the filled ones.
PEERS = {"delta-rs": ("#d55e00", "o"), "DuckLake": ("#e69f00", "^")}
OURS = {"rewrite": ("#0072b2", "o"), "vectors": ("#009e73", "^"), "vectors, indexed": ("#004d38", "v")}


def read_table(page: Path) -> list[dict[str, str]]:
    lines = itertools.dropwhile(
        lambda line: not line.startswith("| Workload | delta-rs"), page.read_text().splitlines()
    )
    header, _, *rows = (
        [cell.strip(" `") for cell in line.strip("|").split("|")] for line in itertools.takewhile(bool, lines)
    )
    return [dict(zip(header, row, strict=True)) for row in rows]


def main() -> None:
    rows = read_table(Path(sys.argv[1]))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mergeinsert", "font.family": "sans-serif"})
    figure, axes = plt.subplots(figsize=(9, 3.8), layout="constrained")
    for name, (colour, shape) in (OURS | PEERS).items():
        timed = [(float(row[name]), place) for place, row in enumerate(rows) if row[name][0].isdigit()]
        label, fill = (f"mergeinsert: {name}", colour) if name in OURS else (name, "white")
        seconds, places = zip(*timed, strict=True)
        axes.scatter(seconds, places, s=70, marker=shape, edgecolors=colour, facecolors=fill, label=label, zorder=2)
    axes.set_yticks(range(len(rows)), [row["Workload"] for row in rows])
    axes.invert_yaxis()
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Seconds for one merge into 10 million rows (log scale; left is faster)")
    axes.grid(color="#e5e5e5")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(sys.argv[2], metadata={"Date": None})


if __name__ == "__main__":
    main()
