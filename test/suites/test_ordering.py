"""Sorts, windows, shared CTEs and range joins give stock's rows, spilled and in parallel too."""

from collections import Counter

from harness import FORCED, PARALLEL, SERIAL, ClusterTest

ROWS = 40_000
MODES = {
    "serial": SERIAL | {"work_mem": "64MB"},
    "parallel": PARALLEL | {"work_mem": "64MB"},
    "spilled": PARALLEL | {"work_mem": "64kB", "hash_mem_multiplier": 1},
}
TABLES = f"""
    SELECT setseed(0.5);
    CREATE TABLE events AS SELECT i AS id,
        nullif((random() * 3000)::int, 7) AS who,
        (random() * 4)::int2 AS kind,
        nullif(repeat('k', i % 19) || (random() * 500)::int, '9') AS word,
        CASE WHEN i % 997 = 0 THEN 'NaN' WHEN i % 991 = 0 THEN 1e30
             WHEN i % 89 > 0 THEN (random() * 2000 - 1000)::numeric(8, 2) END AS amount,
        CASE i % 500 WHEN 1 THEN 'NaN' WHEN 2 THEN '-Infinity' WHEN 3 THEN NULL
             ELSE (random() * 800)::int / 4.0::float8 - 99.125 END AS ratio,
        CASE i % 5000 WHEN 1 THEN 'infinity' WHEN 2 THEN '-infinity' WHEN 3 THEN NULL
             ELSE timestamp '2024-03-01' + (random() * 24 * 60)::int * interval '1 hour' END AS at,
        md5(i::text)::uuid AS tag,
        CASE WHEN i % 10000 = 0 THEN repeat(md5(i::text), 3000) END AS long
    FROM generate_series(1, {ROWS}) AS i;
    CREATE TABLE bands AS SELECT i AS band, i * 400 AS low, i * 400 + i % 3 * 300 AS high,
        date '2024-03-01' + i AS day FROM generate_series(0, 59) AS i;
    INSERT INTO bands VALUES (60, NULL, 9, NULL), (61, 9, NULL, 'infinity'),
        (62, 39990, 2147483647, '5000000-01-01'), (63, -2147483648, 5, '-infinity');
    ANALYZE;
"""
BY_WHO = "PARTITION BY who ORDER BY at, id"


def digest(query):
    """Nothing relies on the order of the query's rows."""
    return f"SELECT count(*), sum(hashtext(concat(a, b, c))) FROM ({query}) AS t (a, b, c)"


class Ordering(ClusterTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.db.run(TABLES)

    def setUp(self):
        super().setUp()
        self.db.set({"jit": "off", "timezone": "America/New_York"})

    def check(self, query, provider, in_order=False):
        """Returns, for each mode, the topmost node of that kind."""
        collect = list if in_order else Counter
        with self.db.using(SERIAL | {"sieve.enabled": "off"}):
            expected = collect(self.db.text_rows(query))
        found = {}
        for mode, settings in MODES.items():
            with self.db.using(settings):
                self.assertTrue(collect(self.db.text_rows(query)) == expected, f"{mode}: {query}")
                nodes = self.db.nodes(query, "ANALYZE, VERBOSE, TIMING off")
            ours = [node for node in nodes if node.get("Custom Plan Provider") == provider]
            self.assertTrue(ours and ours[0]["Actual Loops"] > 0, f"{mode}: {query}")
            found[mode] = ours[0]
        return found

    def providers(self, query):
        return [node.get("Custom Plan Provider") for node in self.db.nodes(query)]

    def test_sorts(self):
        for keys in (
            "who, id",
            "word DESC NULLS LAST, id",
            'word COLLATE "C", tag',
            "amount DESC, ratio NULLS FIRST, id",
            "kind, at DESC, long, id",
            "tag",
        ):
            query = f"SELECT id, word, md5(long) FROM events ORDER BY {keys}"
            nodes = self.check(query, "SieveSort", in_order=True)
            self.assertEqual(nodes["serial"]["Disk Usage"], 0)
            self.assertGreater(nodes["spilled"]["Disk Usage"], 0)

    def test_a_bounded_or_scrolled_sort_is_left_alone(self):
        query = "SELECT id FROM events ORDER BY tag"
        self.assertIn("SieveSort", self.providers(query))
        self.assertNotIn("SieveSort", self.providers(f"{query} LIMIT 5"))
        expected = self.db.rows(f"{query} LIMIT 3")
        with self.db.connection.transaction():
            self.db.run(f"DECLARE c CURSOR FOR {query}; MOVE 4 IN c")
            self.assertEqual(self.db.rows("FETCH BACKWARD ALL c"), expected[::-1])

    def test_a_bounded_sort_that_never_runs_needs_no_collation(self) -> None:
        self.db.run(
            """CREATE TABLE conflicting AS
            SELECT n, n::text COLLATE "C" AS a, n::text COLLATE "POSIX" AS b
            FROM generate_series(1, 3000) n; ANALYZE conflicting"""
        )
        sql = """SELECT n FROM (SELECT n, x.a || y.b AS word
            FROM conflicting x JOIN conflicting y USING (n)) s ORDER BY word LIMIT"""
        with self.db.using(FORCED | SERIAL):
            self.assertEqual(self.db.rows(f"{sql} 0"), [])
            self.assertEqual(self.db.error(f"{sql} 1").sqlstate, "42P22")

    def test_window_functions(self):
        for calls in (
            f"row_number() OVER ({BY_WHO}), lag(word, 2, 'none') OVER ({BY_WHO})",
            "rank() OVER (PARTITION BY word ORDER BY kind), ntile(4) OVER (ORDER BY id)",
            f"sum(amount) OVER ({BY_WHO}), min(word) OVER (PARTITION BY who)",
            f"avg(id) OVER ({BY_WHO} ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING), 1",
            "count(amount) OVER (PARTITION BY who ORDER BY kind GROUPS 1 PRECEDING), 1",
            f"last_value(md5(long)) OVER ({BY_WHO}), cume_dist() OVER ({BY_WHO})",
        ):
            nodes = self.check(digest(f"SELECT id, {calls} FROM events"), "SieveWindow")
            self.assertEqual(nodes["serial"]["Rows Computed Singly"], 0, calls)

    def test_frames_by_values(self):
        """The times span a change to summer time, and have NULLs and infinities."""
        for order, frame in (
            ("who", "RANGE 90 PRECEDING"),
            ("who-1500 DESC", "RANGE BETWEEN 50 PRECEDING AND 7 PRECEDING"),
            ("who NULLS FIRST", "RANGE BETWEEN 0 FOLLOWING AND 9223372036854775807 FOLLOWING"),
            ("at", "RANGE BETWEEN '1 day 2 hours' FOLLOWING AND UNBOUNDED FOLLOWING"),
            (
                "at::date DESC NULLS LAST",
                "RANGE BETWEEN '36 hours' PRECEDING AND '1 day' PRECEDING",
            ),
            ("at::timestamptz", "RANGE BETWEEN '3 days' PRECEDING AND '72 hours' FOLLOWING"),
            ("at DESC", "RANGE BETWEEN CURRENT ROW AND '1 month' FOLLOWING"),
            ("amount", "RANGE BETWEEN UNBOUNDED PRECEDING AND 2.5 PRECEDING"),
            ("ratio DESC", "RANGE BETWEEN 0.25 PRECEDING AND 1 FOLLOWING"),
        ):
            key = order.split()[0]
            query = f"""SELECT id, sum(id) OVER w, last_value({key}) OVER w FROM events
                WHERE id % 5000 < 600 WINDOW w AS (PARTITION BY kind ORDER BY {order} {frame})"""
            nodes = self.check(digest(query), "SieveWindow")
            self.assertEqual(nodes["serial"]["Rows Computed Singly"], 0, query)

    def test_frame_that_starts_before_the_first_timestamp(self):
        query = """SELECT max(sum) FROM (
            SELECT sum(id) OVER (ORDER BY at RANGE '9000000 days' PRECEDING)
            FROM events WHERE id < 50) AS frames"""
        with self.db.using(FORCED):
            nodes = self.db.nodes(query, "COSTS OFF")
            self.assertIn("SieveWindow", [node.get("Custom Plan Provider") for node in nodes])
            self.assertEqual(self.db.error(query).message_primary, "timestamp out of range")

    def test_what_a_window_leaves_to_postgresql(self):
        others = "sum(id) OVER (PARTITION BY who ORDER BY id ROWS 9 PRECEDING EXCLUDE CURRENT ROW)"
        nodes = self.check(digest(f"SELECT id, {others}, 1 FROM events"), "SieveWindow")
        self.assertEqual(nodes["parallel"]["Rows Computed Singly"], ROWS)

        large = "SELECT id, sum(id) OVER (PARTITION BY kind), 1 FROM events"
        nodes = self.check(digest(large), "SieveWindow")
        self.assertEqual(nodes["parallel"]["Rows Computed Singly"], 0)
        self.assertEqual(nodes["spilled"]["Rows Computed Singly"], ROWS)

    def test_a_window_keeps_an_order_that_is_asked_for(self):
        query = f"SELECT id, rank() OVER ({BY_WHO}) FROM events"
        nodes = self.check(f"{query} ORDER BY who, at, id", "SieveSort", in_order=True)
        self.assertNotIn("Divided By", nodes["parallel"])
        nodes = self.check(digest(query.replace("id,", "id, 1,", 1)), "SieveSort")
        self.assertEqual(nodes["parallel"]["Divided By"], ["events.who"])

    def test_first_rows_of_each_group(self):
        for call, test, highest in (
            ("row_number() OVER (PARTITION BY kind ORDER BY tag)", "n = 1", 1),
            ("rank() OVER (PARTITION BY kind ORDER BY who)", "n < 30", 29),
            ("dense_rank() OVER (PARTITION BY word ORDER BY kind DESC)", "2 >= n", 2),
            ("rank() OVER (ORDER BY at)", "n <= 9", 9),
            ("row_number() OVER (PARTITION BY kind ORDER BY tag)", "n > 3", None),
        ):
            ranked = f"SELECT * FROM (SELECT id, 1, {call} AS n FROM events) AS r WHERE {test}"
            nodes = self.check(digest(ranked), "SieveSort")
            self.assertEqual(nodes["serial"].get("Highest Rank"), highest, call)

        counted = (
            f"SELECT id, count(*) OVER w, rank() OVER w AS n FROM events WINDOW w AS ({BY_WHO}"
        )
        whole = f"SELECT * FROM ({counted} ROWS BETWEEN 1 PRECEDING AND 5 FOLLOWING)) r WHERE n < 3"
        self.assertNotIn("Highest Rank", self.check(digest(whole), "SieveSort")["serial"])

    def test_a_bound_on_ranks_reaches_workers(self):
        self.db.run("""
            CREATE FUNCTION in_leader() RETURNS int STABLE PARALLEL RESTRICTED LANGUAGE plpgsql
            AS $$ BEGIN RETURN (pg_backend_pid() = current_setting('my.pid')::int)::int; END $$""")
        self.db.set({"my.pid": self.db.pid, "parallel_leader_participation": "off"})
        ranked = f"SELECT id, 1, rank() OVER ({BY_WHO}) AS n FROM events"
        query = digest(f"SELECT * FROM ({ranked}) AS r WHERE n <= {{}}")
        self.check(query.format("(SELECT count(*) FROM bands WHERE band < 3)"), "SieveWindow")
        self.db.set(PARALLEL)
        self.assert_stock_answer(query.format("in_leader()"))

    def test_a_window_stops_at_a_bound_on_ranks(self):
        calls = "sum(kind) OVER w, rank() OVER w AS n FROM events WINDOW w AS (ORDER BY id)"
        query = digest(f"SELECT * FROM (SELECT id, {calls}) AS r WHERE n < 5")
        self.assertEqual(self.check(query, "SieveWindow")["spilled"]["Rows Computed Singly"], 4)

    def test_first_rows_in_an_index_order_read_no_others(self):
        self.db.run("""
            CREATE TABLE pages AS SELECT i * 7919 % 200000 AS id, i % 25000 AS who, md5(i::text)
            FROM generate_series(1, 200000) AS i;
            CREATE INDEX ON pages (id);
            CREATE INDEX ON pages (who)""")
        self.addCleanup(self.db.run, "DROP TABLE pages")
        self.db.run("VACUUM ANALYZE pages")
        self.db.run("RESET ALL")
        ranked = "SELECT * FROM (SELECT *, {} AS n FROM pages) AS r WHERE n {}"
        counts = "WITH c AS MATERIALIZED (SELECT who, count(*) FROM pages GROUP BY 1 ORDER BY 1)"
        for query in (
            ranked.format("row_number() OVER (ORDER BY id)", "BETWEEN 41 AND 60"),
            ranked.format("dense_rank() OVER (ORDER BY who DESC)", "= 2"),
            f"{counts} SELECT * FROM c LIMIT 10",
        ):
            with self.subTest(query):
                nodes = self.db.nodes(query, "ANALYZE, TIMING off")
                (scan,) = (node for node in nodes if node.get("Relation Name") == "pages")
                self.assertIn("Index Name", scan)
                self.assertLess(scan["Actual Rows"], 100)
        # SELECT INTO and SQL functions take the first row of these, and plan them as any other.
        for source in ("pages", "pages JOIN pages AS other USING (id)"):
            with self.subTest(source):
                self.assertNotIn("SieveSort", self.providers(f"SELECT * FROM {source} ORDER BY id"))
        for query in (
            "SELECT * FROM pages ORDER BY id % 7",
            ranked.format("row_number() OVER (ORDER BY who, id DESC NULLS LAST)", "> 60"),
            f"{counts} SELECT * FROM c ORDER BY count LIMIT 10",
        ):
            self.assertIn("SieveBatch", self.providers(query), query)

    def test_rows_past_a_bound_on_ranks_raise_no_error(self):
        self.db.set(SERIAL | {"work_mem": "64MB"})
        lower, upper = "(ORDER BY id, kind ROWS CURRENT ROW)", "(ORDER BY id)"
        for columns in (
            f"sum(1 / (id - 500)) OVER {lower}, 1, row_number() OVER {upper}",
            f"sum(1 / (id - 500)) OVER {lower}, sum(ratio) OVER {upper}, row_number() OVER {upper}",
            f"1 / (rank() OVER {lower} - 9), rank() OVER {upper}, rank() OVER {lower}",
        ):
            query = f"SELECT * FROM (SELECT {columns} AS n FROM events) AS r WHERE n < 5"
            self.assert_stock_answer(query)
            self.assert_stock_answer(digest(query))

    def test_toasted_keys_are_not_expanded(self):
        """The values take 20 MB, and a hundredth of that compressed."""
        self.db.run("""
            CREATE TABLE notes AS SELECT i AS id,
                (repeat('ab', i % 3 * 10000) || i % 7 || repeat(' ', i % 2))::bpchar AS note
            FROM generate_series(1, 1000) AS i;
            ANALYZE notes""")
        self.db.set({"sieve.force": "on", "temp_file_limit": "3MB"})
        self.check("SELECT id FROM notes ORDER BY note DESC, id", "SieveSort", in_order=True)
        calls = "rank() OVER (PARTITION BY note ORDER BY id), rank() OVER (ORDER BY id % 50, note)"
        self.check(digest(f"SELECT id, {calls} FROM notes"), "SieveWindow")

    def test_distinct_on(self):
        query = "SELECT DISTINCT ON (who) who, id, word FROM events ORDER BY who, at DESC, id"
        for nodes in self.check(query, "SieveSort", True), self.check(digest(query), "SieveSort"):
            self.assertEqual(nodes["serial"]["Highest Rank"], 1)
            self.assertEqual(nodes["serial"]["Actual Rows"], 3001)

    def test_shared_ctes(self):
        totals = "WITH t AS (SELECT who, kind, sum(id) AS s FROM events GROUP BY 1, 2) "
        for query in (
            "SELECT a.who, a.s, b.s FROM t a JOIN t b ON a.who = b.who AND a.kind > b.kind",
            "SELECT who, s, m FROM t JOIN (SELECT kind, max(s) m FROM t GROUP BY 1) g USING (kind)",
            ", u AS (SELECT who, min(s) s FROM t GROUP BY 1) "
            "SELECT t.who, u.s, v.s FROM t JOIN u USING (who) LEFT JOIN u v ON v.s = t.s",
        ):
            self.check(digest(totals + query), "SieveCTE")

    def test_a_cte_is_computed_for_what_its_readers_need(self):
        totals = "WITH t AS (SELECT who, kind, sum(id) AS s FROM events GROUP BY 1, 2) "
        self.db.set({"sieve.force": "on"})
        for readers, kinds in (
            ("t a JOIN t b USING (who) WHERE a.kind = 1 AND b.kind IN (2, 1 + 1)", "1, 2"),
            ("t a LEFT JOIN t b ON a.who = b.who AND b.kind = 3 WHERE a.kind < 1", "0, 3"),
            ("t a LEFT JOIN t b ON a.who = b.who AND b.kind = 3 AND a.kind = 1", "kind"),
            ("t a FULL JOIN t b ON a.s = b.s AND a.kind = 1 AND b.kind = 2", "kind"),
            ("t a JOIN t b USING (who) WHERE a.kind = 1 AND (b.kind = 2 OR b.s < 99)", "kind"),
        ):
            query = digest(f"{totals} SELECT a.who, a.s, b.s FROM {readers}")
            self.check(query, "SieveCTE")
            with self.db.using(SERIAL):
                (scan,) = (n for n in self.db.nodes(query) if n.get("Relation Name") == "events")
            needed = self.db.value(f"SELECT count(*) FROM events WHERE kind IN ({kinds})")
            self.assertEqual(scan["Actual Rows"], needed, readers)

    def test_a_cte_takes_the_keys_of_its_readers_joins(self):
        totals = "WITH t AS (SELECT who, kind, sum(id) AS s FROM events GROUP BY 1, 2) "
        first = "t a JOIN bands x ON a.who = x.band AND x.band < 3"
        self.db.set({"sieve.force": "on"})
        for second, needed in (
            ("JOIN t b ON a.kind = b.kind JOIN bands y ON y.band = b.who AND y.low = 4000", "10"),
            ("LEFT JOIN (t b JOIN bands y ON b.who = y.low AND y.band = 2) USING (kind)", "800"),
            ("JOIN (t b LEFT JOIN bands y ON b.who = y.low AND y.band = 2) USING (kind)", None),
            ("JOIN t b ON a.kind = b.kind JOIN bands y ON b.who < y.band AND y.low = 4000", None),
            ("JOIN t b ON a.kind = b.kind JOIN bands y ON b.kind = y.band AND y.low = 400", None),
            ("JOIN t b ON a.kind = b.kind JOIN bands y ON b.who = y.band", None),
        ):
            query = digest(f"{totals} SELECT a.who, a.s, b.s FROM {first} {second}")
            self.check(query, "SieveCTE")
            with self.db.using(SERIAL):
                (scan,) = (n for n in self.db.nodes(query) if n.get("Relation Name") == "events")
            rows = f"who IN (0, 1, 2, {needed})" if needed else "true"
            count = self.db.value(f"SELECT count(*) FROM events WHERE {rows}")
            self.assertEqual(scan["Actual Rows"], count, second)

    def test_a_cte_that_could_fail_is_computed_only_as_far_as_it_is_read(self):
        self.db.set(SERIAL)
        self.assert_stock_answer("""
            WITH t AS MATERIALIZED (SELECT band, 1 / (id - 39000) FROM events, bands WHERE band = 1)
            SELECT count(*) FROM (SELECT FROM t JOIN bands USING (band) LIMIT 5) AS few""")

    def test_range_joins(self):
        days = "generate_series(date '2024-03-01', '2024-04-09', '1 day') AS d"
        for source, columns in (
            ("events JOIN bands ON id BETWEEN low AND high", "id, band"),
            ("events LEFT JOIN bands ON id > low AND id < high AND band <> kind", "id, band"),
            ("bands LEFT JOIN events ON id >= low AND id < band + 500", "id, band"),
            ("events JOIN bands ON amount * 9 >= low AND amount * 9 < high", "id, band"),
            ("events JOIN bands ON ratio > band AND ratio <= low", "id, band"),
            ("events JOIN bands ON at >= day AND at::timestamptz(0) < day AND band > 9", "id, 1"),
            ("events JOIN bands ON at <= day AND band < id AND id < 90", "id, band"),
            (f"{days} LEFT JOIN events ON at >= d AND at < d + interval '1 day'", "id, d"),
            ("events WHERE NOT EXISTS (SELECT FROM bands WHERE id BETWEEN low AND high)", "id, 1"),
        ):
            source = source.replace("events", "(SELECT * FROM events WHERE id % 8 < 2 OR id < 9) e")
            nodes = self.check(digest(f"SELECT {columns}, 1 FROM {source}"), "SieveHashJoin")
            self.assertIn("Range Cond", nodes["serial"], source)

    def test_a_range_join_stays_within_its_budget(self):
        """Its index takes several times the memory of short rows."""
        self.db.set(SERIAL | {"work_mem": "1MB", "hash_mem_multiplier": 1})
        query = "SELECT count(*) FROM events a JOIN events b ON b.id BETWEEN a.id AND a.id"
        (join,) = (node for node in self.db.nodes(query) if "Range Cond" in node)
        self.assertGreater(join["Disk Usage"], 0)
        self.assertLess(join["Peak Memory Usage"], 1800)

    def test_a_range_join_of_two_large_sides(self):
        """Stock would compare 1.6 billion pairs."""
        query = "SELECT count(*), sum(b.id) FROM events a JOIN events b ON {}"
        with self.db.using({"sieve.enabled": "off"}):
            expected = self.db.rows(
                query.format("true, generate_series(0, 2) AS i WHERE b.id = a.id - i")
            )
        for mode, settings in MODES.items():
            with self.db.using(settings):
                self.assertEqual(
                    self.db.rows(query.format("b.id BETWEEN a.id - 2 AND a.id")), expected, mode
                )
