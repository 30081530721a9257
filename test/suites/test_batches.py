"""The engine gives stock's rows or stock's error: for random expressions, and with workers."""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import FORCED, PARALLEL, SERIAL, ClusterTest, psycopg, require, wait_until

SEED = int(os.environ.get("SEED", "1"))
QUERIES = int(os.environ.get("QUERIES", "150"))

# Floats are multiples of 1/4 and equal numerics have one scale, so the order of rows cannot show.
COLUMNS = """
    CASE WHEN random() > {nulls} THEN (random() * {keys})::int - 5 END AS dense,
    CASE WHEN random() > {nulls} THEN (random() * {keys})::int8 * 7919000000007 END AS sparse,
    CASE WHEN random() > {nulls} THEN (random() * 6)::int2 END AS small,
    CASE WHEN random() > {nulls} THEN repeat('k', (random() * 2)::int)
        || nullif((random() * {keys})::int, 0) END AS word,
    CASE WHEN random() > {nulls} THEN date '1999-12-01' + (random() * {keys})::int END AS day,
    md5((random() * {keys})::int::text)::uuid AS tag,
    CASE WHEN random() > {nulls} THEN (random() * 2e4 - 1e4)::numeric(12, 2) END AS price,
    (random() * 1.8e15 - 9e14)::numeric(18, 3) AS large,
    (random() * 1.8e19 - 9e18)::int8 AS huge,
    CASE WHEN random() > {nulls} THEN (random() * 400)::int / 4.0::float8 + 1 END AS ratio,
    i AS serial
"""
UNUSUAL = """,
    CASE WHEN i % 2500 = 1999 THEN 'NaN' WHEN i % 2900 = 2800 THEN 'Infinity'
         WHEN i > 1100 THEN trim_scale((random() * 50)::numeric(6, 2))
         ELSE (random() * 50)::int END AS loose
"""
DIMENSIONS = {"few": (40, 60), "many": (1500, 300), "none": (0, 1)}
KEYS = ["dense", "sparse", "word", "day", "tag", "serial"]
GROUPS = [
    "{0}.small",
    "{0}.word",
    "{0}.day",
    "{0}.dense",
    "{0}.tag",
    "{0}.price",
    "{0}.ratio",
    "{0}.small + {1}.small",
    "extract(month FROM {0}.day)",
    "left({0}.word, 2)",
    "{0}.dense > 20",
    "{0}.small > 2 AND {1}.dense < 9 OR {1}.price > 0",
    "CASE WHEN {0}.small < 2 THEN 'low' WHEN {1}.dense > 30 THEN {1}.word END",
    "coalesce({0}.word, {1}.word)",
]
NUMBERS = [
    "{0}.small",
    "{0}.dense",
    "{0}.huge",
    "{0}.price",
    "{0}.large",
    "{0}.loose",
    "{0}.ratio",
    "{0}.price * {1}.small",
    "{0}.price * (1 - {1}.price) + 0.001",
    "{0}.large * {1}.price",
    "{0}.dense * {1}.small - {0}.serial",
    "{0}.ratio * {1}.dense + 1000",
    "{0}.loose - {1}.loose",
    "{0}.dense / 3",
    "coalesce({0}.price, {1}.price * 2) + coalesce({0}.small, {1}.dense, 7)",
    "CASE WHEN {0}.small <> 0 AND 60 / {0}.small > {1}.dense THEN {1}.price END",
    "CASE WHEN {0}.small > 3 THEN {1}.price ELSE 0 END",
    "CASE WHEN {0}.word LIKE 'kk%' THEN 1 WHEN {1}.small = 2 THEN {1}.dense END",
    "CASE {0}.small WHEN 0 THEN 0 ELSE {1}.dense / {0}.small END",
]
OVERFLOWS = ["{0}.huge + {1}.huge", "{0}.serial * 1000000", "{0}.small * 6000::int2"]
OTHER_AGGREGATES = [
    "count(*)",
    "count(DISTINCT ({0}.word, {1}.loose, {0}.tag))",
    "count({0}.word)",
    "min({0}.word)",
    "max({0}.day)",
    "bool_or({0}.small = 6)",
    "bit_xor({0}.dense)",
    "var_pop({0}.price)",
    "stddev({0}.dense)",
    "sum({0}.day - timestamp '2000-01-01')",
    "sum({0}.small::float4)",
]
CONDITIONS = [
    "{0}.small < 3",
    "{0}.price > {1}.price",
    "{0}.dense <> {1}.small",
    "{0}.day >= {1}.day",
    "{0}.price <= {1}.dense * 100",
    "({0}.small = 1 OR {1}.word LIKE 'k1%')",
    "({0}.small > 2 AND NOT {1}.price < 0 OR {0}.day IS NULL)",
    "coalesce({0}.small, 0) = 0",
]

SPILLING = {"work_mem": "64kB", "hash_mem_multiplier": 1}
SHARED_WORK = PARALLEL | FORCED | {"jit": "off"}
DIGEST = "SELECT count(*), sum(hashtext(a.hash)) FROM "
SHARED_QUERIES = [
    DIGEST + "slow a JOIN other b ON a.k = b.k AND a.hash < b.hash",
    DIGEST + "other a LEFT JOIN slow b ON a.k = b.k AND a.hash < b.hash",
    DIGEST + "slow a WHERE NOT EXISTS (SELECT FROM other b WHERE a.k = b.k AND a.hash < b.hash)",
    DIGEST + "other a WHERE EXISTS (SELECT FROM (TABLE slow UNION ALL TABLE big) b "
    "WHERE a.hash = b.hash AND a.k > b.k)",
    "SELECT FROM big a FULL JOIN other b USING (hash)",
    "SELECT k, small, hash, grouping(k, small), count(*), sum(id * 1e40) FROM slow "
    "GROUP BY GROUPING SETS (CUBE (k, small), (hash, k), (k), ())",
    "SELECT * FROM big a FULL JOIN other b ON a.k = b.k AND a.hash < b.hash",
    "SELECT hash, length(string_agg(hash, '')), percentile_disc(0.5) WITHIN GROUP (ORDER BY k) "
    "FROM slow GROUP BY 1 ORDER BY 3",
    "SELECT k, small, count(DISTINCT hash), sum(id) FROM slow "
    "GROUP BY ROLLUP (k, small) ORDER BY 4",
    # Only the leader can read a function's rows.
    DIGEST + "slow a FULL JOIN generate_series(1, 40000) AS i ON a.id = i",
    "SELECT h, count(*) FROM (SELECT hash FROM slow UNION ALL SELECT generate_series(1, 9)::text) "
    "AS u (h) GROUP BY 1",
]
# A total sort, a divided one, and a shared CTE.
ORDERING_QUERIES = [
    "SELECT hash FROM slow ORDER BY hash",
    DIGEST + "(SELECT lag(hash) OVER (PARTITION BY k ORDER BY id) AS hash FROM slow) AS a",
    f"WITH c AS MATERIALIZED (SELECT * FROM slow) {DIGEST} c a JOIN c b USING (id)",
]
STALLED_QUERIES = [
    query.replace("slow", "(SELECT * FROM big WHERE stall(id)) AS s") for query in ORDERING_QUERIES
]


def random_from(rng, fact):
    """A FROM clause, conditions for WHERE, and the tables whose columns can be used."""
    text, where, visible = f"{fact} f", [], ["f"]
    for name in "abc"[: rng.randint(0 if fact == "lake" else 1, 3)]:
        table = rng.choices(list(DIMENSIONS), [10, 6, 1])[0]
        other = rng.choice(visible) if rng.random() < 0.3 else "f"
        keys = [rng.choice(KEYS)]
        if rng.random() < 0.25 or (table == "many" and len(visible) > 1):
            keys.append("small")
        on = [f"{other}.{key} = {name}.{key}" for key in keys]
        if rng.random() < 0.15:
            on[0] = f"{other}.dense + 1 = {name}.serial::int8 * 2"
        if rng.random() < 0.4:
            on.append(rng.choice(CONDITIONS).format(name, rng.choice([name, other])))
        kind = rng.choices(["JOIN", "LEFT JOIN", "EXISTS", "NOT EXISTS"], [6, 2, 1, 1])[0]
        if "JOIN" in kind:
            text += f" {kind} {table} {name} ON {' AND '.join(on)}"
            visible.append(name)
        else:
            where.append(f"{kind} (SELECT FROM {table} {name} WHERE {' AND '.join(on)})")
    return text, where, visible


def random_query(rng, fact):
    source, where, visible = random_from(rng, fact)

    def pick(templates):
        return rng.choice(templates).format(rng.choice(visible), rng.choice(visible))

    def aggregate():
        function = rng.choice(["sum", "sum", "avg", "min", "max"])
        argument = pick(OVERFLOWS if rng.random() < 0.02 else NUMBERS)
        if function in ("min", "max") and ("loose -" in argument or "ELSE 0" in argument):
            function = "sum"
        call = pick(OTHER_AGGREGATES) if rng.random() < 0.3 else f"{function}({argument})"
        return call + (f" FILTER (WHERE {pick(CONDITIONS)})" if rng.random() < 0.15 else "")

    if rng.random() < 0.3:
        where.append(pick(CONDITIONS))
    groups = [pick(GROUPS) for _ in range(rng.choice([0, 1, 1, 2, 3]))]
    outputs = groups + [aggregate() for _ in range(rng.randint(0 if groups else 1, 4))]
    query = f"SELECT {', '.join(outputs)} FROM {source}"
    if where:
        query += f" WHERE {' AND '.join(where)}"
    if groups:
        query += f" GROUP BY {', '.join(groups)}"
    return query + (" HAVING count(*) > 1" if rng.random() < 0.1 else "")


def random_settings(rng):
    return {
        **(PARALLEL if rng.random() < 0.2 else SERIAL),
        "enable_hashagg": rng.choice(["on", "on", "off"]),
        "work_mem": rng.choice(["64kB", "256kB", "4MB", "4MB"]),
        "sieve.force": rng.choice(["on", "on", "off"]),
    }


class Batches(ClusterTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.db.run("SELECT setseed(%s)", SEED % 1000 / 1000)
        for table, (rows, keys) in {"fact": (4000, 200), **DIMENSIONS}.items():
            columns = COLUMNS.format(nulls=0.05, keys=keys) + UNUSUAL
            source = f"generate_series(1, {rows}) AS i"
            cls.db.run(f"CREATE TABLE {table} AS SELECT {columns} FROM {source}")
        cls.db.run("ANALYZE")

    def outcome(self, query):
        try:
            return Counter(self.db.text_rows(query))
        except psycopg.errors.DataError as error:
            return error.sqlstate

    def compare(self, fact):
        rng = random.Random(SEED)
        seen = Counter()
        self.db.set({"enable_mergejoin": "off", "enable_nestloop": "off", "jit": "off"})
        for _ in range(QUERIES):
            query, settings = random_query(rng, fact), random_settings(rng)
            with self.db.using(settings):
                with self.db.using({"sieve.enabled": "off"}):
                    expected = self.outcome(query)
                self.assertEqual(self.outcome(query), expected, f"{query} with {settings}")
                if isinstance(expected, str):
                    seen["errors"] += 1
                    continue
                for node in self.db.nodes(query):
                    if "Batch Joins Run" in node:
                        seen["batched"] += 1
                        seen["joins"] += node["Batch Joins Run"]
        self.assertGreater(seen["batched"], QUERIES // 2, seen)
        self.assertGreater(seen["joins"], QUERIES // 2, seen)

    def test_heap(self):
        self.compare("fact")

    def test_parquet(self):
        """Small dictionaries overflow, so columns come both as codes and as plain values."""
        pa, parquet = require("pyarrow"), require("pyarrow.parquet")
        cursor = self.db.run("SELECT * FROM fact")
        table = dict(
            zip([c.name for c in cursor.description], zip(*cursor, strict=True), strict=True)
        )
        types = {
            "dense": pa.int32(),
            "tag": pa.uuid(),
            "small": pa.int16(),
            "serial": pa.int32(),
            "price": pa.decimal128(12, 2),
            "large": pa.decimal128(18, 3),
            "loose": pa.decimal128(30, 4),
        }
        table["loose"] = table["price"]
        table["tag"] = [tag.bytes for tag in table["tag"]]
        columns = {name: pa.array(values, types.get(name)) for name, values in table.items()}
        path = self.dir / "fact.parquet"
        parquet.write_table(
            pa.table(columns), path, row_group_size=1500, dictionary_pagesize_limit=2000
        )
        self.db.attach("lake", path)
        self.compare("lake")


class Workers(ClusterTest):
    """Every process is made to take part, by a function that dawdles."""

    server_settings = {"max_worker_processes": 8}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.db.run("""
            CREATE TABLE big AS
            SELECT i AS id, nullif(i % 5000, 7) AS k, md5(i::text) AS hash, i % 9 AS small
            FROM generate_series(1, 20000) AS i;
            CREATE TABLE other AS SELECT id, id * 2 AS k, hash FROM big WHERE id <= 12000;
            ANALYZE;
            CREATE FUNCTION dawdle(id int) RETURNS bool LANGUAGE plpgsql STABLE PARALLEL SAFE
            AS $$ BEGIN IF id % 1000 = 0 THEN PERFORM pg_sleep(0.005); END IF; RETURN true; END $$;
            CREATE FUNCTION stall(id int) RETURNS bool LANGUAGE plpgsql STABLE PARALLEL SAFE
            AS $$ BEGIN IF id = 9000 THEN PERFORM pg_sleep(600); END IF; RETURN true; END $$;
            CREATE VIEW slow AS SELECT * FROM big WHERE dawdle(id);
        """)

    def setUp(self):
        super().setUp()
        self.db.set(SHARED_WORK)

    def top(self, query):
        return next(node for node in self.db.nodes(query) if "Batch Joins Run" in node)

    def check(self, queries, launched, spills=False):
        for query in queries:
            with self.subTest(query):
                with self.db.using(SERIAL | {"sieve.enabled": "off", "work_mem": "16MB"}):
                    expected = Counter(self.db.text_rows(query.replace("slow", "big")))
                self.assertEqual(Counter(self.db.text_rows(query)), expected)
                nodes = self.db.nodes(query)
                top = next(node for node in nodes if "Batch Joins Run" in node)
                self.assertEqual((top["Workers Planned"], top["Workers Launched"]), (2, launched))
                self.assertEqual(any(node.get("Disk Usage") for node in nodes), spills)

    def temporary_files(self):
        return list((self.cluster.data / "base/pgsql_tmp").rglob("*"))

    def test_in_memory(self):
        self.db.set({"work_mem": "32MB"})
        self.check(SHARED_QUERIES, 2)

    def test_spilled(self):
        self.db.set(SPILLING)
        self.check(SHARED_QUERIES, 2, spills=True)
        self.assertEqual(self.temporary_files(), [])

    def test_without_the_leader(self):
        self.db.set({"parallel_leader_participation": "off"})
        self.check(SHARED_QUERIES[-3:] + ORDERING_QUERIES, 2)

    def test_no_worker_comes(self):
        self.db.set(SPILLING | {"max_parallel_workers": 0, "parallel_leader_participation": "off"})
        queries = SHARED_QUERIES + ORDERING_QUERIES
        self.check([query.replace("slow", "big") for query in queries], 0, spills=True)

    def test_late_workers(self):
        query = "SELECT small, count(DISTINCT hash) FROM slow GROUP BY 1"
        self.db.set({"sieve.force": "off"})
        # The wait is in proportion to this cost, and the plan costs about 20 times as much.
        for cost, launched in ((2000, 2), (10_000_000, 0)):
            self.db.set({"parallel_setup_cost": cost, "cpu_operator_cost": cost / 100_000})
            self.check([query, ORDERING_QUERIES[1]], launched)

    def test_the_next_query_gets_the_same_workers(self):
        for slots in (2, 8):
            with self.db.using({"max_parallel_workers": slots}):
                for _ in range(20):
                    top = self.top("SELECT small, count(*) FROM big GROUP BY 1")
                    self.assertEqual(top["Workers Launched"], 2)

    def test_a_session_that_ends_at_once_costs_the_server_no_worker(self):
        query = "SELECT small, count(*) FROM big GROUP BY 1"
        for _ in range(25):
            with self.cluster.connect(self.db.database) as session:
                session.set(SHARED_WORK | {"parallel_leader_participation": "off"})
                with self.assertRaisesRegex(psycopg.OperationalError, "administrator command"):
                    session.run(f"{query}; SELECT pg_terminate_backend(pg_backend_pid())")
        self.db.set({"max_parallel_workers_per_gather": 8, "parallel_leader_participation": "off"})
        self.assertEqual(len(self.db.rows(query)), 9)
        self.assertNotIn("too many clients", self.cluster.log_text())

    def test_an_empty_build_side_leaves_nobody_waiting(self):
        """The join first asks for a probe row. One process has it, and others wait for more."""
        self.db.run("""
            CREATE FUNCTION is_first(id int) RETURNS bool LANGUAGE plpgsql STABLE PARALLEL SAFE
            AS $$ BEGIN IF id = 1 THEN PERFORM pg_sleep(0.2); END IF; RETURN id = 1; END $$""")
        self.db.set({"statement_timeout": "20s", "work_mem": "32MB", "enable_nestloop": "on"})
        for source in (
            "SELECT count(*) FROM generate_series(1, 99999) AS i GROUP BY i",
            "SELECT rank() OVER (PARTITION BY i) FROM generate_series(1, 99999) AS i",
        ):
            probe = f"(SELECT id::int8 FROM big WHERE is_first(id) UNION ALL {source}) AS p"
            query = f"SELECT count(*) FROM {probe} JOIN other o ON p.id < o.id AND 1 / o.k = 7"
            self.assertEqual(self.db.value(query), 0)
            self.assertEqual(self.top(query)["Workers Launched"], 2)

    def test_a_late_probe_row_wakes_the_leader(self):
        """One worker finds it and needs the leader to build. The other waits for the first."""
        self.db.run("""
            CREATE FUNCTION is_late(id int8, wanted int) RETURNS bool LANGUAGE plpgsql STABLE
            PARALLEL SAFE AS $$ BEGIN
                IF id = wanted THEN PERFORM pg_sleep(0.1); END IF; RETURN id = wanted;
            END $$""")
        self.db.set({"statement_timeout": "10s", "work_mem": "32MB", "enable_nestloop": "on"})
        for probe in (
            "SELECT max(id) AS id FROM slow GROUP BY ROLLUP (k) HAVING is_late(max(id), {})",
            "SELECT a.id FROM slow a FULL JOIN other b USING (id) "
            "WHERE is_late(coalesce(a.id, b.k), {})",
        ):
            for wanted in (15001, 17002, 19003):
                query = (
                    f"SELECT count(*) FROM ({probe.format(wanted)}) AS p LEFT JOIN "
                    "(SELECT i FROM generate_series(1, 9) AS i WHERE 9 / i > 1) AS b ON p.id > i"
                )
                self.assertEqual(self.db.value(query), 4)
            self.assertEqual(self.top(query)["Workers Launched"], 2)

    def test_strings_of_a_join_as_codes(self):
        """With and without holes among the keys, and around the sizes at which codes change."""
        sizes = (3, 253, 254, 255, 256, 2046, 2047, 2048)
        columns = ", ".join(f"nullif('v' || i % {n}, 'v1') AS c{n}" for n in sizes)
        self.db.run(f"""
            CREATE TABLE labels AS SELECT i AS id, {columns} FROM generate_series(0, 4500) AS i;
            ANALYZE labels""")
        for condition in ("true", "l.id % 7 > 0"):
            sets = ", ".join(f"c{n}" for n in sizes)
            query = (
                f"SELECT {sets}, count(*) FROM big JOIN labels l ON l.id = big.id % 4600 - 9 "
                f"AND {condition} GROUP BY GROUPING SETS ({sets})"
            )
            self.assert_stock_answer(query)
            self.assertEqual(self.top(query)["Batch Joins Run"], 1)

    def test_groups_by_many_strings_of_a_join(self):
        """Several rows of the table have one string, so a row's number is not a group's."""
        self.db.run("""
            CREATE TEMP TABLE names AS SELECT i AS id, nullif(i % 3, 0) AS class,
                nullif(md5((i % 4000)::text), md5('7')) AS name FROM generate_series(1, 6000) AS i;
            ANALYZE names""")
        for query in (
            "SELECT name, count(*) FROM big JOIN names n ON n.id = k GROUP BY 1",
            "SELECT class, name, small, sum(k) FROM big LEFT JOIN names n ON n.id = k * 2 "
            "GROUP BY 1, 2, 3",
            "SELECT a.name, b.class, b.name, count(*) FROM big JOIN names a ON a.id = k "
            "JOIN names b ON b.id = k + small / 8 GROUP BY ROLLUP (1, 2, 3)",
        ):
            for memory in ("32MB", "1MB"):
                with self.db.using({"work_mem": memory, "enable_sort": "off"}):
                    self.assert_stock_answer(query)
                    self.assertGreater(self.top(query)["Batch Joins Run"], 0)

    def test_filters_are_merged(self):
        query = "SELECT count(*) FROM big a JOIN slow b ON a.id = b.k WHERE b.small = 1"
        self.assert_stock_answer(query)

        def merged_from():
            (join,) = (node for node in self.db.nodes(query) if "Hash Cond" in node)
            return join["Runtime Filters"][0].get("Merged From", 0)

        wait_until(lambda: merged_from() > 1)
        self.assertGreater(self.db.removed(query), 15_000)

    def test_parameters_reach_workers(self):
        self.db.set({"parallel_leader_participation": "off"})
        self.db.set({"plan_cache_mode": "force_generic_plan"})
        query = "SELECT count(*) FROM big WHERE small = {} AND id > (SELECT avg(k) FROM other)"
        self.db.run(f"PREPARE counted(int) AS {query.format('$1')}")
        for small in (1, 2, "NULL"):
            with self.db.using({"sieve.enabled": "off"}):
                expected = self.db.rows(query.format(small))
            self.assertEqual(self.db.rows(f"EXECUTE counted({small})"), expected)
        self.assertEqual(self.top("EXECUTE counted(1)")["Workers Launched"], 2)

    def test_one_probe_matches_all_rows_of_its_key(self):
        self.db.set({"work_mem": "32MB", "enable_hashagg": "off", "enable_sort": "off"})
        probe = "(TABLE big UNION ALL TABLE big) b"
        for match in ("a.id % 11 = b.small", "(a.id % 11)::text = b.small::text"):
            for test, kind in (("EXISTS", "Right Semi"), ("NOT EXISTS", "Right Anti")):
                query = f"{DIGEST} other a WHERE {test} (SELECT FROM {probe} WHERE {match})"
                self.check([query], 2)
                self.assertIn(kind, [node.get("Join Type") for node in self.db.nodes(query)])

    def test_set_operations_read_one_branch_after_the_other(self):
        self.db.set({"parallel_leader_participation": "off", "enable_sort": "off"})
        self.db.set({"work_mem": "32MB"})
        for operator in ("EXCEPT ALL", "INTERSECT"):
            query = f"SELECT k FROM other {operator} SELECT max(id) FROM big GROUP BY hash"
            self.check([query, f"SELECT id FROM slow {operator} SELECT max(k) FROM other"], 2)

    def test_a_set_operation_may_spare_its_second_branch(self):
        """From PostgreSQL 18 on, it does when the first is empty."""
        self.db.set({"work_mem": "32MB", "enable_sort": "off"})
        empty = "SELECT max(id) FROM other GROUP BY k HAVING count(*) > 1"
        for operator in ("EXCEPT", "INTERSECT") if self.db.version >= 18 else ():
            self.check([f"{empty} {operator} SELECT id / small FROM big"], 2)

    def test_an_engine_with_workers_inside_a_subplan_that_workers_set_up(self):
        self.db.set({"work_mem": "32MB"})
        few = "SELECT id FROM other WHERE id < (SELECT count(*) FROM big WHERE k = 1)"
        self.check([f"WITH few AS MATERIALIZED ({few}) {DIGEST} big a JOIN few USING (id)"], 2)

    def test_early_stop(self):
        self.db.set(SPILLING)
        query = "SELECT count(*) FROM (SELECT count(*) FROM slow GROUP BY hash LIMIT 5) AS g"
        self.assertEqual(self.db.value(query), 5)
        self.assertEqual(
            [
                node["Workers Launched"]
                for node in self.db.nodes(query)
                if node.get("Workers Planned")
            ],
            [2],
        )
        self.assertEqual(self.temporary_files(), [])

    def test_early_stop_while_workers_reject_a_batch(self):
        self.db.set({"work_mem": "32MB", "enable_sort": "off"})
        query = """SELECT count(*) FROM (SELECT FROM slow GROUP BY id
            HAVING md5(repeat((id + count(*))::text, 1000)) < '002' LIMIT 2) AS g"""
        self.assertEqual(self.db.total(query, "Workers Launched"), 2)
        for _ in range(5):
            self.assertEqual(self.db.value(query), 2)

    def test_a_portal_that_is_read_in_pieces_has_no_workers(self):
        self.db.run("""
            CREATE FUNCTION first_count() RETURNS bigint LANGUAGE plpgsql AS $$
            DECLARE n bigint;
            BEGIN SELECT count(*) INTO n FROM big a JOIN big b USING (id); RETURN n; END $$""")
        self.assertEqual(self.db.value("SELECT first_count()"), 20000)

    def test_temp_file_limit(self):
        self.db.set(SPILLING | {"temp_file_limit": "64kB"})
        for query in SHARED_QUERIES[0], SHARED_QUERIES[-3], *ORDERING_QUERIES:
            self.assertEqual(self.db.error(query).sqlstate, "53400")
        self.assertEqual(self.temporary_files(), [])

    def test_a_worker_fails(self):
        self.db.set({"parallel_leader_participation": "off"})
        error = self.db.error("SELECT sum(1 / (id - 15000)) FROM big GROUP BY k")
        self.assertEqual((error.sqlstate, error.context), ("22012", "parallel worker"))

    def interrupted(self, query, victim):
        """The SQLSTATE of a query, after `victim` has signalled one of its processes."""
        other = self.connect()
        with ThreadPoolExecutor() as pool:
            error = pool.submit(self.db.error, query)
            wait_until(lambda: error.done() or other.rows(victim, self.db.pid))
            return error.result().sqlstate

    def test_killed_workers(self):
        """One process stalls inside a phase, and another waits for it."""
        self.db.set(SPILLING | {"parallel_leader_participation": "off"})
        join = "SELECT count(*) FROM other LEFT JOIN big ON big.hash = other.hash AND stall(big.id)"
        # The leader takes part in a total sort, so it could be the one that stalls.
        for query in join, *STALLED_QUERIES[1:]:
            for event in ("PgSleep", "Extension"):
                victim = f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                             WHERE leader_pid = %s AND wait_event = '{event}' LIMIT 1"""
                self.assertEqual(self.interrupted(query, victim), "57P01")
                self.assertEqual(self.temporary_files(), [])

    def test_cancel(self):
        victim = """SELECT pg_cancel_backend(pid) FROM pg_stat_activity
                    WHERE pid = %s AND state = 'active'
                    AND query_start < now() - '0.2 s'::interval"""
        endless = "big a JOIN big b USING (small) JOIN big c USING (small) JOIN big d USING (small)"
        for settings in (SERIAL, {}, SPILLING):
            for query in (
                f"SELECT count(*) FROM {endless}",
                "SELECT max(hash) FROM big WHERE stall(id)",
                "SELECT count(*) FROM big a, big b, big c WHERE a.id < b.id AND b.k < c.k",
                *(STALLED_QUERIES if settings is SPILLING else []),
            ):
                with self.db.using(settings):
                    self.assertIn("Batch Joins Planned", self.db.nodes(query, "COSTS")[0])
                    self.assertEqual(self.interrupted(query, victim), "57014")
        self.assertEqual(self.temporary_files(), [])
