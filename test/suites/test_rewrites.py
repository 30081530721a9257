"""Subqueries that become joins give stock's answers, and no error that stock would not raise."""

import itertools
import os
import random
from concurrent.futures import ThreadPoolExecutor

from harness import SERIAL, ClusterTest, peak_memory, psycopg, require, wait_until

OUTER = {"k": [1, 2, 3, None, 1, 7], "x": [10, 0, 30, 40, None, 5]}
# No outer row has the key 9, whose values would be divided by.
INNER = {"k": [1, 1, 2, None, 9, 9, 7], "y": [10, 3, None, 4, 0, 0, 1]}
MATCHING = "FROM i WHERE i.k = o.k"

REWRITTEN = [
    f"SELECT k, (SELECT count(*) {MATCHING}), (SELECT count(y) {MATCHING}) FROM o ORDER BY 1",
    f"SELECT count(*) FROM o WHERE x > (SELECT avg(y) {MATCHING})",
    f"SELECT count(*) FROM o WHERE (SELECT coalesce(max(y), -1) {MATCHING}) < 0",
    f"SELECT k, sum((SELECT min(y) {MATCHING})) FROM o GROUP BY ROLLUP (k)",
    f"SELECT count(*) FROM o WHERE x = 0 OR EXISTS (SELECT {MATCHING} AND y > 3)",
    f"SELECT count(*) FROM o WHERE x = 0 OR NOT EXISTS (SELECT {MATCHING})",
    f"SELECT * FROM o, LATERAL (SELECT count(*), max(y) {MATCHING}) AS l ORDER BY 1",
    f"SELECT * FROM o LEFT JOIN LATERAL (SELECT count(*) {MATCHING}) AS l ON count > 1 ORDER BY 1",
    f"SELECT * FROM i j LEFT JOIN (SELECT k, (SELECT count(*) {MATCHING}) FROM o) AS s USING (k) "
    "ORDER BY 1",
    f"SELECT count(*) FROM i j FULL JOIN o USING (k) WHERE (SELECT count(*) {MATCHING}) = 0",
    *(
        f"SELECT count(*) FROM o WHERE (SELECT sum({share}) {MATCHING}) > 5"
        for share in (
            "100.0 / nullif(y, 0)",
            "CASE WHEN k > 0 AND y > 0 THEN 100 / y END",
            "CASE WHEN y <> 0 THEN 100.0 / y END",
            "CASE WHEN y = 0 OR k = 2 THEN 1 WHEN 1.0 / y > 0.3 THEN 2 ELSE 100.0 / y END",
            "CASE y WHEN 0 THEN 1 ELSE 100.0 / y END",
        )
    ),
    *(
        f"SELECT {form.format(f'(SELECT k FROM i WHERE {rows})')}"
        for rows in ("y > 0", "y < 4", "y > 99")
        for form in (
            "count(*) FROM o WHERE k NOT IN {}",
            "count(*) FROM o WHERE x = 0 OR k IN {}",
            "count(*) FROM o WHERE x = 0 OR k NOT IN {}",
            "k, k IN {} FROM o ORDER BY 1",
        )
    ),
    # Over groups.
    f"SELECT k FROM o GROUP BY k HAVING count(*) >= (SELECT count(*) {MATCHING}) AND sum(x) > 0",
    f"SELECT k, sum(x), (SELECT max(y) {MATCHING}), rank() OVER (ORDER BY k) FROM o GROUP BY k",
    f"SELECT k FROM o GROUP BY k HAVING EXISTS (SELECT {MATCHING} AND y < max(x))",
    f"SELECT EXISTS (SELECT {MATCHING}), count(*) FROM o GROUP BY 1",
    "WITH c AS (TABLE i), o AS (TABLE o)"
    " SELECT k, (SELECT sum(y) FROM c WHERE c.k = o.k) FROM o GROUP BY k",
    # With a table of the outer values.
    f"SELECT k, (SELECT count(*) {MATCHING} AND y < x) FROM o ORDER BY 1",
    f"SELECT count(*) FROM o WHERE x = 0 OR EXISTS (SELECT {MATCHING} AND y < x)",
    "WITH o AS (SELECT k, x FROM o), c AS (TABLE i)"
    " SELECT k, (SELECT count(*) FROM c WHERE c.k = o.k AND y < x) FROM o ORDER BY 1",
    # Some of the rows.
    f"SELECT k, (SELECT y {MATCHING} ORDER BY y DESC LIMIT 1) FROM o ORDER BY 1",
    f"SELECT k, (SELECT y {MATCHING} ORDER BY -y::numeric LIMIT 1 OFFSET 1) FROM o ORDER BY 1",
    f"SELECT k, (SELECT y {MATCHING} AND y <= x ORDER BY y DESC LIMIT 1) FROM o ORDER BY 1",
    f"SELECT k, (SELECT y {MATCHING} GROUP BY y ORDER BY count(*), y LIMIT 1) FROM o ORDER BY 1",
    f"SELECT * FROM o, LATERAL (SELECT y {MATCHING} ORDER BY y LIMIT 2) AS l",
    f"SELECT o.*, l FROM o LEFT JOIN LATERAL (SELECT y, 1 {MATCHING} ORDER BY y LIMIT 1) l ON true",
    f"SELECT * FROM o LEFT JOIN LATERAL (SELECT y > 3, count(*) {MATCHING} GROUP BY 1) l ON true",
    *(
        f"SELECT count(*) FROM o WHERE {test} (SELECT y {MATCHING})"
        for test in ("x IN", "x NOT IN", "x > ALL", "x < ANY", "NOT x >= ALL", "k = 3 OR x IN")
    ),
    "SELECT count(*) FROM o WHERE k = 3 OR (k, x) IN (SELECT k, y FROM i)",
    *(
        f"SELECT count(*) FROM o {join} i ON {test}"
        for join in ("JOIN", "LEFT JOIN")
        for test in (
            "x IS NOT DISTINCT FROM y",
            "x::text IS NOT DISTINCT FROM y::text AND o.k::numeric IS NOT DISTINCT FROM i.k",
            "x::int8 = y OR y IS NULL AND x::int8 IS NULL",
        )
    ),
]
# Something in these can fail, so on heap tables they may keep PostgreSQL's plan.
FALLIBLE = [
    f"SELECT k, (SELECT sum(y * x) {MATCHING} AND y <> x) FROM o WHERE x > 0 ORDER BY 1",
    f"SELECT count(*) FROM o WHERE k = 2 OR NOT EXISTS (SELECT {MATCHING} AND y < 100 / x)",
    "SELECT count(*) FROM o JOIN i j USING (k)"
    f" WHERE x > (SELECT avg(y::float8) * 1.5 {MATCHING}) AND j.y > 1",
    f"SELECT count(*) FROM (SELECT (SELECT avg(y::float8) {MATCHING}) AS a FROM o) AS s GROUP BY a",
    f"SELECT * FROM o, LATERAL (SELECT sum(y * 2) {MATCHING}) AS l WHERE x > 0 AND sum > 3",
    f"SELECT k FROM o GROUP BY k HAVING sum(x) > (SELECT avg(y::float8) {MATCHING})",
    f"SELECT x FROM o WHERE x > (SELECT avg(y::float8) {MATCHING}) ORDER BY x LIMIT 3",
]
# These also keep a subplan for a rare case, which does not run here.
GUARDED = [
    f"SELECT k, (SELECT y {MATCHING} AND y <> 3) FROM o ORDER BY 1",
    f"SELECT count(*) FROM o WHERE (SELECT y {MATCHING} AND y < 9) > 0",
    f"SELECT (SELECT y {MATCHING} AND y <> 3), count(*) FROM o GROUP BY 1",
    f"SELECT CASE WHEN k <> 1 THEN (SELECT y {MATCHING}) END FROM o ORDER BY 1",
    "SELECT count(*) FROM o WHERE x > 0 AND k > 0"
    " AND (k, x) NOT IN (SELECT k, y FROM i WHERE k > 0 AND y > 0)",
]
FAILING = [
    f"SELECT k, (SELECT y {MATCHING}) FROM o ORDER BY 1",
    f"SELECT count(*) FROM o WHERE (SELECT sum(100 / (y - 3)) {MATCHING}) > 5",
    f"SELECT count(*) FROM o WHERE (SELECT count(*) {MATCHING} AND y < 100 / x) > 5",
]
SPARED = [
    *(
        f"SELECT count(*) FROM o WHERE (SELECT sum({share}) {MATCHING}) > 5"
        for share in (
            "100.0 / nullif(y, 1)",
            "CASE WHEN k > 0 OR y > 0 THEN 100 / y END",
            "CASE WHEN k > 0 THEN 100.0 / y END",
            "CASE WHEN y >= 0 THEN 100.0 / y END",
            "CASE WHEN y > 0 THEN 1 ELSE 100.0 / y END",
            "CASE WHEN y = 0 THEN 100.0 / y END",
            "CASE WHEN y = 0 AND k = 2 THEN 1 ELSE 100.0 / y END",
            "CASE k WHEN 0 THEN 1 ELSE 100.0 / y END",
        )
    ),
    f"SELECT count(*) FROM o WHERE (SELECT 100 / sum(y) {MATCHING}) > 5",
    f"SELECT count(*) FROM o WHERE 100 / (SELECT sum(y) {MATCHING}) > 5",
    f"SELECT count(*) FROM o WHERE (SELECT sum(100 / y) {MATCHING}) > 5",
    f"SELECT count(*) FROM o, LATERAL (SELECT sum(y) {MATCHING}) AS l WHERE 100 / sum > 5",
    f"SELECT count(*) FROM o JOIN i j ON j.y = 100 / (SELECT sum(y) {MATCHING})",
    f"SELECT count(*) FROM (SELECT (SELECT sum(y) {MATCHING}) AS s FROM o) AS o WHERE 100 / s > 5",
    f"SELECT count(*) FROM (SELECT (SELECT 100 / sum(y) {MATCHING}) AS s FROM o) AS o WHERE s > 5",
    f"SELECT count(*) FROM o, i j WHERE j.y = 100 / (SELECT sum(y) {MATCHING})",
    f"SELECT count(*) FROM o WHERE k = 3 OR EXISTS (SELECT {MATCHING} AND y > 0) AND 9 / x < 1",
    # The key 1 would fail, but PostgreSQL does not run the subquery for it.
    *(
        query.format(subquery)
        for subquery in (f"(SELECT sum(9 / (y - 3)) {MATCHING})", f"(SELECT y {MATCHING})")
        for query in (
            "SELECT count(*) FROM o WHERE k > 1 AND {} < 5",
            "SELECT count(*) FROM o WHERE k = 1 OR {} < 5",
            "SELECT count(*) FROM o WHERE k + 0 > 1 AND {} < 5",
            "SELECT CASE WHEN k > 1 THEN {} END FROM o ORDER BY 1",
            "SELECT coalesce(k, {}) FROM o ORDER BY 1",
            "SELECT sum({}) FILTER (WHERE k > 1) FROM o",
            "SELECT x, {} FROM o WHERE x > 0 ORDER BY x DESC LIMIT 2",
            "SELECT sum(s) FROM (SELECT k, {} AS s FROM o) AS o WHERE k > 1",
            "SELECT count(*) FROM (SELECT k, {} AS s FROM o) AS o",
            "SELECT sum(CASE WHEN k > 1 THEN s END) FROM (SELECT k, {} AS s FROM o) AS o",
            "SELECT k FROM o GROUP BY k HAVING count(*) = 1 AND {} < 5",
            "SELECT k, max({}) FROM o GROUP BY k HAVING k > 1",
            "SELECT k FROM o WHERE {} < 5 GROUP BY k HAVING count(*) > 0 AND k > 1",
        )
    ),
    f"SELECT x, (SELECT 9 / (sum(y) - 13) {MATCHING}) FROM o WHERE x > 0 ORDER BY x DESC LIMIT 2",
    f"SELECT count(*) FROM o WHERE (SELECT count(*) {MATCHING} AND 9 / y > 1) > 0",
    f"SELECT count(*) FROM o WHERE k <> 1 OR EXISTS (SELECT {MATCHING} AND x / (y - 3) > 0)",
    f"SELECT k FROM o GROUP BY k HAVING EXISTS (SELECT {MATCHING} AND 9 / y < sum(x))",
    f"SELECT k, (SELECT count(*) {MATCHING} AND (y < x OR x IS NULL)) FROM o ORDER BY 1",
    f"SELECT k, (SELECT array_agg(y) {MATCHING}), (SELECT y {MATCHING} LIMIT 1) FROM o ORDER BY 1",
    f"SELECT k, (SELECT count(*) {MATCHING} AND y BETWEEN (SELECT min(x) FROM o) AND (SELECT 9))"
    " FROM o ORDER BY 1",
    f"SELECT k, (SELECT coalesce(json_agg(y ORDER BY y), '[]') {MATCHING}) FROM o ORDER BY 1",
    f"SELECT k, (SELECT regr_count(y, y) {MATCHING}) FROM o ORDER BY 1",
    f"SELECT * FROM o, LATERAL (SELECT y {MATCHING} ORDER BY y LIMIT 2) AS l WHERE 9 / y > 0",
    f"SELECT * FROM o, LATERAL (SELECT y, sum(9 / y) {MATCHING} GROUP BY 1) AS l",
    "SELECT k, x, (k, x) IN (SELECT k, y FROM i) FROM o ORDER BY 1",
    "SELECT count(*) FROM o WHERE (k, x) NOT IN (SELECT k, y FROM i)",
    "SELECT k, lag(x) OVER (ORDER BY k, x) IN (SELECT y FROM i) FROM o",
    f"SELECT generate_series(1, k), k, (SELECT count(*) {MATCHING}) FROM o GROUP BY 1, 2",
    f"SELECT k, (SELECT count(*) {MATCHING} AND x <> ALL ('{{}}')) FROM o ORDER BY 1",
    # PostgreSQL tests the other condition first, which drops the row with the zero.
    "SELECT k FROM o WHERE k NOT IN (SELECT k FROM i WHERE k = 2) AND 100 / x > 1",
    "SELECT k FROM (SELECT * FROM o WHERE k NOT IN (SELECT 2 FROM i)) AS s WHERE 100 / x > 1",
    "SELECT k FROM (SELECT *, k IN (SELECT 1 FROM i) AS ok FROM o) AS s WHERE ok AND 100 / x > 1",
    f"SELECT k, (SELECT count(*) {MATCHING} AND k / x > 0 AND abs(x) + 0 > 0) FROM o ORDER BY 1",
    "SELECT count(*) FROM o, LATERAL (SELECT 100 / x AS q OFFSET 0) AS l"
    f" WHERE q > 0 AND (SELECT count(y) {MATCHING}) > 0",
    f"SELECT k FROM (SELECT * FROM o WHERE k NOT IN (SELECT 1 FROM i)) AS o"
    f" WHERE (SELECT y {MATCHING}) > 0",
    *(
        f"SELECT k FROM o WHERE k NOT IN (SELECT 1 FROM i) AND {test}"
        for test in (
            f"(SELECT max(y) {MATCHING} GROUP BY y) > 0",
            f"(SELECT y {MATCHING} LIMIT 2) > 0",
            f"(SELECT y {MATCHING} ORDER BY k FETCH FIRST ROW WITH TIES) > 0",
            f"(k, x) > (SELECT k, y {MATCHING})",
        )
    ),
    "WITH c AS MATERIALIZED (SELECT k, 100 / y AS q FROM i)"
    " SELECT k, CASE WHEN x > 99 THEN (SELECT sum(q) FROM c WHERE c.k = o.k) END FROM o ORDER BY 1",
    # The CTE's join drops the zeros before a reader's condition sees a row.
    *(
        f"WITH d AS (SELECT k, 100 / y AS q FROM i), c AS MATERIALIZED ({body})"
        " SELECT * FROM c WHERE q = 10 UNION ALL SELECT * FROM c WHERE q = 33"
        for body in (
            "SELECT 100 / y AS q FROM i JOIN o USING (k)",
            "SELECT q FROM (d JOIN o USING (k)) AS j GROUP BY q",
            "SELECT x AS q FROM o UNION ALL SELECT q FROM d JOIN o USING (k)",
        )
    ),
    *(
        query.format("WITH c AS (SELECT y FROM i JOIN o USING (k)) SELECT y FROM c WHERE y > 3")
        for query in (
            "{} UNION ALL SELECT y FROM c GROUP BY y HAVING 100 / y > 1",
            "{} UNION ALL SELECT q FROM (SELECT 100 / y AS q FROM c) AS s WHERE q > 1",
            "SELECT * FROM ({} UNION ALL TABLE c) AS s WHERE 100 / y > 1",
        )
    ),
    # The second semi join reads its key from the inner side of the first.
    *(
        f"SELECT k FROM o WHERE x IS NULL AND EXISTS (SELECT FROM i WHERE {key} = o.k)"
        f" AND EXISTS (SELECT {MATCHING} AND y > 0)"
        for key in ("i.k", "i.k::int8", "i.k + 0")
    ),
]

# Each {name} stands for one of its forms, at random.
GRAMMAR = {
    "query": [
        "SELECT o.k, {value}, {value} FROM {outer} WHERE {plain} ORDER BY 1",
        "SELECT o.k, o.x FROM {outer} WHERE {test} AND {plain}",
        "SELECT o.k, o.x FROM {outer} WHERE {plain} AND {test} AND {test}",
        "SELECT o.k, o.x FROM {outer} WHERE {plain} OR {test} OR {plain}",
        "SELECT o.k, o.x, {value} FROM {outer} GROUP BY 1, 2 HAVING count(*) > 0 AND {test}",
        "SELECT {value}, count(*), sum({value}) FROM {outer} GROUP BY 1",
        "SELECT o.k, l.* FROM {outer}, LATERAL ({rows}) AS l (v) WHERE {plain}",
        "SELECT o.k, l.* FROM {outer} LEFT JOIN LATERAL ({rows}) AS l (v) ON {on}",
        "SELECT sum(v) FROM (SELECT {value} AS v FROM {outer}) AS s",
        "SELECT * FROM i z LEFT JOIN (SELECT o.k, {value} AS v FROM {outer}) s USING (k)",
        "WITH o AS (SELECT k, x FROM o), i AS (TABLE i) SELECT {value} FROM {outer} WHERE {test}",
        "SELECT (SELECT count(*) FROM {outer} WHERE o.k > z.y AND {test}) FROM i z",
    ],
    "outer": [
        *["o"] * 3,
        "o JOIN i j USING (k)",
        "i j LEFT JOIN o ON j.y = o.k",
        "o FULL JOIN i j ON j.y = o.k",
        "(SELECT k, min(x) AS x FROM o GROUP BY k) AS o",
    ],
    "on": ["true", "true", "v > 2", "o.x > 5"],
    "plain": ["true", "o.x > 0", "o.k <> 1", "o.x IS NULL", "o.k + 1 > 2"],
    "where": ["FROM i WHERE i.k = o.k{more}", "FROM i WHERE o.k = i.k{more}{more}"],
    "more": ["", "", " AND y > 0", " AND y < o.x", " AND y < 90 / o.x", " AND y <> o.k + 1"],
    "aggregate": ["count(*)", "max(y)", "sum(9 / (y - 3))", "avg(y::float8)", "9 / count(y)"],
    "scalar": [
        *["SELECT {aggregate} {where}"] * 3,
        "SELECT y {where}",
        "SELECT y {where} ORDER BY y DESC LIMIT 1",
    ],
    "rows": [
        "SELECT {aggregate} {where}",
        "SELECT y {where} ORDER BY y LIMIT 2",
        "SELECT {aggregate} {where} GROUP BY y > 3",
    ],
    "value": ["({scalar})", "coalesce(({scalar}), 0)", "CASE WHEN {test} THEN 1 ELSE o.x END"],
    "test": [
        "o.x > ({scalar})",
        "90 / coalesce(({scalar}), 0) > 9",
        "{not} EXISTS (SELECT {where})",
        "{not} o.x {quantified} (SELECT y {where})",
        "{not} (o.k, o.x) IN (SELECT k, y FROM i WHERE y > 1)",
    ],
    "not": ["", "NOT"],
    "quantified": ["IN", "> ALL", "< ANY"],
}


def expand(name, choose):
    first, *rest = choose.choice(GRAMMAR[name]).split("{")
    parts = [part.split("}") for part in rest]
    return first + "".join(expand(inner, choose) + after for inner, after in parts)


class Rewrites(ClusterTest):
    def check(self, is_heap=False):
        self.db.set(SERIAL | {"sieve.force": "on"})
        for query in REWRITTEN + FALLIBLE + GUARDED + SPARED:
            with self.subTest(query):
                self.assert_stock_answer(query)
                if query in SPARED or (is_heap and query not in REWRITTEN):
                    continue
                nodes = self.db.nodes(query)
                loops = [node for node in nodes if node.get("Parent Relationship") == "SubPlan"]
                self.assertEqual([node["Actual Loops"] for node in loops], [0] * len(loops))
                self.assertEqual(bool(loops), query in GUARDED)
                self.assertTrue(any(node.get("Batch Joins Planned") for node in nodes))
                self.assertTrue(any("Hash Cond" in node for node in nodes))
        for query in FAILING:
            with self.subTest(query), self.db.using({"sieve.enabled": "off"}):
                expected = self.db.error(query).message_primary
                self.db.set({"sieve.enabled": "on"})
                self.assertEqual(self.db.error(query).message_primary, expected)
        nodes = self.db.nodes("SELECT count(*) FROM o WHERE k NOT IN (SELECT k FROM i LIMIT 3)")
        self.assertEqual(sum(node.get("Relation Name") == "i" for node in nodes), 1)
        self.check_random_queries()

    def check_random_queries(self):
        choose = random.Random(int(os.environ.get("SEED", "1")))
        for _ in range(int(os.environ.get("QUERIES", "150"))):
            query = expand("query", choose)
            try:
                with self.db.using({"sieve.enabled": "off"}):
                    expected = self.db.text_rows(query)
            except (psycopg.DataError, psycopg.errors.CardinalityViolation):
                continue
            with self.subTest(query):
                self.assertCountEqual(self.db.text_rows(query), expected)

    def test_heap(self):
        self.db.run("CREATE SCHEMA heap; SET search_path = heap")
        for name, columns in {"o": OUTER, "i": INNER}.items():
            source = f"unnest(%s::int[], %s::int[]) AS u ({', '.join(columns)})"
            self.db.run(f"CREATE TABLE {name} AS SELECT * FROM {source}", *columns.values())
            self.db.run(f"ANALYZE {name}")
        self.check(is_heap=True)

    def test_parquet(self):
        pa, parquet = require("pyarrow"), require("pyarrow.parquet")
        for name, columns in {"o": OUTER, "i": INNER}.items():
            parquet.write_table(pa.table(columns), self.dir / f"{name}.parquet")
            self.db.attach(name, self.dir / f"{name}.parquet")
        self.check()
        for test in (f"1 IN (SELECT k {MATCHING})", "k IN (SELECT k FROM i WHERE k = 1 AND y < x)"):
            rows = f"SELECT k FROM o WHERE {test} GROUP BY ROLLUP (k) ORDER BY k NULLS FIRST"
            self.assertEqual(self.db.rows(rows), [(None,), (1,)])
            self.assertFalse(any("Subplan Name" in node for node in self.db.nodes(rows)))
        parquet.write_table(pa.table({"k": range(300)}), self.dir / "many.parquet")
        self.db.attach("many", self.dir / "many.parquet")
        with self.db.using({"statement_timeout": "10s"}):
            self.assert_stock_answer("""WITH RECURSIVE r (k) AS (SELECT 1 UNION ALL TABLE r)
                SELECT r.k FROM r JOIN many ON r.k IS NOT DISTINCT FROM many.k LIMIT 3""")
        # The CTE can fail, but the outer query reads all of it anyway.
        query = """WITH c AS (SELECT k, sum(y::float8) AS s FROM i GROUP BY k, y)
            SELECT k FROM c o WHERE s > (SELECT min(s) FROM c WHERE c.k = o.k)"""
        self.assert_stock_answer(query)
        self.assertTrue(any("Hash Cond" in node for node in self.db.nodes(query)))

    def test_a_shared_cte_keeps_the_rows_of_every_reader(self):
        self.db.set(SERIAL | {"sieve.force": "on"})
        self.db.run("""
            CREATE TABLE yearly AS SELECT i, i % 10 AS year FROM generate_series(1, 5000) i;
            ANALYZE yearly""")
        query = """WITH c AS (SELECT year, i / 10 AS n, sum(i) FROM yearly GROUP BY 1, 2)
            SELECT * FROM c a JOIN c b USING (n) WHERE a.year = 1 AND b.year = 2"""
        self.assert_stock_answer(query)
        (scan,) = (node for node in self.db.nodes(query) if "Relation Name" in node)
        self.assertEqual(scan["Actual Rows"], 1000)

    def test_a_cte_reads_another_wrapper_once(self):
        pa, parquet = require("pyarrow"), require("pyarrow.parquet")
        parquet.write_table(pa.table(OUTER), self.dir / "keys.parquet")
        self.db.attach("keys", self.dir / "keys.parquet")
        self.db.run("""
            CREATE EXTENSION file_fdw; CREATE SERVER programs FOREIGN DATA WRAPPER file_fdw;
            CREATE TABLE runs (pid int) PARTITION BY LIST (pid);
            CREATE FOREIGN TABLE run PARTITION OF runs DEFAULT
            SERVER programs OPTIONS (program 'echo $$')""")
        for table in ("run", "runs"):
            query = f"WITH c AS (TABLE {table}) SELECT count(*) FROM c JOIN c d USING (pid), keys"
            self.assertEqual(self.db.value(query), len(OUTER["k"]))


class Limits(ClusterTest):
    """Where a join would change more than the speed."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.db.run("""
            CREATE TABLE o AS SELECT n * 7 % 10 AS k, n AS x FROM generate_series(1, 10) AS n;
            CREATE TABLE i AS SELECT n AS k, n % 7 AS y FROM generate_series(1, 3000) AS n;
            ANALYZE""")

    def setUp(self):
        super().setUp()
        self.db.set(SERIAL | {"sieve.force": "on"})

    def test_the_order_of_a_source_is_kept(self):
        value = f"(SELECT max(y) {MATCHING})"
        ordered = "(SELECT * FROM o ORDER BY x DESC)"
        listed = "unnest(ARRAY[5, 3, 9000, 1]) AS o (k)"
        self.db.run("""
            CREATE FUNCTION keep(int, int) RETURNS int IMMUTABLE STRICT RETURN $1;
            CREATE AGGREGATE first(int) (sfunc = keep, stype = int)""")
        for query in (
            f"SELECT first({value}) FROM {listed}",
            f"SELECT array_agg({value}) OVER () FROM {listed}",
            f"SELECT k FROM {listed} WHERE {value} > 0 LIMIT 2",
            f"SELECT {value} FROM {ordered} AS o",
            f"WITH s AS {ordered} SELECT {value} FROM (TABLE s) AS o",
            f"SELECT y FROM {ordered} AS o, LATERAL (SELECT y {MATCHING} ORDER BY y LIMIT 1) AS l",
            f"SELECT array_agg({value}) FROM {ordered} AS o",
            f"SELECT array_agg({value}) FROM {listed}",
            f"SELECT ARRAY(SELECT {value} FROM {listed}) ORDER BY 1",
            f"SELECT row_number() OVER (), {value} FROM {listed} ORDER BY 1",
        ):
            with self.subTest(query):
                with self.db.using({"sieve.enabled": "off"}):
                    expected = self.db.text_rows(query)
                self.assertEqual(self.db.text_rows(query), expected)
        for source in (f"{ordered} AS o", listed):
            nodes = self.db.nodes(f"SELECT sum({value}) FROM {source}")
            self.assertTrue(any("Hash Cond" in node for node in nodes))

    def test_the_keys_of_grouping_sets_stay_apart(self):
        twins = "SELECT k AS a, k AS b FROM o"
        counted = f"SELECT k AS a, k AS b, (SELECT count(*) {MATCHING}) AS n FROM o GROUP BY k"
        sets = "GROUP BY GROUPING SETS (a, b)"
        for query in (
            f"WITH c AS ({twins}) SELECT a, b + 0 FROM c JOIN c AS d USING (a, b) {sets}",
            f"WITH c AS (SELECT a, b FROM ({twins}) AS s {sets})"
            " SELECT * FROM c WHERE b = 1 UNION ALL SELECT * FROM c WHERE b = 2",
            f"SELECT a, b, sum(n) FROM ({counted}) AS s {sets} HAVING b IS NULL",
            "SELECT ARRAY(WITH c AS (SELECT k FROM o WHERE k = 1) SELECT k"
            " FROM c JOIN c AS d USING (k) GROUP BY ROLLUP (k) ORDER BY k NULLS FIRST)",
        ):
            with self.subTest(query):
                self.assert_stock_answer(query)
                nodes = self.db.nodes(query)
                self.assertTrue(any(node.get("Custom Plan Provider") for node in nodes))
        nodes = self.db.nodes(f"SELECT sum(n) FROM ({counted}) AS s {sets}")
        self.assertEqual(any("Hash Cond" in node for node in nodes), self.db.version >= 18)

    def test_a_constant_column_raises_no_error_in_the_planner(self):
        for source in (
            "c JOIN (SELECT k FROM c) AS d USING (k)",
            f"(SELECT k, 0 AS z, (SELECT count(*) {MATCHING}) FROM o GROUP BY k) AS s",
            f"(SELECT k, 0 AS z, (SELECT count(*) {MATCHING}) FROM o GROUP BY 1, 2) AS s",
            f"o, LATERAL (SELECT count(*), 0 AS z {MATCHING}) AS l",
        ):
            with self.subTest(source):
                query = f"""WITH c AS (SELECT k, 0 AS z FROM o)
                    SELECT *, CASE WHEN k > 99 THEN 1 / z END FROM {source}"""
                self.assert_stock_answer(query)
                is_joined = any("Hash Cond" in node for node in self.db.nodes(query))
                self.assertEqual(is_joined, "LATERAL" not in source)

    def test_nor_does_a_column_that_the_planner_makes_constant(self):
        for value, zero in (
            ("CASE WHEN 1 = 2 THEN {} ELSE 0 END", "z"),
            ("CASE 1 WHEN 2 THEN {} ELSE 0 END", "z"),
            ("coalesce(0, {})", "z"),
            ("{} > 0 AND 1 = 2", "z::int"),
            ("{} = NULL", "coalesce(z::int, 0)"),
        ):
            column = value.format("max(k)") + " AS z"
            for source in (
                "c JOIN (SELECT k FROM c) AS d USING (k)",
                f"(SELECT k, {column}, (SELECT count(*) {MATCHING}) FROM o GROUP BY k) AS s",
                f"o, LATERAL (SELECT count(*), {column} {MATCHING}) AS l",
            ):
                with self.subTest(value=value, source=source):
                    self.assert_stock_answer(f"""WITH c AS (SELECT k, {value.format("k")} z FROM o)
                        SELECT *, CASE WHEN k > 99 THEN 1 / {zero} END FROM {source}""")

    def test_a_constant_column_is_computed_for_no_further_group(self):
        self.db.run("SET my.zero = 0")
        groups = f"""SELECT k, 1 / current_setting('my.zero')::int FROM o
            GROUP BY k HAVING (SELECT count(*) {MATCHING}) > 100"""
        self.assertEqual(self.db.rows(groups), [])
        self.assertTrue(any("Hash Cond" in node for node in self.db.nodes(groups)))
        self.assertEqual(self.db.rows(f"SELECT * FROM ({groups}) AS s"), [])

    def test_a_join_whose_nulls_match_keeps_the_order_of_grouping_sets(self):
        join = "FROM o JOIN i ON o.k IS NOT DISTINCT FROM i.k"
        for keys in ("coalesce(o.k, 0), coalesce(i.k, 0)", "o.k IS NULL, i.k IS NULL", "o.k, i.k"):
            query = f"SELECT {keys} {join} GROUP BY ROLLUP (1, 2) ORDER BY 1, 2 NULLS FIRST"
            with self.subTest(keys):
                with self.db.using({"sieve.enabled": "off"}):
                    expected = self.db.text_rows(query)
                self.assertEqual(self.db.text_rows(query), expected)
                is_hashed = any("Hash Cond" in node for node in self.db.nodes(query))
                self.assertEqual(is_hashed, keys == "o.k, i.k" or self.db.version >= 18)

    def test_a_limit_ends_a_recursion(self):
        self.db.set({"statement_timeout": "10s"})
        test = f"k >= (SELECT max(y) {MATCHING})"
        for query in (
            f"SELECT k FROM o WHERE {test} LIMIT 30",
            f"SELECT k FROM o WHERE k IN (SELECT y {MATCHING}) LIMIT 30",
            f"SELECT k FROM o, LATERAL (SELECT y {MATCHING} ORDER BY y LIMIT 1) AS l LIMIT 30",
            f"SELECT k FROM o, (VALUES (1)) AS v WHERE {test} LIMIT 30",
            f", c AS (SELECT k FROM o WHERE {test}) SELECT sum(k) FROM (TABLE c LIMIT 30) AS s",
            f"SELECT EXISTS (SELECT FROM o WHERE {test})",
        ):
            self.assert_stock_answer(
                f"WITH RECURSIVE o (k) AS (SELECT 1 UNION ALL TABLE o) {query}"
            )

    def test_nesting_does_not_double_the_plan(self):
        source = "o"
        for _ in range(9):
            source = f"(SELECT k, (SELECT count(*) {MATCHING} AND y < x) AS x FROM {source}) AS o"
        nodes = self.db.nodes(f"SELECT sum(x) FROM {source}", "COSTS OFF")
        self.assertLess(sum("Relation Name" in node for node in nodes), 100)

    def test_a_chain_of_ctes_that_are_read_twice_is_planned(self):
        halves = "SELECT * FROM c{0} WHERE x < 3 UNION ALL SELECT * FROM c{0} WHERE x >= 3"
        steps = ", ".join(f"c{n + 1} AS ({halves.format(n)})" for n in range(28))
        self.db.set({"sieve.force": "on", "jit": "off", "statement_timeout": "10s"})
        self.assert_stock_answer(f"WITH c0 AS (TABLE o), {steps} TABLE c28")

    def test_a_condition_on_a_cte_does_not_double_with_each_step(self):
        steps = "SELECT k AS a, x AS b FROM o"
        for _ in range(14):
            steps = f"SELECT DISTINCT coalesce(a, b) AS a, coalesce(b, a) AS b FROM ({steps}) AS s"
        query = f"WITH c AS ({steps}) SELECT * FROM c, c AS d WHERE c.a = 1 AND d.a = 2"
        self.assert_stock_answer(query)
        (scan,) = (node for node in self.db.nodes(query) if "Relation Name" in node)
        self.assertNotIn("Filter", scan)

    def test_explain_does_not_double_with_each_step(self):
        for columns, order in (("", ""), ("", "ORDER BY a + b"), (", r", "")):
            steps = "SELECT * FROM (SELECT k, x, ROW(k, x) FROM o) AS o (a, b, r)"
            for _ in range(7):
                steps = f"""SELECT coalesce(a, b) AS a, greatest(b, a) + 1 AS b,
                    rank() OVER (ORDER BY a, b) {columns} FROM ({steps} {order} OFFSET 0) AS s"""
            query = f"SELECT *{', (r).f1' if columns else ''} FROM ({steps}) AS s"
            self.assert_stock_answer(query)
            self.assertTrue(self.db.nodes(query, "VERBOSE"))
        steps = "SELECT k AS a, x AS b FROM o"
        for _ in range(14):
            steps = f"SELECT DISTINCT coalesce(a, b) AS a, coalesce(b, a) AS b FROM ({steps}) AS s"
        self.assert_stock_answer(steps)
        self.assertLess(len(str(self.db.nodes(steps, "VERBOSE")[0])), 100_000)

    def test_a_long_condition_takes_memory_in_proportion(self):
        tests = [f"k <> {n}" for n in range(10, 6000)]
        for condition in (" AND ".join(tests), " OR ".join(tests)):
            session = self.connect()
            session.set(SERIAL | {"sieve.force": "on", "jit": "off"})
            query = f"SELECT k FROM o WHERE ({condition}) AND x > (SELECT min(y) {MATCHING})"
            with session.using({"sieve.enabled": "off"}):
                session.nodes(query, "COSTS OFF")
            before = peak_memory(session.pid)
            self.assertTrue(any("Hash Cond" in node for node in session.nodes(query, "COSTS OFF")))
            if not os.environ.get("SIEVE_CHECKER"):
                self.assertLess(peak_memory(session.pid), 4 * before)

    def test_a_cte_takes_no_condition_of_very_many_parts(self):
        for count, rows in ((10, 10), (200, 3000)):
            tests = " OR ".join(f"c.k = {n + 1}" for n in range(count))
            nodes = self.db.nodes(f"""WITH c AS (SELECT k, count(*) FROM i GROUP BY k)
                SELECT * FROM c, c AS d WHERE d.k = 1 AND ({tests})""")
            (scan,) = (node for node in nodes if "Relation Name" in node)
            self.assertEqual(scan["Actual Rows"], rows)

    def test_a_pruned_partition_is_not_locked(self):
        pa, parquet = require("pyarrow"), require("pyarrow.parquet")
        parquet.write_table(pa.table(OUTER), self.dir / "probes.parquet")
        self.db.attach("probes", self.dir / "probes.parquet")
        self.db.run("""
            CREATE TABLE parts (k int, y int) PARTITION BY LIST (y);
            CREATE TABLE wanted PARTITION OF parts FOR VALUES IN (1);
            CREATE TABLE busy PARTITION OF parts FOR VALUES IN (2);
            CREATE TABLE idle PARTITION OF parts DEFAULT;
            INSERT INTO parts TABLE i; SET lock_timeout = '1s'""")
        self.connect().run("BEGIN; LOCK busy")
        rows = "FROM parts WHERE y = 1"
        locks = "SELECT count(*) FROM pg_locks WHERE relation = 'idle'::regclass"
        for query in (
            f"SELECT count(*) FROM o WHERE k NOT IN (SELECT k {rows})",
            f"SELECT sum((SELECT count(*) {rows} AND k = o.k)) FROM probes o",
            f"SELECT sum((SELECT count(*) FROM o WHERE k = parts.k AND x > y)) {rows}",
            f"WITH c AS (SELECT k {rows}) SELECT count(*) FROM c JOIN c AS d USING (k)",
            f"WITH c AS (SELECT k {rows} GROUP BY k) SELECT count(*) FROM c, c AS d, o"
            " WHERE c.k = o.k AND d.k = o.k AND x = 3",
        ):
            with self.subTest(query), self.db.connection.transaction():
                self.assert_stock_answer(query)
                self.assertEqual(self.db.value(locks), 0)

    def test_rows_that_any_subquery_locks_are_rechecked(self):
        pa, parquet = require("pyarrow"), require("pyarrow.parquet")
        parquet.write_table(pa.table(OUTER), self.dir / "other.parquet")
        self.db.attach("other", self.dir / "other.parquet")
        self.db.run("CREATE TABLE jobs (k int, x int); INSERT INTO jobs VALUES (1, 9)")
        locked = f"(SELECT k FROM jobs o WHERE x > (SELECT min(y) {MATCHING}) FOR UPDATE)"
        waits = f"SELECT pg_blocking_pids({self.db.pid}) <> '{{}}'"
        writer = self.connect()
        for form in ("* FROM abs({})", "* FROM (VALUES ({}), (0)) AS v", "{} FROM o GROUP BY 1"):
            query = f"SELECT count(*) + 99 FROM other UNION ALL SELECT {form.format(locked)}"
            with self.subTest(form), ThreadPoolExecutor() as pool:
                key = writer.value("UPDATE jobs SET k = k + 1 RETURNING k + 1")
                writer.run("BEGIN; UPDATE jobs SET k = k + 1")
                answer = pool.submit(self.db.rows, query)
                wait_until(lambda: writer.value(waits))
                writer.run("COMMIT")
                self.assertIn((key,), answer.result())

    def test_a_subquery_in_exists_leaves_it_a_join(self):
        for test in (
            "y >= (SELECT count(*) FROM o j WHERE j.k = i.k AND j.x = o.x)",
            "y >= (SELECT count(*) FROM o j WHERE j.k = i.k AND j.x < i.y)",
            "y NOT IN (SELECT x FROM o j WHERE j.k = o.k)",
        ):
            rows = f"(SELECT {MATCHING} AND {test})"
            for rest in (f"WHERE EXISTS {rows}", f", LATERAL {rows} AS l"):
                query = f"SELECT count(*) FROM o {rest}"
                self.assert_stock_answer(query)
                scans = [node for node in self.db.nodes(query) if node.get("Relation Name") == "i"]
                self.assertEqual([scan["Actual Loops"] for scan in scans], [1], query)

    def test_not_in_never_pairs_the_rows_that_match(self):
        for test in (
            "k NOT IN (SELECT y % 5 FROM i)",
            "k NOT IN (SELECT coalesce(y, 0) FROM i)",
            "k::numeric NOT IN (SELECT y FROM i)",
        ):
            query = f"SELECT count(*) FROM o WHERE {test}"
            self.assert_stock_answer(query)
            (join,) = (node for node in self.db.nodes(query) if "Hash Cond" in node)
            self.assertIn("Anti", join["Join Type"])

    def test_rows_after_the_first_raise_no_error(self):
        pa, parquet = require("pyarrow"), require("pyarrow.parquet")
        parquet.write_table(pa.table(OUTER), self.dir / "o.parquet")
        self.db.attach("file", self.dir / "o.parquet")
        rows = f"SELECT k FROM file o WHERE 90 / x > 0 AND (SELECT count(*) {MATCHING}) > 0"
        for query in (f"{rows} LIMIT 1", f"SELECT EXISTS ({rows})"):
            self.assert_stock_answer(query)

    def test_few_rows_use_an_index(self):
        pa, parquet = require("pyarrow"), require("pyarrow.parquet")
        self.db.run("""
            CREATE TABLE indexed AS SELECT n % 20000 AS k, n % 7 AS y
            FROM generate_series(1, 200000) AS n;
            CREATE INDEX ON indexed (k); ANALYZE indexed; SET sieve.force = off""")
        forms = (
            "SELECT sum((SELECT max(y) FROM indexed WHERE k = o.k)) FROM {}",
            "SELECT sum((SELECT y FROM indexed WHERE k = o.k ORDER BY y LIMIT 1)) FROM {}",
            "WITH c AS (TABLE indexed) SELECT sum((SELECT max(y) FROM c WHERE k = o.k)) FROM {}",
        )
        join = "SELECT sum(y) FROM {} JOIN indexed i ON i.k = o.k OR i.k IS NULL AND o.k IS NULL"
        for count, looks_up in ((5, True), (200, True), (20_000, False)):
            parquet.write_table(pa.table({"k": range(count)}), self.dir / f"{count}.parquet")
            self.db.attach(f"file{count}", self.dir / f"{count}.parquet")
            self.db.run(f"CREATE TABLE heap{count} AS TABLE file{count}; ANALYZE heap{count}")
            # For the join, 200 lookups cost about as much as a scan.
            clear_cases = forms if count == 200 else (*forms, join)
            for form, table in itertools.product(clear_cases, ("file", "heap")):
                query = form.format(f"{table}{count} o")
                self.assert_stock_answer(query)
                nodes = self.db.nodes(query)
                self.assertEqual(any("Index Name" in node for node in nodes), looks_up, query)

    def test_keys_that_cannot_be_sorted(self):
        self.db.run("CREATE TABLE ids AS SELECT k::text::xid AS id, x FROM o")
        self.assert_stock_answer(
            "SELECT (SELECT count(DISTINCT x) FROM ids WHERE id = o.id) FROM ids o"
        )

    def test_having_tells_apart_the_keys_of_a_group(self):
        if not self.db.value("SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'"):
            self.skipTest("needs ICU")
        self.db.run("""
            CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
            CREATE TABLE names (name text COLLATE ci); INSERT INTO names VALUES ('a'), ('A')""")
        self.assert_stock_answer("""
            SELECT count(*), (SELECT count(*) FROM names WHERE name = n.name) FROM names n
            GROUP BY name HAVING 'a' = name COLLATE "C"
            """)

    def test_a_rule_still_needs_its_privileges(self):
        self.db.run(f"""
            CREATE TABLE requests (k int); CREATE ROLE guest; GRANT SELECT ON o, i TO guest;
            CREATE RULE answer AS ON INSERT TO requests
            DO INSTEAD SELECT k, (SELECT count(*) {MATCHING}) FROM o GROUP BY k""")
        with self.db.using({"role": "guest"}):
            self.assertEqual(self.db.error("INSERT INTO requests VALUES (1)").sqlstate, "42501")

    def test_a_virtual_column_that_can_fail(self):
        if self.db.version >= 18:
            for name, value, is_joined in (("shares", "100 / y", False), ("halves", "y / 2", True)):
                self.db.run(f"""
                    CREATE TABLE {name} (k int, y int, v int GENERATED ALWAYS AS ({value}));
                    INSERT INTO {name} VALUES (1, 5), (2, 0), (3, 4)""")
                total = f"(SELECT sum(v) FROM {name} WHERE k = o.k)"
                query = f"SELECT sum(CASE WHEN k <> 2 THEN {total} END) FROM o"
                self.assert_stock_answer(query)
                nodes = self.db.nodes(query)
                self.assertEqual(any("Hash Cond" in node for node in nodes), is_joined)

    def test_a_virtual_column_that_is_constant(self):
        if self.db.version >= 18:
            self.db.run("""
                CREATE TABLE zeros (k int, z int GENERATED ALWAYS AS (0));
                INSERT INTO zeros VALUES (1)""")
            self.assert_stock_answer("""WITH c AS (TABLE zeros)
                SELECT CASE WHEN k > 99 THEN 1 / c.z END FROM c JOIN c AS d USING (k)""")

    def test_old_and_new_of_a_constant_in_a_view(self):
        if self.db.version >= 18:
            pa, parquet = require("pyarrow"), require("pyarrow.parquet")
            parquet.write_table(pa.table(OUTER), self.dir / "added.parquet")
            self.db.attach("added", self.dir / "added.parquet")
            self.db.run("CREATE TABLE log (k int); CREATE VIEW v AS SELECT k, 2 AS two FROM log")
            for value, row in itertools.product(
                (
                    f"SELECT sum((SELECT y {MATCHING} ORDER BY y LIMIT {{0}} - 1)) FROM o",
                    f"SELECT sum(y) FROM o, LATERAL (SELECT y {MATCHING} ORDER BY y LIMIT {{0}}) l",
                    f"SELECT sum((SELECT count(*) + {{0}} {MATCHING})) FROM o",
                    f"SELECT sum(n) FROM o, LATERAL (SELECT count(*) + {{0}} AS n {MATCHING}) l",
                    "SELECT count(*) FROM c, c AS d WHERE c.k = {0} + 1 AND d.k = 1",
                    "SELECT count(*) FROM c, c AS d, o WHERE c.k = o.k AND d.k = o.k AND x = -{0}",
                ),
                ("old.two", "new.two"),
            ):
                with self.subTest(value=value, row=row):
                    self.assert_stock_answer(f"""WITH c AS (SELECT k FROM i GROUP BY k)
                        INSERT INTO v SELECT max(k) FROM added RETURNING ({value.format(row)})""")

    def test_a_json_constructor_can_be_explained(self):
        if int(self.db.value("SHOW server_version_num")) >= 160000:
            for query in (
                f"SELECT (SELECT JSON_ARRAYAGG(y ORDER BY y) {MATCHING}) FROM o",
                f"SELECT JSON_ARRAYAGG(x ORDER BY x), EXISTS (SELECT {MATCHING}) FROM o GROUP BY k",
            ):
                self.assertTrue(self.db.nodes(query, "VERBOSE"))


class MergeJoins(ClusterTest):
    def test_no_error_that_the_merge_join_spares(self):
        """Without statistics, PostgreSQL merges."""
        self.db.run("""
            CREATE TABLE blank WITH (autovacuum_enabled = off) AS
            SELECT NULL::int AS k, i FROM generate_series(1, 5000) AS i;
            CREATE TABLE filled WITH (autovacuum_enabled = off) AS
            SELECT i % 50 AS k, i FROM generate_series(1, 5000) AS i""")
        self.db.set(SERIAL | {"sieve.force": "on"})
        for join in ("JOIN", "LEFT JOIN"):
            query = (
                f"SELECT count(q) FROM blank {join} "
                "(SELECT k, 1 / k AS q FROM filled OFFSET 0) AS s USING (k)"
            )
            with self.db.using({"sieve.enabled": "off"}):
                self.assertTrue(any("Merge Cond" in node for node in self.db.nodes(query)))
            self.assertEqual(self.db.value(query), 0)

    def test_no_frame_out_of_range_that_stock_never_reaches(self):
        self.db.run("""
            CREATE TABLE early AS SELECT timestamp '2020-01-01' + i * interval '1 day' AS at
            FROM generate_series(1, 2000) AS i;
            CREATE TABLE times AS SELECT timestamp '2020-01-01' + i * interval '1 day' AS at
            FROM generate_series(1, 20000) AS i UNION ALL SELECT '294276-12-01';
            CREATE INDEX ON early (at); CREATE INDEX ON times (at); ANALYZE early, times""")
        self.db.set(SERIAL | {"sieve.force": "on"})
        frames = """(SELECT at, count(*) OVER ({} ORDER BY at
            RANGE BETWEEN CURRENT ROW AND '1 year' FOLLOWING) AS n FROM times) AS s"""
        value = f"(SELECT sum(n) FROM {frames.format('PARTITION BY at')} WHERE at = o.at)"
        for query in (
            f"SELECT sum(n) FROM early JOIN {frames.format('')} USING (at)",
            f"SELECT sum(CASE WHEN at < '2020-02-01' THEN {value} END) FROM times o",
        ):
            self.assert_stock_answer(query)


class Estimates(ClusterTest):
    def test_a_calendar_with_unused_days(self):
        self.db.run("""
            CREATE TABLE calendar AS SELECT i AS day, i / 100 AS term
            FROM generate_series(0, 29999) i;
            CREATE TABLE facts AS SELECT i % 400 AS day FROM generate_series(1, 200000) AS i;
            ANALYZE""")
        self.db.set(SERIAL)
        query = "SELECT count(*) FROM facts JOIN calendar USING (day) WHERE term = 1"
        for change in ("SELECT", "CREATE INDEX ON calendar (day)"):
            self.db.run(change)
            (join,) = (node for node in self.db.nodes(query) if "Hash Cond" in node)
            self.assertEqual(join["Actual Rows"], 50_000)
            self.assertAlmostEqual(join["Plan Rows"], 50_000, delta=10_000)

    def test_scattered_keys_make_no_calendar(self):
        self.db.run("""
            CREATE TABLE users AS SELECT i AS id, i % 100 AS country
            FROM generate_series(0, 29999) i;
            CREATE INDEX ON users (id);
            CREATE TABLE visits AS SELECT i % 400 * 73 AS id FROM generate_series(1, 200000) AS i;
            ANALYZE""")
        self.db.set(SERIAL)
        query = "SELECT count(*) FROM visits JOIN users USING (id) WHERE country = 1"
        (join,) = (node for node in self.db.nodes(query) if "Hash Cond" in node)
        self.assertEqual(join["Actual Rows"], 2000)
        self.assertAlmostEqual(join["Plan Rows"], 2000, delta=1000)


class Sides(ClusterTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.db.run("""
            CREATE TABLE people AS SELECT i AS id, md5(i::text) AS name
            FROM generate_series(1, 60000) AS i;
            CREATE TABLE visits AS SELECT i % 3000 * 21 AS id, i % 7 AS pages
            FROM generate_series(1, 90000) AS i;
            ANALYZE""")

    def setUp(self):
        super().setUp()
        self.db.set(SERIAL)

    def test_a_large_table_is_not_hashed_to_look_up_a_few_rows(self):
        totals = "(SELECT coalesce(id, 0) AS id, sum(pages) AS pages FROM visits GROUP BY id)"
        for kind in ("JOIN", "LEFT JOIN"):
            query = (
                f"SELECT count(*), max(name), sum(pages) FROM {totals} v {kind} people USING (id)"
            )
            self.assert_stock_answer(query)
            for enabled in ("off", "on"):
                with self.db.using({"sieve.enabled": enabled}):
                    (join,) = (node for node in self.db.nodes(query) if "Hash Cond" in node)
                probe = join["Plans"][0]
                self.assertEqual(probe.get("Relation Name") == "people", enabled == "on", kind)

    def test_a_small_table_without_statistics_is_the_one_hashed(self):
        self.db.run("CREATE TEMP TABLE few AS SELECT generate_series(0, 19) * 21 AS id")
        both = "(TABLE visits UNION ALL TABLE visits) AS v"
        query = f"SELECT count(*), sum(pages) FROM few JOIN {both} USING (id)"
        self.assert_stock_answer(query)
        self.assertEqual(self.db.removed(query), 2 * (90000 - 20 * 30))

    def test_a_union_beyond_work_mem_is_hashed(self):
        for query in (
            "SELECT id FROM visits UNION SELECT id FROM people",
            "SELECT pages, 'a' FROM visits UNION SELECT id / 7.0, name FROM people ORDER BY 1, 2",
        ):
            with self.db.using({"work_mem": "1MB"}):
                self.assert_stock_answer(query)
                names = [node.get("Custom Plan Provider") for node in self.db.nodes(query)]
            self.assertIn("SieveAgg", names)

    def test_exists_on_an_inequality_stops_at_the_first_match(self):
        query = """
            SELECT count(*) FROM (SELECT * FROM visits LIMIT 50) AS v
            WHERE EXISTS (SELECT FROM people p WHERE p.id < v.id + 9)"""
        self.assert_stock_answer(query)
        (scan,) = (node for node in self.db.nodes(query) if node.get("Relation Name") == "people")
        self.assertLess(scan["Actual Rows"], 100)

    def test_exists_with_many_matches_is_not_joined_to_all_of_them(self):
        self.db.run("""
            CREATE TEMP TABLE graded AS SELECT id, id % 7 AS grade FROM people; ANALYZE graded""")
        query = """SELECT count(*) FROM graded o WHERE id < 5000
            AND (grade = 9 OR EXISTS (SELECT FROM graded WHERE grade = o.grade AND id <> o.id))"""
        for force in ("off", "on"):
            with self.db.using({"sieve.force": force}):
                nodes = self.db.nodes(query, "COSTS OFF")
            self.assertEqual(any("Hash Cond" in node for node in nodes), force == "on")

    def test_a_scan_calls_a_subquery_no_more_often_than_lookups_would(self):
        self.db.run("""
            CREATE TEMP TABLE keyed AS SELECT i * 7919 % 20011 AS k, i % 7 AS y
            FROM generate_series(1, 20000) AS i;
            CREATE TEMP TABLE wanted AS SELECT i * 4 AS k FROM generate_series(1, 5000) AS i;
            CREATE INDEX ON keyed (k); ANALYZE keyed, wanted""")
        nodes = self.db.nodes("""
            SELECT count(*) FROM wanted LEFT JOIN keyed o
            ON wanted.k = o.k AND y <= (SELECT count(*) FROM keyed WHERE k = o.k)
            WHERE o.k IS NULL""")
        (calls,) = (node for node in nodes if node.get("Parent Relationship") == "SubPlan")
        self.assertLessEqual(calls["Actual Loops"], 5000)

    def test_a_filter_changes_no_plan_whose_conditions_can_fail(self):
        self.db.run(
            "CREATE INDEX ON visits (id); SET sieve.batches = off; SET random_page_cost = 1"
        )
        self.addCleanup(
            self.db.run, "DROP INDEX visits_id_idx; RESET sieve.batches; RESET random_page_cost"
        )
        query = "SELECT count(*) FROM people p JOIN visits v USING (id) WHERE name < '{}' AND {}"
        for condition, may_differ in (("pages < 9", True), ("9 / (pages + 1) < 99", False)):
            differs = False
            # The filter decides only where the lookups cost about as much as a scan.
            for bound in range(0x30, 0x80, 4):
                shapes = []
                for enabled in ("on", "off"):
                    with self.db.using({"sieve.enabled": enabled}):
                        nodes = self.db.nodes(query.format(f"{bound:03x}", condition))
                    shapes.append(any("Index Name" in node for node in nodes))
                differs |= shapes[0] != shapes[1]
            self.assertEqual(differs, may_differ, condition)
