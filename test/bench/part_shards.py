"""Joins of local tables with sales behind postgres_fdw, on a shard with and without pg_sieve."""

import re

import workload
from harness import Session
from measure import Bench, Table, ratio

QUERIES = "star_brand|star_category|time_month|chain_wide_key|chain_text_key"
SHARDS = {"plain_shard": "", "sieve_shard": ", extensions 'pg_sieve'"}


def add_shard(session: Session, bench: Bench, name: str, options: str) -> None:
    """The shard is the same cluster, reached through its socket by a backend of its own."""
    startup = "" if options else "-c sieve.enabled=off"
    session.run(
        f"DROP SERVER IF EXISTS {name} CASCADE; CREATE SCHEMA IF NOT EXISTS {name};"
        f"CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %s, port '5432',"
        f" dbname %s, options %s, fetch_size '10000'{options});"
        f"CREATE USER MAPPING FOR postgres SERVER {name};"
        f"IMPORT FOREIGN SCHEMA heap LIMIT TO (sales) FROM SERVER {name} INTO {name};"
        f"ANALYZE {name}.sales",
        str(bench.cluster.host),
        session.database,
        startup,
    )


def run(bench: Bench) -> list[Table]:
    scale = bench.options.scale or 1
    with workload.database(bench, scale, heap=True) as session:
        session.run("CREATE EXTENSION IF NOT EXISTS postgres_fdw")
        for name, options in SHARDS.items():
            add_shard(session, bench, name, options)

    engines = {
        "Stock": workload.session_on(bench, scale, "plain_shard, heap", {"sieve.enabled": "off"}),
        "Plain shard": workload.session_on(bench, scale, "plain_shard, heap"),
        "Shard with pg_sieve": workload.session_on(bench, scale, "sieve_shard, heap"),
    }
    stock, plain, sieved = engines
    table = Table(
        f"Scale {scale}, `sales` behind postgres_fdw on the same machine, warm, milliseconds.",
        ["Query", stock, plain, "Speed-up", sieved, "Speed-up"],
    )
    for name, sql in workload.queries(bench).items():
        if re.fullmatch(QUERIES, name):
            row = bench.compare(sql, {engine: session.rows for engine, session in engines.items()})
            gains = [ratio(row[stock], row[engine]) for engine in (plain, sieved)]
            table.add(name, row[stock], row[plain], gains[0], row[sieved], gains[1])
    return [table]
