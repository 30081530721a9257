"""Sixteen pgbench clients join and write while workers are terminated and queries cancelled.

    test/run python test/stress/soak.py [SECONDS]

pgbench drops a client at its first error, so cancels and timeouts go to two sessions beside it.
"""

import os
import random
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from statistics import median

import scenario

from harness import PARALLEL, Cluster, psycopg, scratch_directory

CLIENTS = 16
ROWS = 120_000
MEGABYTE = 1 << 20
# The allocator may keep 16 MB of freed memory, and the server opens a table's forks late.
ALLOWED_GROWTH = {"contexts": MEGABYTE, "resident": 16 * MEGABYTE, "descriptors": 8}
SETTINGS = PARALLEL | {
    "max_worker_processes": 16,
    "max_parallel_workers": 12,
    "autovacuum": "on",
    "autovacuum_naptime": "10s",
    "jit": "off",
    "log_min_error_statement": "panic",
    # Segments are then files in the data directory, where they can be counted.
    "dynamic_shared_memory_type": "mmap",
}
SCRIPTS = {
    "join@9": """\\set number random(1, :checks)
        SELECT run_check(:number, (random() * 2)::int, random() < 0.3,
                         CASE WHEN random() < 0.7 THEN 'auto' ELSE 'pread' END);""",
    "write@1": f"\\set first random(0, {ROWS})\nSELECT churn(:first);",
    "sample@2": "SELECT take_sample();",
}


def run_pgbench(cluster: Cluster, database: str, checks: int, seconds: int) -> str:
    folder = scratch_directory()
    for name, script in SCRIPTS.items():
        (folder / name.split("@")[0]).write_text(script)
    files = [f"--file={folder / name}" for name in SCRIPTS]
    options = [f"--client={CLIENTS}", f"--time={seconds}", f"--define=checks={checks}"]
    return cluster.tool("pgbench", "--no-vacuum", "--username=postgres", *options, *files, database)


def run_victim(cluster: Cluster, database: str, checks: int, load: Future[str]) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    with cluster.connect(database) as session:
        session.run("SET application_name = victim")
        while not load.done():
            try:
                session.run("RESET statement_timeout; SELECT take_sample()")
                session.run("SET statement_timeout = %s", int(2 ** random.uniform(1, 12)))
                session.run("SELECT run_check(%s, 2, false, 'auto')", random.randint(1, checks))
            except psycopg.errors.QueryCanceled as error:
                outcomes["timeout" if "timeout" in str(error) else "cancel"] += 1
    return outcomes


def disturb(cluster: Cluster, load: Future[str]) -> None:
    with cluster.connect() as session:
        while not load.done():
            time.sleep(random.uniform(0, 0.6))
            session.run("""
                SELECT pg_terminate_backend(pid) FROM (
                  SELECT pid FROM pg_stat_activity WHERE backend_type = 'parallel worker'
                  ORDER BY random() LIMIT 1) AS one;
                SELECT pg_cancel_backend(pid) FROM pg_stat_activity
                WHERE application_name = 'victim' AND backend_type = 'client backend'
                AND random() < 0.3""")


def growth(samples: list[tuple[int, int]]) -> float:
    """The most that a session's median rose, from its second third to its last."""
    by_session = defaultdict(list)
    for pid, value in samples:
        by_session[pid].append(value)
    return max(
        median(values[-third:]) - median(values[third : 2 * third])
        for values in by_session.values()
        if (third := len(values) // 3)
    )


def main(seconds: int) -> int:
    with Cluster(SETTINGS) as cluster, ThreadPoolExecutor(4) as pool:
        session = cluster.new_database()
        scenario.create_tables(session, scratch_directory(), ROWS)
        scenario.create_checks(session)
        session.run(Path(__file__).with_suffix(".sql").read_text())
        checks = session.value("SELECT count(*) FROM checks")
        segments = len(os.listdir(cluster.data / "pg_dynshmem"))

        load = pool.submit(run_pgbench, cluster, session.database, checks, seconds)
        victims = [pool.submit(run_victim, cluster, session.database, checks, load) for _ in "ab"]
        disturber = pool.submit(disturb, cluster, load)
        load.result()
        disturber.result()
        outcomes = sum((victim.result() for victim in victims), Counter[str]())
        outcomes.update(dict(session.rows("SELECT outcome, count(*) FROM outcomes GROUP BY 1")))
        print(dict(outcomes))

        troubles = scenario.server_troubles(cluster.log_text())
        for outcome in ["right answer", "write", "worker terminated", "cancel", "timeout"]:
            if not outcomes[outcome]:
                troubles.append(f"the run was too short for a {outcome}")
        for measure, allowed in ALLOWED_GROWTH.items():
            grown = growth(session.rows(f"SELECT pid, {measure} FROM samples ORDER BY taken"))
            print(f"{measure} grew by at most {grown:.0f}")
            if grown > allowed:
                troubles.append(f"{measure} grew by more than {allowed}")
        # The server's own statistics may have taken one more.
        if len(os.listdir(cluster.data / "pg_dynshmem")) > segments + 1:
            troubles.append("shared memory segments were left behind")
    print("\n".join(troubles) or "passed")
    return bool(troubles)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 600))
