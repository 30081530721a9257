"""Runs the benchmark's parts: each part_NAME.py has a run(bench) that returns its tables."""

import argparse
import importlib
import os
import re
from pathlib import Path

import chart
from harness import ROOT, Cluster
from measure import Bench

PARTS = [path.stem.removeprefix("part_") for path in sorted(ROOT.glob("test/bench/part_*.py"))]
SETTINGS = {
    "shared_buffers": "4GB",
    "work_mem": "64MB",
    "jit": "off",
    "max_parallel_workers_per_gather": 1,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("test/bench/run")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--scale", type=int, help="instead of each part's own")
    parser.add_argument("--queries", default="", help="a regular expression for their names")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each query")
    parser.add_argument("--best", action="store_true", help="the best run, not the median")
    parser.add_argument("--keys", action="store_true", help="dimensions have primary keys")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--write", action="store_true", help="update doc/performance.md")
    options = parser.parse_args()
    for part in set(options.parts) - set(PARTS):
        parser.error(f"no part is named {part}")
    return options


def replace_section(page: Path, part: str, text: str) -> None:
    pattern = re.compile(f"(<!-- {part} -->\n).*?(<!-- end -->)", re.S)
    page.write_text(pattern.sub(lambda found: f"{found[1]}{text}\n{found[2]}", page.read_text()))


def main() -> None:
    options = parse_options()
    settings = SETTINGS | dict(setting.split("=", 1) for setting in options.set)
    data = Path(os.environ["SIEVE_BENCH_DATA"])
    data.mkdir(parents=True, exist_ok=True)
    bench = Bench(options, Cluster(settings, Path(os.environ["PGHOST"])), data)
    for part in options.parts or PARTS:
        module = importlib.import_module(f"part_{part}")
        print(f"\n## {part}: {module.__doc__}")
        with bench.cluster:
            tables = module.run(bench)
        if options.write and tables:
            replace_section(ROOT / "doc/performance.md", part, "\n\n".join(map(str, tables)))

    if bench.means.keys() == chart.PANELS.keys():
        path = ROOT / ("doc" if options.write else "build") / "performance.svg"
        chart.draw(bench.means, path)
        print(f"\nchart: {path}")


if __name__ == "__main__":
    main()
