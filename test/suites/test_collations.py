"""Routes that a nondeterministic collation closes. These need ICU, which some servers lack."""

from harness import SERIAL, ClusterTest


class Collations(ClusterTest):
    def test_an_exact_key_does_not_split_a_caseless_group(self) -> None:
        if not self.db.rows("SELECT FROM pg_collation WHERE collprovider = 'i'"):
            self.skipTest("this server has no ICU")
        self.db.run("""
            CREATE COLLATION caseless
                (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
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
