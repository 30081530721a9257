"""Statements that change or lock rows, with Parquet sources. Stock PostgreSQL on a heap copy of
the source is the oracle, also for rows that are rechecked after a concurrent update."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Any

from harness import FORCED, ClusterTest, Node, Session, require, wait_until

pa = require("pyarrow")
pq = require("pyarrow.parquet")

ROWS = 60_000
TOTALS = "(SELECT k / 2 AS k, sum(amount) AS amount FROM {source} GROUP BY 1)"
GROUPS = "(SELECT g AS k, sum(amount) AS amount FROM {source} GROUP BY 1)"
MERGE = "MERGE INTO target t USING {source} s ON s.k = t.k"

# Each has a join that gives a filter. Row 3 of the target is the one that is fought over.
JOINS = [
    "UPDATE target t SET v = v + s.amount FROM {source} s WHERE s.k = t.k",
    "UPDATE target t SET v = v + s.amount FROM {source} s WHERE s.k = t.k AND s.g >= t.v",
    # Columns that only the scan's conditions use, pushed or not, are needed for the recheck too.
    "UPDATE target t SET v = v + 1 FROM {source} s WHERE s.k = t.k AND s.g < 40"
    " AND length(s.name) > 1 RETURNING t.id, s.price",
    "UPDATE target t SET v = v + 1 FROM {source} s WHERE s.k = t.k RETURNING t.id, s::text",
    "UPDATE target t SET note = s::text FROM {source} s WHERE s.k = t.k",
    "UPDATE target t SET v = 1 FROM {source} s WHERE s.k = t.k AND s::text LIKE '%name%'",
    "UPDATE target t SET v = 1 FROM {source} s WHERE s.k = t.k AND s::text > t.note",
    "UPDATE target t SET v = v + 1 FROM {source} s WHERE s.k = t.k"
    " RETURNING t.id, (SELECT s::text || n FROM generate_series(1, 1) n)",
    "UPDATE target t SET v = v + s.amount + u.g FROM {source} s, {source} u"
    " WHERE s.k = t.k AND u.k = s.k + 1",
    "DELETE FROM target t USING {source} s WHERE s.k = t.k AND t.v = 0 RETURNING t.id, s.name",
    MERGE + " WHEN MATCHED AND t.v = 0 THEN UPDATE SET v = s.amount WHEN MATCHED THEN DELETE",
    MERGE + " WHEN MATCHED THEN UPDATE SET note = s::text",
    "SELECT t.*, s.name FROM target t JOIN {source} s USING (k) FOR UPDATE OF t",
    "SELECT t.*, s.name FROM target t JOIN {source} s USING (k) ORDER BY s, id FOR UPDATE OF t",
    "WITH gone AS (DELETE FROM target t USING {source} s WHERE s.k = t.k RETURNING t.v, s.g)"
    " SELECT g, sum(v) FROM gone GROUP BY g",
]
# The engine runs a part of each. A subplan runs again in the recheck, for the new row.
SUBQUERIES = [
    f"UPDATE target t SET v = v + s.amount FROM {GROUPS} s WHERE s.k = t.id",
    f"UPDATE target t SET v = v + s.amount FROM {TOTALS} s WHERE s.k = t.k",
    f"WITH s AS MATERIALIZED {TOTALS} UPDATE target t SET v = v + amount FROM s WHERE s.k = t.k",
    "UPDATE target t SET v = v + (SELECT sum(s.amount) FROM {source} s JOIN picked p USING (g)"
    " WHERE s.k < t.k) WHERE id < 6",
    "UPDATE target t SET v = v + (SELECT count(*) FROM {source} JOIN picked USING (g))",
    f"MERGE INTO target t USING {GROUPS} s ON s.k = t.id WHEN MATCHED THEN UPDATE"
    " SET v = v + amount WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.k, amount)",
]
OTHERS = [
    # A CTE with a reader that is rechecked, and others that are not or that run again whole.
    f"WITH s AS {GROUPS} UPDATE target t SET v = v + s.amount + m.most FROM s,"
    " (SELECT max(amount) AS most FROM s JOIN picked ON g = k) m WHERE s.k = t.id",
    f"WITH s AS {GROUPS} UPDATE target t SET v = v + (SELECT sum(a.amount) FROM s a"
    " JOIN s b USING (k) WHERE a.k < t.k / 20) WHERE id < 6",
    "UPDATE target t SET v = v + s.n FROM (SELECT k, rank() OVER (PARTITION BY g ORDER BY k) AS n"
    " FROM {source} WHERE k < 9000) s WHERE s.k = t.k",
    "UPDATE target t SET v = v + s.g FROM (SELECT * FROM {source} ORDER BY amount LIMIT 600) s"
    " WHERE s.k = t.k",
    "UPDATE target t SET v = v + s.g FROM (SELECT k, g FROM {source} WHERE k < 400 UNION ALL"
    " SELECT k, g FROM {source} WHERE k >= 400) s WHERE s.k = t.k",
    "SELECT t.*, s.name FROM target t JOIN {source} s USING (k) WHERE v = 0"
    " ORDER BY s.amount LIMIT 4 FOR UPDATE OF t",
    # The whole row is used beneath an outer join, for a condition above it.
    "UPDATE target t SET v = v + 1 FROM picked p LEFT JOIN (SELECT k, coalesce(s::text, '') AS text"
    " FROM {source} s) q ON q.k = p.g WHERE t.id = p.g AND coalesce(q.text, t.note) LIKE '%name%'",
    "DELETE FROM target WHERE k IN (SELECT k FROM {source} WHERE g < 40)",
    "UPDATE target t SET v = (SELECT amount FROM {source} WHERE k >= t.k ORDER BY k LIMIT 1)"
    " WHERE id < 6",
    "UPDATE target t SET v = (SELECT sum(p.g) FROM picked p JOIN picked q USING (g)"
    " WHERE p.g < t.k - 200) WHERE id < 6",
    "DELETE FROM target t WHERE NOT EXISTS (SELECT FROM {source} s WHERE s.k = t.k AND s.g < 4)",
    "MERGE INTO target t USING (SELECT * FROM {source} WHERE k BETWEEN 295 AND 305) s ON s.k = t.k"
    " WHEN MATCHED THEN UPDATE SET v = v + amount"
    " WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.k, amount, name)",
]
RIVALS = [
    "UPDATE target SET v = 2 WHERE id IN (3, 4, 5)",
    "UPDATE target SET k = 500 WHERE id = 3",  # a key that the filter has
    "UPDATE target SET k = 301 WHERE id = 3",  # one that it lacks
    "DELETE FROM target WHERE id = 3",
]


def has_engine(nodes: list[Node]) -> bool:
    return any(node.get("Custom Plan Provider") == "SieveBatch" for node in nodes)


class Changes(ClusterTest):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        keys = range(ROWS)
        table = pa.table(
            {
                "k": pa.array(keys, pa.int32()),
                "g": pa.array([k % 47 for k in keys], pa.int32()),
                "amount": [k * 3 for k in keys],
                "name": [f"name {k}" for k in keys],
                "price": pa.array([Decimal(k) / 4 for k in keys], pa.decimal128(12, 2)),
            }
        )
        pq.write_table(table, cls.dir / "all.parquet", row_group_size=5000)
        pq.write_table(table[400:], cls.dir / "late.parquet", row_group_size=5000)
        pq.write_table(table[:400], cls.dir / "early.parquet")
        cls.db.attach("files", cls.dir / "all.parquet")
        cls.db.run(f"""
            CREATE TABLE heap AS TABLE files;
            CREATE TABLE parts (LIKE heap) PARTITION BY RANGE (k);
            CREATE FOREIGN TABLE early PARTITION OF parts FOR VALUES FROM (0) TO (400)
                SERVER sieve OPTIONS (path '{cls.dir}/early.parquet');
            CREATE FOREIGN TABLE late PARTITION OF parts DEFAULT
                SERVER sieve OPTIONS (path '{cls.dir}/late.parquet');
            CREATE TABLE picked AS SELECT generate_series(1, 9, 2) AS g;
            CREATE TABLE target (id int, k int, v bigint, note text);
        """)
        cls.fill_target()
        cls.db.run("ANALYZE heap, picked, target")

    @classmethod
    def fill_target(cls) -> None:
        cls.db.run("DELETE FROM target")
        cls.db.run("INSERT INTO target SELECT i, i * 100, 0, '' FROM generate_series(1, 12) i")

    def explain(self, sql: str) -> list[Node]:
        with self.db.connection.transaction(force_rollback=True):
            return self.db.nodes(sql)

    def outcome(self, session: Session, sql: str, rival: str) -> Any:
        """Runs the statement while the rival holds its rows, which it then commits."""
        self.fill_target()
        with ThreadPoolExecutor(1) as pool:
            with self.db.connection.transaction():
                self.db.run(rival)
                running = pool.submit(session.run, sql)
                waits = "SELECT pg_blocking_pids(%s) <> '{}'"
                wait_until(lambda: running.done() or self.db.value(waits, session.pid))
                self.assertFalse(running.done(), running.done() and running.exception() or sql)
            result = running.result()
        returned = sorted(result.fetchall()) if result.description else result.rowcount
        return returned, self.db.rows("SELECT * FROM target ORDER BY id, k")

    def check_rechecks(self, statements: list[str], sources: list[str]) -> None:
        stock, ours = self.connect(), self.connect()
        stock.set({"sieve.enabled": "off", "jit": "off"})
        ours.set(FORCED | {"jit": "off"})
        for sql in statements:
            for rival in RIVALS:
                expected = self.outcome(stock, sql.format(source="heap"), rival)
                for source in sources:
                    with self.subTest(sql=sql, rival=rival, source=source):
                        outcome = self.outcome(ours, sql.format(source=source), rival)
                        self.assertEqual(outcome, expected)

    def test_joins_are_rechecked_as_in_stock(self) -> None:
        self.check_rechecks(JOINS, ["files", "parts", "heap"])

    def test_subqueries_are_rechecked_as_in_stock(self) -> None:
        self.check_rechecks(SUBQUERIES + OTHERS, ["files", "heap"])

    def test_a_filtered_target_is_rechecked_as_in_stock(self) -> None:
        self.db.run("CREATE TABLE few AS SELECT * FROM heap WHERE k IN (300, 500); ANALYZE few")
        statements = [
            "UPDATE target t SET v = v + s.amount FROM few s WHERE s.k = t.k AND t.v <> 2",
            "UPDATE target t SET v = v + s.amount FROM few s WHERE s.k = t.k AND t.k < 400 + t.v",
            "MERGE INTO target t USING few s ON s.k = t.k WHEN MATCHED THEN UPDATE SET v = v + 1"
            " WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.k, amount)",
        ]
        self.db.set(FORCED)
        for sql in statements:
            scans = [n for n in self.explain(sql) if n.get("Custom Plan Provider") == "SieveScan"]
            self.assertGreater(scans[0]["Rows Removed by Runtime Filter"], 0, sql)
            self.assertEqual(scans[0]["Alias"], "t")
        self.check_rechecks(statements, ["few"])

    def test_a_semi_join_filters_large_files(self) -> None:
        keys = pa.array(range(8 * ROWS), pa.int32())
        pq.write_table(pa.table({"k": keys, "g": keys}), self.dir / "large.parquet")
        self.db.attach("large", self.dir / "large.parquet")
        self.fill_target()
        sql = "DELETE FROM target WHERE k IN (SELECT k FROM {source})"
        nodes = self.explain(sql.format(source="large"))
        self.assertGreater(sum(n.get("Rows Removed by Runtime Filter", 0) for n in nodes), ROWS)
        stock = self.connect()
        stock.set({"sieve.enabled": "off"})
        for rival in RIVALS:
            self.assertEqual(
                self.outcome(self.connect(), sql.format(source="large"), rival),
                self.outcome(stock, sql.format(source="heap"), rival),
            )

    def test_joins_are_filtered(self) -> None:
        self.fill_target()
        for settings in ({}, FORCED):
            self.db.set(settings)
            for sql in JOINS:
                for source in ("files", "parts"):
                    nodes = self.explain(sql.format(source=source))
                    removed = sum(n.get("Rows Removed by Runtime Filter", 0) for n in nodes)
                    self.assertGreater(removed, ROWS / 2, (sql, source, settings))

    def test_only_the_columns_named_are_read(self) -> None:
        def columns_read(sql: str) -> set[str]:
            nodes = self.db.nodes(sql, "COSTS OFF")
            return {name for node in nodes for name in node.get("Columns Read", [])}

        for source in ("files", "parts"):
            statements = [sql.format(source=source) for sql in JOINS]
            self.assertEqual(columns_read(statements[0]), {"k", "amount"})
            self.assertEqual(columns_read(statements[2]), {"k", "g", "name", "price"})
            self.assertEqual(len(columns_read(statements[3])), 5)
            self.assertEqual(columns_read(statements[10]), {"k", "amount"})
            if self.db.version >= 17:
                sql = MERGE.format(source=source) + " WHEN NOT MATCHED BY SOURCE THEN DELETE"
                self.assertEqual(columns_read(sql), {"k"})

    def test_the_engine_runs_subqueries(self) -> None:
        self.db.set(FORCED)
        for sql in SUBQUERIES:
            for source in ("files", "heap"):
                self.assertTrue(has_engine(self.explain(sql.format(source=source))), (sql, source))

    def test_the_engine_fills_new_tables(self) -> None:
        query = "SELECT g, sum(amount) AS total FROM {} JOIN picked USING (g) GROUP BY g"
        with self.db.using({"sieve.enabled": "off"}):
            expected = sorted(self.db.rows(query.format("heap")))
        self.db.run("CREATE TABLE sums (g int PRIMARY KEY, total numeric)")
        for source in ("files", "heap"):
            select = query.format(source)
            for sql, table in (
                (f"CREATE TABLE made AS {select}", "made"),
                (f"CREATE MATERIALIZED VIEW made AS {select}", "made"),
                (f"INSERT INTO sums {select}", "sums"),
                (f"INSERT INTO sums {select} ON CONFLICT (g) DO UPDATE SET total = 0", "sums"),
                (f"WITH new AS (INSERT INTO sums {select} RETURNING g) TABLE new", "sums"),
            ):
                with self.db.connection.transaction(force_rollback=True):
                    self.assertTrue(has_engine(self.db.nodes(sql)), sql)
                    self.assertEqual(sorted(self.db.rows(f"TABLE {table}")), expected, sql)
