"""EXPLAIN and sieve.debug say why a part of a statement is left to the row executor."""

import shutil

from harness import PARALLEL, ROOT, SERIAL, ClusterTest

PREFIX = "left to the row executor: "
UNSUPPORTED = "it has a volatile call, a whole row, a system column or a stored size"
REASONS = {
    "SELECT ARRAY[quantity], count(*) FROM {} GROUP BY 1": (
        "grouping (the type or collation of a key is not supported)"
    ),
    "SELECT array_agg(quantity) FROM {}": "grouping (an aggregate shows the order of its rows)",
    "SELECT sum(quantity * random()) FROM {}": f"grouping ({UNSUPPORTED})",
    "SELECT count(t) FROM {} t": f"scan ({UNSUPPORTED})",
    "SELECT count(DISTINCT (quantity, product_id)) FROM {}": (
        "grouping (an aggregate's DISTINCT is on a row, or on a type that is not supported)"
    ),
    "SELECT sum(pg_column_size(quantity)) FROM {}": "statement (it asks how a value is stored)",
    "SELECT generate_series(1, quantity), count(*) FROM {} GROUP BY 1": (
        "set-returning function (the engine has no such operator)"
    ),
}


class Reasons(ClusterTest):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.db.attach("files", shutil.copy(ROOT / "test/demo/sales.parquet", cls.dir))
        cls.db.run("""
            CREATE TABLE heap AS SELECT product_id, quantity FROM files LIMIT 30000;
            CREATE TABLE tiny AS SELECT 1 AS product_id;
            ANALYZE heap, tiny""")

    def reasons(self, sql: str, settings: dict[str, int] = SERIAL) -> list[str]:
        notices: list[str] = []
        session = self.connect()
        session.connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        session.set(settings | {"sieve.debug": "on"})
        session.run(f"EXPLAIN {sql}")
        session.close()
        return [text.removeprefix(PREFIX) for text in notices if text.startswith(PREFIX)]

    def test_whichever_plan_is_kept(self) -> None:
        for settings in (SERIAL, PARALLEL):
            for table in ("heap", "files"):
                for sql, reason in REASONS.items():
                    with self.subTest(sql.format(table), **settings):
                        self.assertIn(reason, self.reasons(sql.format(table), settings))
                self.assertEqual(self.reasons(f"SELECT sum(quantity) FROM {table}", settings), [])

    def test_a_json_aggregate_can_be_explained(self) -> None:
        grouped = "FROM files GROUP BY product_id"
        self.assertEqual(self.reasons(f"(VERBOSE) SELECT json_agg(quantity) {grouped}"), [])
        if self.db.version < 16:
            return
        for part, sql in (
            ("grouping", f"SELECT JSON_ARRAYAGG(quantity) {grouped}"),
            ("grouping", f"SELECT 1 {grouped} HAVING JSON_OBJECTAGG(quantity: 1)::text > ''"),
            ("window", "SELECT JSON_ARRAYAGG(quantity) OVER (PARTITION BY product_id) FROM files"),
        ):
            with self.subTest(sql):
                reasons = self.reasons(f"(VERBOSE) {sql}")
                self.assertIn(f"{part} (it has JSON_ARRAYAGG or JSON_OBJECTAGG)", reasons)

    def test_a_subquery_that_runs_for_each_row(self) -> None:
        sql = "SELECT sum((SELECT count(*) FROM tiny WHERE {} = f.product_id)) FROM files f"
        for value, stays in (("product_id / f.quantity", True), ("product_id", False)):
            parts = [reason.split()[0] for reason in self.reasons(sql.format(value))]
            self.assertEqual("subquery" in parts, stays, value)

    def test_small_statement(self) -> None:
        reasons = self.reasons("SELECT count(*) FROM tiny")
        self.assertEqual(reasons, ["statement (it has too little to do)"])

    def test_explain_lists_them_on_the_engine(self) -> None:
        sql = "SELECT count(*) FROM files GROUP BY product_id ORDER BY 1 LIMIT 3"
        listed = [node.get("Row Executor") for node in self.db.nodes(sql, "VERBOSE")]
        self.assertIn(["sort (only its first rows may be needed)"], listed)
