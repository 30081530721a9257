"""Routes that a nondeterministic collation closes. These need ICU, which some servers lack."""

import shutil

from harness import FORCED, ROOT, SERIAL, ClusterTest


class Collations(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        if not self.db.rows("SELECT FROM pg_collation WHERE collprovider = 'i'"):
            self.skipTest("this server has no ICU")
        self.db.run("""
            CREATE COLLATION IF NOT EXISTS caseless
                (provider = icu, locale = 'und-u-ks-level2', deterministic = false)""")

    def test_caseless_names_are_not_hashed(self) -> None:
        """PostgreSQL's own hash join would miss these matches."""
        self.db.run("""
            CREATE TABLE upper_case AS SELECT ('A' || n)::name AS word
            FROM generate_series(1, 50) AS n;
            CREATE VIEW lower_case AS SELECT lower(word) AS word FROM upper_case OFFSET 0""")
        self.db.set(SERIAL | {"sieve.force": "on"})
        query = "SELECT count(*) FROM upper_case u, lower_case l "
        query += "WHERE u.word = l.word COLLATE caseless"
        self.db.set({"cpu_operator_cost": 0, "cpu_tuple_cost": 0})
        with self.db.using({"sieve.enabled": "off"}):
            self.assertEqual(self.db.value(query), 50)
        self.assertEqual(self.db.value(query), 50)

    def test_nor_are_they_beside_a_file(self) -> None:
        self.db.attach("sales", shutil.copy(ROOT / "test/demo/sales.parquet", self.dir))
        self.db.run("""
            CREATE TABLE names AS SELECT n, ('A' || n)::name AS name, 'a' || n AS word
            FROM generate_series(1, 5000) AS n;
            CREATE INDEX ON names (n); ANALYZE names; SET random_page_cost = 1""")
        query = """SELECT count(*) FROM names a JOIN names b
            ON a.n = b.n AND a.name = b.word COLLATE caseless
            WHERE a.n <= 50 AND EXISTS (SELECT FROM sales)"""
        with self.db.using({"sieve.enabled": "off"}):
            self.assertEqual(self.db.value(query), 50)
        self.assertEqual(self.db.value(query), 50)

    def test_a_caseless_filter_passes_other_spellings(self) -> None:
        self.db.run("""
            CREATE TABLE shouted AS SELECT ('A' || n) COLLATE caseless AS word
            FROM generate_series(1, 5000) AS n;
            CREATE TABLE whispered AS SELECT 'a7' COLLATE caseless AS word;
            ANALYZE shouted, whispered""")
        self.db.set(SERIAL | FORCED)
        query = "SELECT shouted.word FROM shouted JOIN whispered USING (word)"
        self.assertEqual(self.db.rows(query), [("A7",)])
        self.assertGreater(self.db.removed(query), 0)

    def test_padding_moves_a_caseless_key_to_another_hash_partition(self) -> None:
        self.db.run("CREATE TABLE padded (word bpchar COLLATE caseless) PARTITION BY HASH (word)")
        for i in range(4):
            self.db.run(
                f"CREATE TABLE padded_{i} PARTITION OF padded"
                f" FOR VALUES WITH (MODULUS 4, REMAINDER {i})"
            )
        self.db.run("""
            INSERT INTO padded SELECT letter || repeat(' ', n)
            FROM unnest('{a, b}'::text[]) AS letter, generate_series(1, 50) AS n;
            CREATE TABLE bare AS SELECT 'A'::bpchar AS word;
            ANALYZE padded, bare""")
        self.db.set(SERIAL | FORCED)
        query = "SELECT count(*) FROM padded JOIN bare USING (word)"
        self.assertEqual(self.db.value(query), 50)
        self.assertEqual(self.db.removed(query), 50)

    def test_an_exact_key_does_not_split_a_caseless_group(self) -> None:
        self.db.run("""
            CREATE TABLE words (word text COLLATE caseless);
            INSERT INTO words SELECT letter || n
            FROM unnest('{a, A}'::text[]) WITH ORDINALITY AS l (letter, place),
                 generate_series(1, 500) AS n
            ORDER BY place;
            CREATE TABLE wanted AS SELECT 'a7' AS word;
            ANALYZE words, wanted""")
        self.db.set(SERIAL | {"sieve.force": "on", "enable_nestloop": "off", "enable_sort": "off"})
        query = """
            SELECT spellings FROM (SELECT word, count(*) AS spellings FROM words GROUP BY 1) AS g
            JOIN wanted w ON g.word COLLATE "C" = w.word"""
        self.assertEqual(self.db.rows(query), [(2,)])
        self.assertGreater(self.db.removed(query), 0)
