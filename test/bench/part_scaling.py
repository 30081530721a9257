"""Time and peak memory on Parquet, by scale and number of processes."""

import contextlib
import re
import threading
from pathlib import Path

import workload
from harness import Session
from measure import Bench, Table, group_means


def private_megabytes(pid: str) -> float:
    with contextlib.suppress(OSError):
        if found := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) / 1024
    return 0


def peak_megabytes(bench: Bench, session: Session, sql: str) -> float:
    """The most private memory in any of the server's processes, sampled while the query runs."""
    postmaster = (bench.cluster.data / "postmaster.pid").read_text().split()[0]
    children = Path(f"/proc/{postmaster}/task/{postmaster}/children")
    query = threading.Thread(target=session.rows, args=[sql])
    peak = 0.0
    query.start()
    while query.is_alive():
        peak = max(peak, *map(private_megabytes, children.read_text().split()))
        query.join(0.001)
    return peak


def run(bench: Bench) -> list[Table]:
    queries = workload.queries(bench)
    groups = list(dict.fromkeys(name.split("_")[0] for name in queries))
    table = Table(
        "Milliseconds, and the most private memory of any process in any query.",
        ["Scale, processes", *groups, "Peak MB", "Query at the peak"],
    )
    for scale in [bench.options.scale] if bench.options.scale else [1, 10]:
        with workload.database(bench, scale) as session:
            workload.attach(session, workload.files(bench, scale), "analyzed")
        for processes in (1, 2):
            settings = {"max_parallel_workers_per_gather": processes - 1}
            times, peaks = {}, {}
            for name, sql in queries.items():
                with workload.session_on(bench, scale, "analyzed", settings) as session:
                    peaks[name] = peak_megabytes(bench, session, sql)
                    times[name] = bench.compare(sql, {"pg_sieve": session.rows})
            means = [row["pg_sieve"] for row in group_means(times).values()]
            worst = max(peaks, key=peaks.__getitem__)
            table.add(f"{scale}, {processes}", *means, round(peaks[worst]), worst)
    return [table]
