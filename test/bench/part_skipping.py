"""The time queries with sales partitioned by month, and with a BRIN index on its date."""

import part_heap
import workload
from harness import Session
from measure import Bench, Table


def partition_by_month(session: Session) -> None:
    months = session.rows("""
        SELECT month::date, (month + '1 month')::date
        FROM generate_series(timestamp '2019-01-01', '2025-12-01', '1 month') AS month""")
    with session.connection.transaction():
        session.run("CREATE SCHEMA monthly")
        session.run("CREATE TABLE monthly.sales (LIKE heap.sales) PARTITION BY RANGE (sold_on)")
        for first, after in months:
            session.run(f"""
                CREATE TABLE monthly.sales_{first:%Y_%m} PARTITION OF monthly.sales
                FOR VALUES FROM ('{first}') TO ('{after}')""")
        session.run("INSERT INTO monthly.sales TABLE heap.sales")
    session.run("VACUUM (FREEZE, ANALYZE) monthly.sales")


def run(bench: Bench) -> list[Table]:
    scale = bench.options.scale or 1
    queries = {n: q for n, q in workload.queries(bench).items() if n.startswith("time_")}
    table = Table(f"Scale {scale}, milliseconds.", ["Query", "stock", "pg_sieve", "Speed-up"])

    def measure(layout: str, schemas: str) -> None:
        engines = part_heap.engines(bench, scale, schemas)
        for name, sql in queries.items():
            part_heap.add(table, f"{name}, {layout}", bench.compare(sql, engines))

    with workload.database(bench, scale, heap=True) as session:
        if not workload.exists(session, "monthly.sales"):
            partition_by_month(session)
        measure("partitioned", "monthly, heap")
        session.run("CREATE INDEX IF NOT EXISTS by_date ON heap.sales USING brin (sold_on)")
        try:
            measure("BRIN", "heap")
        finally:
            session.run("DROP INDEX heap.by_date")
    return [table]
