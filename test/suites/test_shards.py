"""A coordinator and two real shard clusters: one plain, one with the extension."""

import shutil
import threading
from collections import Counter

from harness import ROOT, SERIAL, Cluster, ClusterTest, Node, Session, wait_until

ROWS = 20000
COLUMNS = "id int, k int, wide bigint, label text, price numeric, day date"
FACTS = f"""
    SELECT i AS id, CASE WHEN i % 97 <> 0 THEN i * 37 % 1000 END AS k,
           hashint8extended(i, 0) AS wide, 'label-' || i % 5000 AS label,
           (i % 700 / 4.0)::numeric AS price, date '2020-01-01' + i / 20 AS day
    FROM generate_series(1, {ROWS}) i"""
HOSTILE = [
    "it's",
    "'); DROP TABLE facts; --",
    'a","b',
    "back\\slash\\",
    "{brace,comma}",
    "NULL",
    "",
    " $1 ",
    " ORDER BY 1",
    "line\nbreak",
    "\u00e9\u4e2d\U0001f600",
]
HASH_JOINS = SERIAL | {"enable_mergejoin": "off", "enable_nestloop": "off", "sieve.force": "on"}


class Shards(ClusterTest):
    clusters: dict[str, Cluster]
    shards: dict[str, Session]

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        settings = {"shared_preload_libraries": "", "log_statement": "all"}
        cls.clusters = {
            name: cls.enterClassContext(Cluster(settings)) for name in ("plain", "sieved")
        }
        cls.shards = {name: cluster.connect() for name, cluster in cls.clusters.items()}
        cls.shards["sieved"].run("CREATE EXTENSION pg_sieve")
        cls.db.run("CREATE EXTENSION postgres_fdw")
        for name, cluster in cls.clusters.items():
            cls.add_server(name, cluster, ", extensions 'pg_sieve'" if name == "sieved" else "")
            cls.shards[name].run(f"CREATE TABLE facts AS {FACTS}; ANALYZE facts")
            cls.add_table(name, name, COLUMNS, "facts")

        # Four partitions, two on each shard.
        cls.db.run(f"CREATE TABLE spread ({COLUMNS}) PARTITION BY RANGE (id)")
        for part, name in enumerate(["plain", "sieved"] * 2):
            low, high = part * ROWS // 4 + 1, (part + 1) * ROWS // 4 + 1
            cls.shards[name].run(
                f"CREATE TABLE part_{part} AS SELECT * FROM facts WHERE id >= {low} AND id < {high}"
            )
            cls.db.run(
                f"CREATE FOREIGN TABLE part_{part} PARTITION OF spread"
                f" FOR VALUES FROM ({low}) TO ({high}) SERVER {name}"
            )
        cls.db.run(f"CREATE TABLE few AS SELECT * FROM ({FACTS}) f WHERE id % 1999 = 0")
        cls.db.run(f"CREATE TABLE many AS SELECT * FROM ({FACTS}) f WHERE id % 6 = 0")
        cls.db.run("ANALYZE few, many, plain, sieved, spread")

    @classmethod
    def add_server(cls, name: str, cluster: Cluster, options: str = "") -> None:
        cls.db.run(
            f"CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw"
            f" OPTIONS (host '{cluster.host}', port '5432', dbname 'postgres', fetch_size '700',"
            f" async_capable 'false'{options});"
            f"CREATE USER MAPPING FOR PUBLIC SERVER {name} OPTIONS (user 'postgres')"
        )

    @classmethod
    def add_table(cls, table: str, server: str, columns: str, remote: str) -> None:
        cls.db.run(
            f"CREATE FOREIGN TABLE {table} ({columns}) SERVER {server} OPTIONS (table_name %s)",
            remote,
        )

    def setUp(self) -> None:
        super().setUp()
        self.db.set(HASH_JOINS)

    def set_async(self) -> None:
        for name in self.clusters:
            self.db.run(f"ALTER SERVER {name} OPTIONS (SET async_capable 'true')")
            self.addCleanup(self.db.run, f"ALTER SERVER {name} OPTIONS (SET async_capable 'false')")

    def scans(self, sql: str) -> list[Node]:
        """The query's foreign scans, once its answer is known to be stock's."""
        self.assert_stock_answer(sql)
        nodes = self.db.nodes(sql, "ANALYZE, VERBOSE")
        return [node for node in nodes if node["Node Type"] == "Foreign Scan"]

    def join(self, table: str, keys: str, column: str, rest: str = "") -> Node:
        (scan,) = self.scans(f"SELECT f.* FROM {table} f JOIN {keys} d USING ({column}) {rest}")
        return scan

    def pair(self, server: str, ours: str, theirs: str, values: str, keys: str) -> Node:
        """Joins on a column that has one type here and another on the shard."""
        self.shards[server].run(
            f"DROP TABLE IF EXISTS odd; CREATE TABLE odd (v {theirs});"
            f"INSERT INTO odd SELECT {values} FROM generate_series(1, 3000) i"
        )
        self.db.run("DROP FOREIGN TABLE IF EXISTS odd; DROP TABLE IF EXISTS keys")
        self.add_table("odd", server, f"v {ours}", "odd")
        self.db.run(f"CREATE TABLE keys (v {ours}); INSERT INTO keys VALUES {keys}")
        self.db.run("ANALYZE odd, keys")
        scan = self.join("odd", "keys", "v")
        self.assertGreater(scan["Actual Rows"], 0)
        return scan

    def test_any_server_gets_a_list(self) -> None:
        for column in ("id", "k", "wide", "label", "price", "day"):
            with self.subTest(column):
                scan = self.join("plain", "few", column)
                self.assertIn(f"{column} = ANY ($1::", scan["Remote SQL"])
                self.assertEqual(scan["Remote Filters"], [f"{column}: list of 10"])
                self.assertEqual(scan["Remote Rows"], scan["Actual Rows"])
                self.assertLess(scan["Remote Rows"], 300)

    def test_past_the_list_limit_a_range_is_sent(self) -> None:
        self.db.set({"sieve.shard_list_limit": 5})
        for column in ("id", "label", "day"):
            with self.subTest(column):
                scan = self.join("plain", "few", column)
                self.assertEqual(scan["Remote Filters"], [f"{column}: range"])
                self.assertLess(scan["Remote Rows"], ROWS)
                removed = scan["Rows Removed by Runtime Filter"]
                self.assertEqual(scan["Remote Rows"], scan["Actual Rows"] + removed)

    def test_a_list_uses_the_shards_index(self) -> None:
        shard = self.shards["plain"]
        shard.run("CREATE INDEX by_wide ON facts (wide)")
        self.addCleanup(shard.run, "DROP INDEX by_wide")
        self.join("plain", "few", "wide")
        self.db.run("SELECT postgres_fdw_disconnect_all()")
        used = "SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname = 'by_wide'"
        wait_until(lambda: shard.value(used) > 0, 20)

    def test_a_server_with_the_extension_gets_the_whole_filter(self) -> None:
        for column, most in (("wide", 3333), ("label", 4 * 2500)):
            with self.subTest(column):
                scan = self.join("sieved", "many", column)
                self.assertIn(
                    f"sieve.might_contain($1::sieve.filter, {column})", scan["Remote SQL"]
                )
                self.assertRegex(scan["Remote Filters"][0], f"{column}: bloom filter of")
                self.assertLess(scan["Remote Rows"], most + ROWS // 100)
                self.assertGreater(self.join("plain", "many", column)["Remote Rows"], ROWS * 0.9)

    def test_a_shard_applies_the_filter_in_its_own_scans(self) -> None:
        shard = self.shards["sieved"]
        shard.attach("lake", shutil.copy(ROOT / "test/demo/sales.parquet", self.dir))
        shard.run(
            "CREATE TABLE heap AS SELECT product_id FROM lake LIMIT 20000; ANALYZE heap;"
            "CREATE VIEW removed AS SELECT rows_removed FROM sieve.stats()"
        )
        self.add_table("removed", "sieved", "rows_removed bigint", "removed")
        self.db.set({"sieve.shard_list_limit": 0})
        for table in ("heap", "lake"):
            self.add_table(table, "sieved", "product_id int", table)
            sql = f"SELECT count(*) FROM {table} WHERE product_id IN (SELECT k FROM few)"
            rows = shard.value(f"SELECT count(*) FROM {table}")
            keys = self.db.value("SELECT array_agg(k) FROM few")
            wanted = shard.value(f"SELECT count(*) FROM {table} WHERE product_id = ANY (%s)", keys)
            before = self.db.value("TABLE removed")
            self.assertEqual(self.db.value(sql), wanted)
            self.assertGreater(self.db.value("TABLE removed") - before, rows / 4, table)

    def test_the_most_selective_filter_goes_first_and_a_useless_one_not_at_all(self) -> None:
        self.db.set({"sieve.force": "off", "join_collapse_limit": 1})
        self.db.run(
            "CREATE TABLE days AS SELECT date '2020-01-01' + generate_series(0, 1100) AS day"
        )
        self.db.run("ANALYZE days")
        (scan,) = self.scans(
            "SELECT f.id FROM plain f JOIN days c USING (day) JOIN many b USING (id)"
            " JOIN few a ON a.k = f.k"
        )
        self.assertEqual(len(scan["Runtime Filters"]), 3)
        self.assertEqual(scan["Remote Filters"], ["k: list of 10", "id: list of 3333"])

    def test_a_filter_past_its_limit_is_not_sent(self) -> None:
        self.db.set({"sieve.shard_filter_limit": "1kB"})
        self.assertEqual(self.join("sieved", "many", "wide")["Remote Filters"], ["wide: range"])

    def test_a_server_that_lacks_what_it_lists(self) -> None:
        self.add_server("boastful", self.clusters["plain"], ", extensions 'pg_sieve'")
        self.add_table("boastful", "boastful", COLUMNS, "facts")
        self.db.run("ANALYZE boastful")
        self.assertEqual(self.join("boastful", "many", "wide")["Remote Filters"], ["wide: range"])

    def test_conditions_join_those_of_the_query(self) -> None:
        where = "WHERE f.label <> ' ORDER BY (' AND f.id > (SELECT 2500) OR f.id = 1999"
        scan = self.join("plain", "few", "k", where)
        self.assertRegex(scan["Remote SQL"], r"WHERE .*\$1.* AND \(k = ANY \(\$2::integer\[\]\)\)$")

    def test_a_sorted_scan_stays_sorted(self) -> None:
        self.db.set({"enable_mergejoin": "on", "enable_hashjoin": "off"})
        (scan,) = self.scans("SELECT f.id FROM few d JOIN plain f USING (id) ORDER BY id")
        self.assertRegex(scan["Remote SQL"], r"WHERE \(id = ANY .* ORDER BY id")

    def test_nothing_goes_beneath_a_remote_limit(self) -> None:
        scan = self.join("(SELECT * FROM plain ORDER BY id LIMIT 5000)", "few", "id")
        self.assertRegex(scan["Remote SQL"], r"facts ORDER BY .* LIMIT")

    def test_a_join_on_the_shard(self) -> None:
        self.db.set({"join_collapse_limit": 1})
        for server in self.shards:
            self.db.run(
                f"ALTER SERVER {server} OPTIONS (use_remote_estimate 'true', fdw_tuple_cost '1')"
            )
            self.addCleanup(
                self.db.run,
                f"ALTER SERVER {server} OPTIONS (DROP use_remote_estimate, DROP fdw_tuple_cost)",
            )
            for kind in ("INNER", "LEFT"):
                joined = (
                    f"(SELECT a.id, b.label, a.k FROM {server} a {kind} JOIN"
                    f" (SELECT * FROM {server} WHERE id > 9) b ON a.id = b.id + 1)"
                )
                with self.subTest(server=server, kind=kind):
                    scan = self.join(joined, "few", "k")
                    self.assertRegex(scan["Remote SQL"], rf"{kind} JOIN .* \(\w+\.\w+ = ANY")
                    self.assertIn(scan["Remote Rows"], range(190, 201))

    def test_an_aggregate_on_the_shard(self) -> None:
        grouped = (
            "(SELECT max(ARRAY[id, 1]) AS top, k, count(*)::int AS id FROM plain"
            " WHERE id > 5 GROUP BY k HAVING sum(id) > 0)"
        )
        scan = self.join(grouped, "few", "k")
        self.assertRegex(scan["Remote SQL"], r"AND \(k = ANY .* GROUP BY .* HAVING")
        self.assertEqual(scan["Remote Rows"], 10)
        counted = "(SELECT k, count(*) AS n FROM plain GROUP BY k)"
        scan = self.join(counted, "(SELECT unnest(ARRAY[19, 3]::bigint[]) AS n)", "n")
        self.assertEqual(scan["Remote Filters"], [])
        self.assertGreater(scan["Rows Removed by Runtime Filter"], 0)

    def test_several_columns(self) -> None:
        scan = self.join("plain", "few", "k, day")
        self.assertCountEqual(scan["Remote Filters"], ["k: list of 10", "day: list of 10"])

    def check_partitions(self, is_async: bool) -> None:
        scans = self.scans("SELECT f.* FROM spread f JOIN few d USING (id) WHERE d.id > 9000")
        self.assertEqual([scan["Async Capable"] for scan in scans], [is_async] * 4)
        self.assertEqual([scan["Remote Scans"] for scan in scans], [0, 1, 1, 1])
        self.assertEqual([scan["Remote Rows"] for scan in scans], [0, 1, 2, 3])
        scans = self.scans("SELECT f.* FROM spread f JOIN many d USING (wide)")
        self.assertEqual([scan["Remote Rows"] < 1000 for scan in scans], [False, True] * 2)
        self.assertTrue(all(scan["Actual Rows"] < 1000 for scan in scans))

    def test_partitions(self) -> None:
        self.check_partitions(is_async=False)

    def test_asynchronous_partitions(self) -> None:
        self.set_async()
        self.check_partitions(is_async=True)

    def test_a_shard_that_no_key_matches_is_left_alone(self) -> None:
        self.set_async()
        session = self.connect()
        session.set(HASH_JOINS)
        logged = self.clusters["sieved"].log_text().count("statement:")
        sql = "SELECT count(*) FROM spread f JOIN few d ON f.id = d.id WHERE d.wide * 0 + d.id < %s"
        self.assertEqual(session.value(sql, 0), 0)
        self.assertEqual(session.rows("SELECT server_name FROM postgres_fdw_get_connections()"), [])
        self.assertEqual(session.value(sql, 4000), 2)
        self.assertEqual(self.clusters["sieved"].log_text().count("statement:"), logged)

    def check_rescans(self) -> None:
        inner = "SELECT f.id FROM spread f JOIN few d USING (k) WHERE d.id % 3 = n / 2"
        for use in (f"(SELECT sum(id) FROM ({inner}) q)", f"(SELECT 1 FROM ({inner} LIMIT 1) q)"):
            scans = self.scans(f"SELECT n, {use} FROM generate_series(0, 7) n")
            self.assertEqual(scans[0]["Remote Scans"], 6)
            self.assertLess(scans[0]["Remote Rows"], 200)

    def test_rescans(self) -> None:
        self.check_rescans()

    def test_asynchronous_rescans(self) -> None:
        self.set_async()
        self.check_rescans()

    def test_a_rescan_with_a_fetch_under_way(self) -> None:
        """The first loop ends while "idle" waits, on the connection that "void" has used."""
        self.db.run("CREATE TABLE slow (id int)")
        self.add_server("third", self.clusters["plain"])
        self.db.run("ALTER SERVER third OPTIONS (SET async_capable 'true')")
        self.set_async()
        for shard in self.shards.values():
            shard.run("CREATE FUNCTION nap(s float8) RETURNS bool RETURN pg_sleep(s) IS NOT NULL")
        for name, server, rows in [
            ("void", "plain", "0 AS id WHERE false"),
            ("idle", "plain", "0 AS id WHERE NOT nap(0.4)"),
            ("early", "sieved", "1 AS id WHERE nap(0.1)"),
            ("late", "third", "2 AS id WHERE nap(0.7)"),
        ]:
            shard = self.shards.get(server, self.shards["plain"])
            shard.run(f"CREATE VIEW {name} AS SELECT {rows} OFFSET 0")
            self.db.run(f"CREATE FOREIGN TABLE {name} () INHERITS (slow) SERVER {server}")
        self.db.run("CREATE TABLE turns AS SELECT generate_series(1, 2) AS id; ANALYZE turns")
        self.db.set({"join_collapse_limit": 1})
        sql = (
            "SELECT (SELECT slow.id FROM slow JOIN turns a USING (id) JOIN turns b USING (id)"
            " WHERE a.id + 0 = n AND b.id <= n LIMIT 1) FROM generate_series(1, 2) n"
        )
        self.assertEqual(self.db.rows(sql), [(1,), (2,)])
        self.assertEqual(self.db.total(sql, "Remote Scans"), 8)

    def test_prepared_statements(self) -> None:
        sql = "SELECT f.id FROM spread f JOIN few d USING (k) WHERE d.id < {0} AND f.id > {0} / 2"
        self.db.set({"plan_cache_mode": "force_generic_plan"})
        self.db.run(f"PREPARE below(int) AS {sql.format('$1')}")
        self.addCleanup(self.db.run, "DEALLOCATE below")
        for bound in (3000, 0, 19000, 3000):
            ours = self.db.rows(f"EXECUTE below({bound})")
            self.assertLess(self.db.total(f"EXECUTE below({bound})", "Remote Rows"), 200)
            with self.db.using({"sieve.enabled": "off"}):
                self.assertEqual(Counter(ours), Counter(self.db.rows(sql.format(bound))))

    def test_plain_explain_asks_no_shard(self) -> None:
        session = self.connect()
        session.set(HASH_JOINS)
        nodes = session.nodes("SELECT * FROM plain JOIN few USING (k)", "VERBOSE")
        self.assertTrue(any("Remote SQL" in n and "Runtime Filters" in n for n in nodes))
        self.assertEqual(session.rows("SELECT 1 FROM postgres_fdw_get_connections()"), [])

    def test_hostile_keys_and_names(self) -> None:
        remote, column = "x\" WHERE 'y", 'k" ORDER BY (1'
        quoted = ['"' + name.replace('"', '""') + '"' for name in (remote, column)]
        self.db.run("CREATE TABLE hostile AS SELECT unnest(%s::text[]) AS v", HOSTILE)
        for name, shard in self.shards.items():
            shard.run(
                f"CREATE TABLE {quoted[0]} AS SELECT label AS {quoted[1]} FROM facts"
                " UNION ALL SELECT unnest(%s::text[])",
                HOSTILE,
            )
            self.add_table(f"{name}_text", name, f"v text OPTIONS (column_name '{column}')", remote)
            self.db.run(f"ANALYZE hostile, {name}_text")
            for limit in (1000, 0):
                self.db.set({"sieve.shard_list_limit": limit})
                scan = self.join(f"{name}_text", "hostile", "v")
                self.assertEqual(scan["Actual Rows"], len(HOSTILE))
                self.assertNotEqual(scan["Remote Filters"], [])
                self.assertNotIn("DROP", scan["Remote SQL"])

    def test_types_that_compare_alike(self) -> None:
        cases = [
            ("bigint", "smallint", "i", "(7), (5000000000), (-5000000000)"),
            ("int", "bigint", "i", "(7), (9)"),
            ("text", "varchar(9)", "i", "('7'), ('longer than nine')"),
            ("text", 'text COLLATE "POSIX"', "chr(65 + i % 58)", "('a'), ('B')"),
            ("char(5)", "char(5)", "i", "('7'), ('70 ')"),
            ("numeric(8, 2)", "numeric(8, 2)", "i / 3.0", "(0.33), (1), ('NaN')"),
            ("float4", "float4", "(i - 5) / 10.0", "(0.1), ('-0'), ('NaN')"),
            ("timestamptz", "timestamptz", "to_timestamp(i)", "(to_timestamp(7)), ('infinity')"),
            ("uuid", "uuid", "md5(i::text)::uuid", "(md5('7')::uuid), (md5('x')::uuid)"),
            ("bytea", "bytea", "int4send(i)", "(int4send(7)), ('')"),
        ]
        self.db.set({"DateStyle": "SQL, DMY", "TimeZone": "Asia/Tokyo", "extra_float_digits": -3})
        for server in self.shards:
            for case in cases:
                with self.subTest(server=server, types=case[:2]):
                    scan = self.pair(server, *case)
                    self.assertEqual(scan["Remote Rows"], scan["Actual Rows"])

    def test_types_that_compare_differently(self) -> None:
        cases = [
            ("int", "text", "'00' || i", "(7), (9)"),
            ("text", "char(6)", "i", "('7     ')"),
            ("float8", "float4", "i / 10.0", "(0.1), (0.7)"),
            ("numeric(8, 1)", "numeric(8, 2)", "i / 3.0", "(0.3), (0.7)"),
            (
                "date",
                "timestamp",
                "timestamp '2020-01-01 12:00' + i * interval '1d'",
                "('2020-1-5')",
            ),
        ]
        for case in cases:
            with self.subTest(case[:2]):
                scan = self.pair("sieved", *case)
                self.assertEqual(scan["Remote Filters"], [])
                self.assertGreater(scan["Rows Removed by Runtime Filter"], 0)

    def test_collations_that_ignore_case(self) -> None:
        if not self.db.value("SELECT count(*) FROM pg_collation WHERE collprovider = 'i'"):
            self.skipTest("needs a server with ICU")
        create = (
            "CREATE COLLATION anycase (provider = icu, locale = '@colStrength=secondary',"
            " deterministic = false)"
        )
        self.db.run(create)
        self.shards["sieved"].run(create)
        loose = "text COLLATE anycase"
        scan = self.pair("sieved", loose, "text", "'w' || i", "('W7')")
        self.assertEqual(scan["Remote Filters"], [])
        scan = self.pair("sieved", "text", loose, "chr(65 + i % 58)", "('a'), ('B')")
        self.assertEqual(scan["Remote Rows"], scan["Actual Rows"])

    def view(self, server: str, columns: str, query: str) -> None:
        self.shards[server].run(f"DROP VIEW IF EXISTS seen; CREATE VIEW seen AS {query}")
        self.db.run("DROP FOREIGN TABLE IF EXISTS seen")
        self.add_table("seen", server, columns, "seen")
        self.db.run("ANALYZE seen")

    def test_a_views_stored_column_is_tested_in_its_scan(self) -> None:
        self.view("plain", "day date, k int", "SELECT k, day + 1 AS day FROM facts WHERE id > 5")
        scan = self.join("seen", "(SELECT k, day + 1 AS day FROM few)", "k, day")
        self.assertRegex(scan["Remote SQL"], r"WHERE \(k = ANY .* OFFSET 0.* WHERE \(c1 = ANY")
        self.assertCountEqual(scan["Remote Filters"], ["k: list of 10", "day: list of 10"])
        self.assertLess(scan["Remote Rows"], 101)

    def test_a_view_computes_its_column_only_on_the_rows_it_returns(self) -> None:
        numbers = "SELECT kind, v::int AS k FROM typed"
        for server, shard in self.shards.items():
            shard.run(
                "CREATE TABLE typed AS SELECT id % 2 AS kind,"
                " CASE id % 2 WHEN 0 THEN k::text ELSE 'word' END AS v FROM facts;"
                "CREATE TABLE kinds AS SELECT generate_series(0, 1) AS kind; ANALYZE typed, kinds"
            )
            rules = ";".join(
                f"CREATE RULE no_{verb} AS ON {verb} TO seen DO INSTEAD NOTHING"
                for verb in ("update", "delete")
            )
            for query in (
                f"{numbers} JOIN kinds USING (kind) WHERE kinds.kind + 0 = 0",
                f"{numbers} JOIN kinds USING (kind) WHERE kinds.kind + 0 = 0; {rules}",
                f"{numbers} WHERE kind + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 = 0",
            ):
                with self.subTest(server=server, query=query):
                    self.view(server, "kind int, k int", query)
                    self.assertEqual(self.join("seen", "few", "k")["Remote Rows"] // 10, 9)
        with self.db.using({"enable_mergejoin": "on", "enable_hashjoin": "off"}):
            self.db.run("ALTER FOREIGN TABLE seen OPTIONS (use_remote_estimate 'true')")
            scan = self.join("seen", "few", "k", "ORDER BY k")
            self.assertRegex(scan["Remote SQL"], "ORDER BY .* OFFSET 0")

    def test_a_view_that_groups_without_case_keeps_its_groups_whole(self) -> None:
        if not self.db.value("SELECT count(*) FROM pg_collation WHERE collprovider = 'i'"):
            self.skipTest("needs a server with ICU")
        self.shards["sieved"].run(
            "CREATE COLLATION caseless (provider = icu, locale = '@colStrength=secondary',"
            " deterministic = false);"
            "CREATE TABLE cased (label text COLLATE caseless);"
            "INSERT INTO cased SELECT label FROM facts UNION ALL SELECT upper(label) FROM facts"
        )
        self.view("sieved", "label text, n int", "SELECT label, count(*) n FROM cased GROUP BY 1")
        for limit in (1000, 0):
            self.db.set({"sieve.shard_list_limit": limit})
            self.assertEqual(self.join("seen", "few", "label")["Remote Rows"], 10)

    def test_a_shard_in_another_encoding_gets_no_text(self) -> None:
        cluster = self.clusters["sieved"]
        with cluster.new_database("ENCODING LATIN1 LOCALE 'C'") as latin:
            latin.run(f"CREATE TABLE facts AS {FACTS}")
            self.add_server("latin", cluster, ", extensions 'pg_sieve'")
            self.db.run("ALTER SERVER latin OPTIONS (SET dbname %s)", latin.database)
        self.add_table("latin", "latin", COLUMNS, "facts")
        self.db.run("ANALYZE latin")
        keys = "(SELECT label FROM few UNION ALL SELECT '\u4e2d')"
        self.assertEqual(self.join("latin", keys, "label")["Remote Filters"], [])
        self.assertEqual(self.join("latin", "few", "id")["Remote Rows"], 10)

    def test_a_shard_with_names_that_our_encoding_lacks(self) -> None:
        self.shards["plain"].run(
            'CREATE COLLATION "\u4e2d" FROM "C";'
            'CREATE TABLE wider (k numeric(5), label text COLLATE "\u4e2d", "\u4e2d" int);'
            "INSERT INTO wider SELECT k, label FROM facts"
        )
        with self.cluster.new_database("ENCODING LATIN1 LOCALE 'C'") as latin:
            latin.run(
                "CREATE EXTENSION postgres_fdw; CREATE SERVER s FOREIGN DATA WRAPPER postgres_fdw"
                f" OPTIONS (host '{self.clusters['plain'].host}', port '5432', dbname 'postgres');"
                "CREATE USER MAPPING FOR PUBLIC SERVER s OPTIONS (user 'postgres');"
                "CREATE FOREIGN TABLE wider (k numeric(5), label text) SERVER s;"
                "CREATE TABLE one AS SELECT 37::numeric AS k, 'label-1' AS label;"
                "ANALYZE one, wider"
            )
            latin.set(HASH_JOINS)
            sql = "SELECT * FROM wider JOIN one USING (k, label)"
            self.assertEqual(len(latin.rows(sql)), 4)
            self.assertEqual(latin.total(sql, "Remote Rows"), 20)

    def test_a_shard_stopped_in_the_middle(self) -> None:
        with Cluster({"log_statement": "all"}) as doomed, doomed.connect() as shard:
            shard.run(
                "CREATE FUNCTION stall() RETURNS bool RETURN pg_sleep(60) IS NULL;"
                f"CREATE VIEW facts AS SELECT * FROM ({FACTS}) f WHERE id < 9000 OR stall()"
            )
            self.add_server("doomed", doomed)
            self.add_table("doomed", "doomed", COLUMNS, "facts")
            asleep = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"

            def stop() -> None:
                wait_until(lambda: shard.value(asleep))
                doomed.stop("immediate")

            stopper = threading.Thread(target=stop)
            stopper.start()
            sql = "SELECT count(*) FROM doomed JOIN few USING (k)"
            error = self.db.error(sql)
            stopper.join()
            self.assertEqual(error.sqlstate, "08006")
            self.assertIn("remote SQL command:", error.context)
            self.assertIn("FROM public.facts OFFSET 0) s(c1) WHERE (c1 = ANY", doomed.log_text())
            self.assertEqual(self.db.error(sql).sqlstate, "08001")
        self.assertLess(self.join("plain", "few", "k")["Remote Rows"], 300)

    def test_a_missing_table_gives_the_usual_error(self) -> None:
        self.add_table("missing", "plain", COLUMNS, "missing")
        self.assertEqual(
            self.db.error("SELECT * FROM missing JOIN few USING (k)").sqlstate, "42P01"
        )

    def test_an_empty_probe_side_spares_a_remote_condition_that_fails(self) -> None:
        nothing = (
            "SELECT id FROM many WHERE id + 0 < 0 UNION ALL SELECT id FROM many WHERE id + 1 < 0"
        )
        for build in (
            "SELECT id FROM plain WHERE 10 / (id - 1) = 2",
            "SELECT id FROM plain GROUP BY id HAVING 10 / (count(*) - 1) = 2",
        ):
            self.assertEqual(self.db.error(build).sqlstate, "22012")
            sql = f"SELECT * FROM ({nothing}) p JOIN ({build} LIMIT 5) b USING (id)"
            self.assertIn("SieveJoin", str(self.db.nodes(sql)))
            self.assertEqual(self.db.rows(sql), [])

    def test_another_wrapper_gets_a_row_filter(self) -> None:
        path = self.dir / "numbers.csv"
        path.write_text("".join(f"{i}\n" for i in range(ROWS)))
        self.db.run(
            "CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;"
            f"CREATE FOREIGN TABLE numbers (id int) SERVER files OPTIONS (filename '{path}')"
        )
        sql = "SELECT * FROM numbers JOIN few USING (id)"
        self.assert_stock_answer(sql)
        self.assertGreaterEqual(self.db.removed(sql), ROWS - 11)
