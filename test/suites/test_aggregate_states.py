"""The engine's own aggregate states give PostgreSQL's digits, for any mix of values in a group."""

from __future__ import annotations

import os
from typing import Any

from harness import FORCED, PARALLEL, SERIAL, ClusterTest

SEED = int(os.environ.get("SIEVE_TEST_SEED", "1"))
ROWS = 12000

# Values from the random number r. Those that change with g make a state change its form.
COLUMNS = {
    "few": "(r * 3)::int2",
    "small": "(r * 2000 - 1000)::int",
    "growing": "((r - 0.5) * 10 ^ (g / 650))::int8",
    "price": "((r - 0.3) * 10 ^ (g % 7))::numeric(12, 2)",
    "rate": "(r / 10 ^ (g % 5))::numeric(18, 9)",
    "long": "((r - 0.5) * 10 ^ (g / 420))::numeric(38, 3)",
    "fine": "(r::numeric / 7)::numeric(38, 25)",
    "odd": "CASE WHEN r < 0.001 THEN 'NaN' ELSE r END::numeric(9, 4)",
}
SORTED = {
    "scales": "round(g * 0.5 ^ (g / 4000), g / 4000) + g / 4000 * 100000",
    "whole": "CASE WHEN g < 7000 THEN round(r * 100) - 50.0 + 0 ELSE r * 1e10 END::float8 + 0",
    "single": "CASE WHEN g > 7000 THEN round(r * 100) WHEN r < 0.01 THEN 'NaN' ELSE -r END::real",
    "word": "md5(r::text)",
    "span": "r * interval '1 day'",
}


class AggregateStates(ClusterTest):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        values = [
            f"CASE WHEN random() > 0.02 THEN {value} END AS {name}"
            for name, value in (COLUMNS | SORTED).items()
        ]
        cls.db.run(
            f"""SELECT setseed(1.0 / {SEED + 1});
            CREATE TABLE t AS SELECT g, {", ".join(values)}
            FROM (SELECT g, random() AS r FROM generate_series(1, {ROWS}) g) s; ANALYZE t"""
        )

    def check(self, aggregates: list[str], keys: list[str]) -> None:
        for key in keys:
            sql = f"SELECT {key}, {', '.join(aggregates)} FROM t GROUP BY 1"
            for settings in SERIAL, {"work_mem": "1MB"}:
                with self.db.using(FORCED | settings):
                    nodes = self.db.nodes(sql, "COSTS OFF")
                    self.assertIn("SieveAgg", [n.get("Custom Plan Provider") for n in nodes], sql)
                    self.assert_stock_answer(sql)

    def test_moments(self) -> None:
        functions = "avg", "var_pop", "var_samp", "stddev_pop", "stddev_samp"
        for column in COLUMNS:
            self.check([f"{f}({column})" for f in functions], ["g % 3", "g / 9", "g / 2 % 999"])

    def test_arguments_that_are_a_case(self) -> None:
        for condition in "small > 0", "few <> 0 AND 6 / few > 2", "price > 5 OR rate < 0.1":
            calls = [
                f"{f}(CASE WHEN {condition} THEN {result} END)"
                for f in ("sum", "count", "max", "stddev")
                for result in ("price", "1", "price ELSE 0", "small ELSE NULL")
            ]
            calls += [
                "sum(CASE WHEN few <> 0 THEN 6 / few END)",
                f"cardinality(array_agg(CASE WHEN {condition} THEN few END))",
                f"min(CASE WHEN {condition} THEN word END)",
            ]
            self.check(calls, ["g % 3", "g / 40"])
            # From version 16 on the scan computes this argument, and one that can fail keeps the
            # plan as it is.
            if "/" not in condition:
                self.check([f"count(DISTINCT CASE WHEN {condition} THEN few END)"], ["g % 3"])

    def test_percentiles(self) -> None:
        fractions = "ARRAY[0, 0.013, 0.5, 0.97, 1]"
        for column in COLUMNS | SORTED:
            kinds = ["disc"] if column == "word" else ["disc", "cont"]
            self.check(
                [
                    f"percentile_{kind}({fractions}) WITHIN GROUP (ORDER BY {column} {order})"
                    for kind in kinds
                    for order in ("ASC", "DESC")
                ],
                ["g % 2", "g % 301"],
            )

    def spilling_node(self, sql: str, settings: dict[str, object]) -> dict[str, Any]:
        with self.db.using(FORCED | settings | {"work_mem": "64kB", "hash_mem_multiplier": 1}):
            nodes = self.db.nodes(sql, "ANALYZE")
            self.assert_stock_answer(sql)
        (node,) = [node for node in nodes if node.get("Custom Plan Provider") == "SieveAgg"]
        self.assertGreater(node["Disk Usage"], 0)
        return node

    def test_percentiles_of_spilled_values(self) -> None:
        """No group's values fit, nor do all the copies of one value of `few`."""
        fractions = "ARRAY[0.5, 0, 0.013, 0.33334, 0.97, 1, 0.4]"
        extremes = "CASE g % 5 WHEN 0 THEN -9223372036854775807 - 1 ELSE 9223372036854775807 END"
        for index, column in enumerate(["few / 2", "growing", "price", "odd", extremes, *SORTED]):
            kind = "cont" if column in ("price", "whole", "single", "span") else "disc"
            calls = ", ".join(
                f"percentile_{kind}({fractions}) WITHIN GROUP (ORDER BY {column} {order})"
                for order in ("ASC", "DESC")
            )
            sql = f"SELECT {calls} FROM t, generate_series(1, 3) n GROUP BY ROLLUP (g % 2)"
            self.spilling_node(sql, SERIAL if index % 2 else PARALLEL)

    def test_one_huge_group_stays_within_the_budget(self) -> None:
        sql = "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY g * n / 7.0::float8) "
        node = self.spilling_node(f"{sql} FROM t, generate_series(1, 30) n", SERIAL)
        self.assertLess(node["Peak Memory Usage"], 1024)

    def test_percentiles_spill_beside_states_that_cannot_be_combined(self) -> None:
        sql = """SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY a.g * b.g),
            json_agg(a.g) FILTER (WHERE a.g * b.g = 1)
            FROM t a, t b WHERE b.g <= 30 GROUP BY a.g % 2"""
        self.assertLess(self.spilling_node(sql, SERIAL)["Peak Memory Usage"], 1024)

    def test_a_percentile_of_no_values_needs_no_collation(self) -> None:
        self.db.run(
            """CREATE TABLE c AS SELECT g, word COLLATE "C" AS a, word COLLATE "POSIX" AS b FROM t;
            ANALYZE c"""
        )
        with self.db.using(FORCED):
            self.assert_stock_answer(
                """SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY x) FILTER (WHERE g < 0)
                FROM (SELECT g, a || b AS x FROM c) s GROUP BY g % 3"""
            )

    def test_elements_of_arrays_are_not_sent_and_received(self) -> None:
        """From version 16 on, array_agg would serialize its state that way."""
        self.db.run(
            """CREATE DOMAIN modest AS numeric;
            CREATE TABLE e AS SELECT g, chr(233) || g AS latin, chr(26085) || g AS wide,
                g::modest AS number FROM t;
            ALTER DOMAIN modest ADD CHECK (VALUE < 0) NOT VALID; ANALYZE e"""
        )
        session = {"client_encoding": "LATIN1", "work_mem": "64kB"}
        for element in "latin", "wide", "to_jsonb(wide)", "number", "g":
            sql = f"SELECT g % 3000, length(array_agg({element})::text) FROM e GROUP BY 1"
            for settings in SERIAL, PARALLEL:
                with self.subTest(element), self.db.using(FORCED | session | settings):
                    self.assertIn("SieveAgg", str(self.db.nodes(sql, "COSTS OFF")))
                    self.assert_stock_answer(sql)
