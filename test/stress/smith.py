"""Runs sqlsmith's random queries with filters forced, looking for crashes and internal errors.

    test/run python test/stress/smith.py [SECONDS [SEED]]

The queries call any function of the server, so they run as a role that may only read the tables.
"""

import contextlib
import itertools
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator

import scenario

from harness import PARALLEL, SERIAL, Cluster, Session, psycopg, scratch_directory

ROWS = 240
INTERNAL_ERROR = "XX000"
SETTINGS = {
    "sieve.force": "on",
    "enable_nestloop": "off",
    "temp_file_limit": "200MB",
    "jit": "off",
    "log_min_error_statement": "panic",
}


def random_queries(cluster: Cluster, database: str, seconds: int, seed: int) -> Iterator[str]:
    target = f"--target=host={cluster.host} dbname={database} user=reader"
    options = ["--dry-run", "--exclude-catalog", f"--seed={seed}"]
    deadline = time.monotonic() + seconds
    with subprocess.Popen(
        ["sqlsmith", target, *options], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as smith:
        assert smith.stdout is not None
        query = ""
        for line in smith.stdout:
            query += line
            if line.endswith(";\n"):
                yield query
                query = ""
            if time.monotonic() > deadline:
                break
        smith.terminate()


def error_of(session: Session, query: str, settings: dict[str, object]) -> psycopg.Error | None:
    failure = None
    try:
        session.run("BEGIN")
        session.set(settings | {"statement_timeout": "300ms"})
        session.run(query)
    except psycopg.Error as error:
        if session.connection.closed:
            print(query)
            raise
        failure = error
    # On a busy machine even this can time out.
    while session.connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
        with contextlib.suppress(psycopg.errors.QueryCanceled):
            session.run("ROLLBACK")
    return failure


def main(seconds: int = 600, seed: int = 1) -> int:
    outcomes: Counter[str] = Counter()
    troubles = []
    with Cluster(SETTINGS) as cluster:
        with cluster.new_database() as owner:
            scenario.create_tables(owner, scratch_directory(), ROWS)
            owner.run("""
                DELETE FROM dim WHERE key % 25 <> 0;
                CREATE ROLE reader LOGIN;
                GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader""")
        session = cluster.connect(owner.database, "reader")
        queries = random_queries(cluster, owner.database, seconds, seed)
        for query, mode in zip(queries, itertools.cycle([SERIAL, PARALLEL])):
            session.run("SELECT sieve.stats_reset()")
            error = error_of(session, query, mode)
            outcomes["failed" if error else "ran"] += 1
            outcomes["filtered"] += session.value("SELECT filters_built > 0 FROM sieve.stats()")
            if error and error.sqlstate == INTERNAL_ERROR:
                stock = error_of(session, query, mode | {"sieve.enabled": "off"})
                if stock is None or stock.sqlstate != INTERNAL_ERROR:
                    troubles.append(f"{error}\n{query}")
        troubles += scenario.server_troubles(cluster.log_text())
    print(dict(outcomes))
    assert outcomes["filtered"]
    print("\n".join(troubles) or "passed")
    return bool(troubles)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
