"""Stock PostgreSQL on heap tables, pg_sieve on Parquet with filters off and on, and DuckDB."""

import workload
from measure import Bench, Table, group_means, ratio


def run(bench: Bench) -> list[Table]:
    scale = bench.options.scale or 1
    folder = workload.files(bench, scale)
    with workload.database(bench, scale, heap=True) as session:
        workload.attach(session, folder, "analyzed")
    off = {"sieve.enabled": "off"}
    engines = {
        "Stock, heap": workload.session_on(bench, scale, "heap", off).rows,
        "Parquet, filters off": workload.session_on(bench, scale, "analyzed", off).rows,
        "Parquet, filters on": workload.session_on(bench, scale, "analyzed").rows,
        "DuckDB": workload.duckdb_engine(folder),
    }
    table = Table(f"Scale {scale}, milliseconds.", ["Query", *engines, "Over off", "Over DuckDB"])

    def add(name: str, row: dict[str, float]) -> None:
        _, unfiltered, ours, duckdb = row.values()
        table.add(name, *row.values(), ratio(unfiltered, ours), ratio(duckdb, ours))

    times = {}
    for name, sql in workload.queries(bench).items():
        times[name] = bench.compare(sql, engines)
        add(name, times[name])
    for group, row in group_means(times).items():
        add(f"**{group}**", row)
    return [table]
