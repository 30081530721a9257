"""A table's partitions cost little memory each, and a short query on them is planned once."""

from itertools import product

from harness import SERIAL, ClusterTest

PARTITIONS = 40
ROWS = 3000
CONSTANTS = " ".join(f"WHEN {n} THEN '{n}'" for n in range(20))
CONDITIONS = [
    "n * id > 5 AND upper(s) > '3'",
    f"CASE id % 30 {CONSTANTS} END < s",
    "to_char(day, 'Dy') <> 'Mon' AND kind ~ '1.*'",
]
TOTALS = "SELECT max(s || kind) || sum(n * id) FROM {} WHERE {}"
# The sums are taken when the query has given its row, and is still open.
MEMORY = """SELECT sum(total_bytes) FILTER (WHERE name IN ('pg_sieve batch', 'pg_sieve vectors')),
        sum(total_bytes) FILTER (WHERE name = 'ExecutorState')
    FROM ({} OFFSET 0) AS query (answer), LATERAL
        (SELECT * FROM pg_backend_memory_contexts WHERE answer IS NOT NULL OFFSET 0) AS contexts"""


class ManyPartitions(ClusterTest):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.dir.chmod(0o777)
        cls.db.run(f"""
            CREATE SERVER disk FOREIGN DATA WRAPPER sieve
                OPTIONS (scope '{cls.dir}/', writable 'on');
            CREATE TABLE heap (id int, n numeric, s text, kind text, day date)
                PARTITION BY RANGE (id);
            CREATE TABLE files (LIKE heap) PARTITION BY RANGE (id)""")
        for table in ("heap", "files"):
            for part in range(PARTITIONS):
                bounds = f"FROM ({part * ROWS}) TO ({(part + 1) * ROWS})"
                cls.db.run(f"CREATE TABLE {table}{part} PARTITION OF {table} FOR VALUES {bounds}")
            cls.db.run(f"""INSERT INTO {table} SELECT i, i / 4.0, md5(i::text), i % 500,
                date '2024-01-01' + i % 300 FROM generate_series(0, {PARTITIONS * ROWS - 1}) i""")
        for part in range(PARTITIONS):
            cls.db.run(f"SELECT sieve.archive('files{part}', '{cls.dir}/{part}.parquet')")
        cls.db.run("CREATE INDEX ON heap (id); ANALYZE heap, files")

    def check_memory(self, sql: str, node: str) -> None:
        kinds = [node.get("Custom Plan Provider") for node in self.db.nodes(sql, "COSTS off")]
        self.assertLessEqual({"SieveBatch", node}, set(kinds))
        self.assert_stock_answer(sql)
        ((vectors, executor),) = self.db.rows(MEMORY.format(sql))
        self.assertLess(vectors, 1 << 20)
        self.assertLess(executor, 5 << 20)

    def test_a_scan_that_has_ended_frees_its_vectors(self) -> None:
        self.db.set(SERIAL)
        for table, condition in product(("heap", "files"), CONDITIONS):
            with self.subTest(condition, table=table):
                self.check_memory(TOTALS.format(table, condition), "SieveAppend")

    def test_so_does_an_index_scan(self) -> None:
        self.db.set(SERIAL | {"enable_seqscan": "off"})
        self.check_memory(TOTALS.format("heap", "id > 0"), "SieveRows")

    def test_a_rescan_makes_them_again(self) -> None:
        """A recursive term is one of the few that run before their first rescan."""
        self.db.set(SERIAL | {"enable_nestloop": "off", "sieve.force": "on", "jit": "off"})
        for table, condition in product(("heap", "files"), CONDITIONS):
            sql = f"""WITH RECURSIVE r (k, c) AS (SELECT 1, '' UNION SELECT k + 1, left(s, 1)
                FROM r JOIN {table} ON id % 99 = k WHERE k < 3 AND {condition}) TABLE r"""
            with self.subTest(condition, table=table):
                (scan,) = (n for n in self.db.nodes(sql) if n.get("Relation Name") == f"{table}1")
                self.assertNotEqual(scan["Node Type"], "Seq Scan")
                self.assertGreater(scan["Actual Loops"], 1)
                self.assert_stock_answer(sql)

    def test_a_short_query_is_planned_once(self) -> None:
        self.db.set(SERIAL)
        self.db.run("""
            CREATE TABLE small (id int, part int) PARTITION BY LIST (part);
            CREATE INDEX ON small (id);
            CREATE FUNCTION planned() RETURNS int IMMUTABLE LANGUAGE plpgsql
                AS $$ BEGIN RAISE NOTICE 'planned'; RETURN 1; END $$""")
        for part in range(300):
            self.db.run(f"CREATE TABLE small{part} PARTITION OF small FOR VALUES IN ({part})")
        self.db.run("INSERT INTO small SELECT i, i % 300 FROM generate_series(1, 200000) i")
        self.db.run("ANALYZE small")
        notices: list[object] = []
        self.db.connection.add_notice_handler(notices.append)
        for sql, plans in (
            ("SELECT sum(part + planned()) FROM small WHERE id < 900", 1),
            ("SELECT sum(a.part + planned()) FROM small a JOIN small b USING (id)", 2),
        ):
            with self.subTest(sql), self.db.using({"enable_hashjoin": "off"}):
                notices.clear()
                self.assertGreater(self.db.nodes(sql, "COSTS")[0]["Total Cost"], 2000)
                self.assertEqual(len(notices), plans)
