"""Draws each group's speed-up over its peer, for doc/performance.md."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from measure import Times

PANELS = {
    "heap": ("Heap tables, over stock PostgreSQL", "stock", {"pg_sieve": "pg_sieve"}),
    "parquet": (
        "Parquet, over DuckDB",
        "DuckDB",
        {"analyzed": "after ANALYZE", "attached": "straight after sieve.attach"},
    ),
}
COLOURS = ["#336791", "#9dc3e0"]


def draw(means: dict[str, Times], path: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pg_sieve"})
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for number, (part, groups) in enumerate(means.items(), start=1):
        title, peer, series = PANELS[part]
        axes = figure.add_subplot(1, len(means), number)
        width = 0.8 / len(series)
        for place, (engine, label) in enumerate(series.items()):
            offset = (place + 0.5) * width - 0.4
            bars = axes.bar(
                [index + offset for index in range(len(groups))],
                [row[peer] / row[engine] for row in groups.values()],
                width,
                label=label,
                color=COLOURS[place],
            )
            axes.bar_label(bars, fmt="%.1fx", fontsize=8)
        axes.axhline(1, color="black", linewidth=0.8, linestyle="--")
        axes.set_xticks(range(len(groups)), list(groups))
        axes.set(title=title, ylabel="times faster")
        axes.margins(y=0.2)
        axes.spines[["top", "right"]].set_visible(False)
        if len(series) > 1:
            axes.legend(frameon=False, fontsize=8)
    figure.savefig(path, metadata={"Date": None})
