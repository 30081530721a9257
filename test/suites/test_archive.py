"""sieve.archive and sieve.restore."""

import functools
import itertools
import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from harness import FORCED, Cluster, ClusterTest, Session, psycopg, wait_until
from mock_store import MockStore
from object_stores import create_server

SALES = """
    CREATE TABLE sales (id bigint NOT NULL, day date NOT NULL, price numeric(9,2), note text)
        PARTITION BY RANGE (day);
    CREATE TABLE cold PARTITION OF sales FOR VALUES FROM ('2023-01-01') TO ('2024-01-01');
    CREATE TABLE hot PARTITION OF sales FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
    INSERT INTO sales SELECT i, date '2023-12-22' + i % 20, i / 4.0, 'note ' || i
    FROM generate_series(1, 2000) i;
    CREATE INDEX ON sales (id)"""

# All that a heap table can have, and that does not stand in the way.
FURNITURE = """
    CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE FUNCTION twice(bigint) RETURNS bigint IMMUTABLE RETURN $1 * 2;
    ALTER TABLE cold ADD PRIMARY KEY (id) WITH (fillfactor = 80),
        ADD CONSTRAINT "Odd ""one" UNIQUE NULLS NOT DISTINCT (note) INCLUDE (price) DEFERRABLE,
        ADD EXCLUDE (price WITH =) WHERE (id > 5), ADD CHECK (price > 0),
        ADD CHECK (id > 100) NOT VALID, ALTER note SET DEFAULT 'none',
        ALTER note SET COMPRESSION pglz, ALTER note SET STORAGE MAIN, ALTER id SET STATISTICS 7,
        SET (fillfactor = 70, toast.autovacuum_enabled = off);
    CREATE INDEX doubled ON cold (twice(id), note COLLATE "C" DESC) WHERE day > '2023-12-25';
    CREATE INDEX ON cold USING brin (day) WITH (pages_per_range = 2);
    ALTER INDEX doubled ALTER 1 SET STATISTICS 9;
    ALTER TABLE cold CLUSTER ON cold_pkey, REPLICA IDENTITY USING INDEX cold_pkey;
    CREATE STATISTICS pairs ON id, day FROM cold;
    CREATE TRIGGER inherited BEFORE INSERT ON sales FOR EACH ROW EXECUTE FUNCTION nothing();
    CREATE TRIGGER plain AFTER UPDATE OF note ON cold FOR EACH ROW EXECUTE FUNCTION nothing('a');
    CREATE TRIGGER emptied BEFORE TRUNCATE ON cold EXECUTE FUNCTION nothing();
    CREATE TRIGGER added AFTER INSERT ON cold REFERENCING NEW TABLE n EXECUTE FUNCTION nothing();
    CREATE CONSTRAINT TRIGGER late AFTER UPDATE OF price ON cold INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.note <> '' AND OLD.tableoid > 0 AND OLD <> NEW)
        EXECUTE FUNCTION nothing();
    ALTER TABLE cold DISABLE TRIGGER emptied, ENABLE ALWAYS TRIGGER late;
    COMMENT ON TABLE cold IS 'a'; COMMENT ON INDEX doubled IS 'b'; COMMENT ON COLUMN cold.id IS 'c';
    COMMENT ON CONSTRAINT cold_pkey ON cold IS 'd'; COMMENT ON TRIGGER late ON cold IS 'e';
    ALTER TABLE cold OWNER TO pg_monitor;
    GRANT SELECT (id), DELETE ON cold TO pg_signal_backend"""


class ArchiveTest(ClusterTest):
    """Each test has a schema `public` of its own, and a folder that the server can write to."""

    def setUp(self) -> None:
        super().setUp()
        self.root = self.dir / self._testMethodName
        self.root.mkdir()
        self.root.chmod(0o777)
        self.db.run("ROLLBACK; RESET ROLE; DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        self.db.run("GRANT ALL ON SCHEMA public TO PUBLIC")

    def archiving(self, table: str = "cold", options: str = "{}") -> str:
        return f"SELECT sieve.archive('{table}', '{self.root}/{table}.parquet', '{options}')"

    def archive(self, table: str = "cold", options: str = "{}") -> Any:
        return self.db.value(self.archiving(table, options))

    def restore(self, table: str = "cold") -> Any:
        return self.db.value("SELECT sieve.restore(%s)", table)

    def files(self) -> list[str]:
        return sorted(path.name for path in self.root.iterdir())

    def kind(self, table: str = "cold") -> Any:
        return self.db.value("SELECT relkind FROM pg_class WHERE oid = %s::regclass", table)

    def contents(self, table: str = "sales") -> list[Any]:
        return sorted(self.db.text_rows(f"SELECT t::text FROM {table} t"))

    def dump(self, *options: str, database: str = "") -> str:
        lines = self.cluster.tool("pg_dump", *options, database or self.db.database).splitlines()
        return "\n".join(line for line in lines if "restrict " not in line)

    def notices(self) -> list[str]:
        """Grows with those that come from now on."""
        notices: list[str] = []
        self.db.connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        return notices

    def assert_fails(self, sqlstate: str, text: str, sql: str) -> Any:
        error = self.db.error(sql)
        self.assertEqual(error.sqlstate, sqlstate, error.message_primary)
        self.assertIn(text, f"{error.message_primary} {error.message_detail} {error.message_hint}")
        return error


class Partitions(ArchiveTest):
    def setUp(self) -> None:
        super().setUp()
        self.db.run(SALES)
        self.before = self.contents()

    def test_there_and_back(self) -> None:
        self.db.run(FURNITURE)
        dump = self.dump()
        kept = """SELECT relowner, relacl, pg_get_expr(relpartbound, oid), obj_description(oid)
            FROM pg_class WHERE relname = 'cold'"""
        properties = self.db.rows(kept)
        notices = self.notices()

        self.assertEqual(self.archive(), 1000)
        self.assertIn("outside pg_dump and WAL backups", notices[-1])
        self.assertEqual((self.kind(), self.files()), ("f", ["cold.parquet"]))
        self.assertEqual(self.db.value("SELECT pg_total_relation_size('cold')"), 0)
        self.assertEqual(self.db.rows(kept), properties)
        self.assertEqual(self.contents(), self.before)

        self.assertEqual(self.restore(), 1000)
        self.assertEqual(self.dump(), dump)
        self.db.run("VACUUM FULL cold")
        self.assert_fails("23505", "cold_pkey", "INSERT INTO sales VALUES (200, '2023-01-01')")

    def test_restore_after_dump_and_reload(self) -> None:
        self.db.run(FURNITURE)
        dump = self.dump("-n", "public")
        self.archive()
        with self.cluster.new_database(extension=False) as copy:
            script = self.dump()
            self.cluster.tool("psql", "-Xq", "-v", "ON_ERROR_STOP=1", copy.database, stdin=script)
            self.assertEqual(copy.value("SELECT count(*) FROM sales"), 2000)
            copy.run("SELECT sieve.restore('cold')")
            self.assertEqual(copy.value("SELECT count(*) FROM pg_index WHERE NOT indisvalid"), 0)
            self.assertEqual(self.dump("-n", "public", database=copy.database), dump)

    def test_rollback_undoes_it(self) -> None:
        self.db.run(FURNITURE)
        dump = self.dump()
        archive, restore = self.archiving(), "SELECT sieve.restore('cold')"
        for script in (
            f"BEGIN; {archive}; TABLE sales; ROLLBACK",
            f"BEGIN; {archive}; {restore}; TABLE sales; ROLLBACK",
            f"BEGIN; SAVEPOINT a; {archive}; ROLLBACK TO a; TABLE sales; COMMIT",
            f"BEGIN; SAVEPOINT a; SAVEPOINT b; {archive}; RELEASE b; ROLLBACK TO a; COMMIT",
            f"BEGIN; {archive}; SAVEPOINT a; {restore}; ROLLBACK TO a; TABLE cold; ROLLBACK",
        ):
            self.db.run(script)
            self.db.run("SELECT pg_stat_force_next_flush()")
            self.assertEqual((self.files(), self.contents()), ([], self.before), script)
        self.assertEqual(self.dump(), dump)

        self.db.run(f"BEGIN; {archive}; SAVEPOINT a; {restore}; ROLLBACK TO a; COMMIT")
        self.db.run(f"BEGIN; {restore}; ROLLBACK")
        self.assertEqual((self.kind(), self.contents()), ("f", self.before))

    def test_a_session_that_ends_leaves_no_file(self) -> None:
        other = self.connect()
        other.run(f"BEGIN; {self.archiving()}")
        other.close()
        wait_until(lambda: not self.files())
        self.assertEqual((self.kind(), self.contents()), ("r", self.before))

    def test_changes_say_what_to_do(self) -> None:
        self.archive()
        self.assertEqual(self.db.run("UPDATE sales SET note = '' WHERE id = 10").rowcount, 1)
        self.assertEqual(self.db.run("DELETE FROM sales WHERE id IN (11, 0)").rowcount, 1)
        for sql in (
            "UPDATE sales SET note = '' WHERE id = 1",
            "DELETE FROM sales WHERE id IN (1, 12)",
            "INSERT INTO sales VALUES (0, '2023-06-01')",
            "UPDATE sales SET day = '2023-06-01' WHERE id = 12",
        ):
            self.assert_fails("0A000", "sieve.restore('public.cold')", sql)

    def test_the_parent_changes_meanwhile(self) -> None:
        changes = """
            ALTER TABLE sales RENAME note TO remark; ALTER TABLE sales DROP price;
            ALTER TABLE sales ADD price int DEFAULT 3, ADD note text, ALTER id TYPE numeric;
            ALTER TABLE sales ADD CHECK (id > 0); DROP INDEX sales_id_idx;
            ALTER TABLE cold RENAME TO old; CREATE INDEX ON sales (day)"""
        indexes = """SELECT pg_get_indexdef(oid), relispartition FROM pg_class
            WHERE oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = 'old'::regclass)"""
        self.db.run("""
            CREATE INDEX ON cold (lower(note)) WHERE note > 'a'; CREATE INDEX ON cold (price);
            ALTER TABLE cold ADD UNIQUE (note)""")
        with self.db.connection.transaction(force_rollback=True):
            self.db.run(changes)
            rows, expected = self.contents(), self.db.rows(indexes)
        self.archive()
        self.db.run(changes)
        self.assertEqual(self.contents(), rows)
        self.restore("old")
        self.assertEqual(self.contents(), rows)
        self.assertCountEqual(self.db.rows(indexes), expected)

    def test_restore_checks_a_file_that_was_put_in_its_place(self) -> None:
        self.db.run("ALTER TABLE cold ADD CHECK (id > 0)")
        self.archive()
        for row, sqlstate in (
            ("-1, day", "23514"),
            ("NULL::int, day", "23502"),
            ("1, day + 400", "23514"),
        ):
            other = self.root / "other"
            self.db.run(f"""COPY (SELECT * FROM (SELECT {row}, price, note FROM cold) r (id, day))
                TO '{other}' (FORMAT parquet)""")
            change = f"ALTER FOREIGN TABLE cold OPTIONS (SET path '{other}')"
            self.assert_fails(sqlstate, "cold", f"{change}; SELECT sieve.restore('cold')")
        (self.root / "cold.parquet").rename(self.root / "moved")
        self.assert_fails("58P01", "cold.parquet", "SELECT sieve.restore('cold')")
        self.db.run(f"ALTER FOREIGN TABLE cold OPTIONS (SET path '{self.root}/moved')")
        self.restore()
        self.assertEqual(self.contents(), self.before)

    def test_a_file_that_is_gone_is_never_an_empty_table(self) -> None:
        path = self.root / "cold[2].parquet"
        self.db.run("SELECT sieve.archive('cold', %s)", str(path))
        uses = ("SELECT count(*) FROM cold", "SELECT sieve.restore('cold')")
        path.rename(self.root / "cold2.parquet")
        for sql in uses:
            self.assert_fails("58P01", path.name, sql)
        path.mkdir()
        for sql in uses:
            self.assert_fails("58P01", path.name, sql)
        move = "ALTER FOREIGN TABLE cold OPTIONS (SET path '{}')"
        self.db.run(move.format(self.root / "gone*.parquet"))
        for sql in uses:
            self.assert_fails("58P01", "gone*", sql)
        shutil.copy(self.root / "cold2.parquet", path / "part.parquet")
        for name in (path.name, "*2.parquet", "cold?.parquet", "cold{1,2}.parquet"):
            self.db.run(move.format(self.root / name))
            self.assertEqual(self.contents(), self.before)
        self.restore()
        self.assertEqual(self.contents(), self.before)

    def test_a_damaged_definition_is_an_error(self) -> None:
        self.archive()
        for definition in (
            "[]",
            '{"indexes": 1}',
            '{"indexes": [{}]}',
            '{"indexes": [{"sql": "DROP TABLE hot"}]}',
            '{"indexes": [{"sql": "ALTER TABLE cold ADD CHECK (true)"}]}',
            '{"triggers": [{"sql": "SELECT 1", "enabled": "O"}]}',
            '{"options": ["fillfactor"]}',
            '{"types": [{"column": "id"}]}',
            '{"tablespace": "pg_global"}',
        ):
            edit = f"ALTER FOREIGN TABLE cold OPTIONS (SET heap_definition '{definition}')"
            self.assert_fails("22023", "saved definition", f"{edit}; SELECT sieve.restore('cold')")

    def test_obstacles_are_all_named_before_writing(self) -> None:
        self.db.run("""
            ALTER TABLE sales ADD CONSTRAINT whole_key UNIQUE (id, day);
            CREATE TABLE returns (id bigint, day date,
                CONSTRAINT inward FOREIGN KEY (id, day) REFERENCES sales (id, day));
            CREATE TABLE notes (note text PRIMARY KEY);
            ALTER TABLE cold ADD CONSTRAINT outward FOREIGN KEY (note) REFERENCES notes NOT VALID;
            CREATE POLICY hiding ON cold USING (true);
            CREATE VIEW looking AS TABLE cold; CREATE MATERIALIZED VIEW keeping AS TABLE cold;
            CREATE RULE ruling AS ON DELETE TO cold DO INSTEAD NOTHING;
            CREATE PUBLICATION telling FOR TABLE cold""")
        self.root.chmod(0o555)
        error = self.assert_fails("55000", "cannot archive", self.archiving())
        for name in (
            "whole_key",
            "inward",
            "outward",
            "hiding",
            "looking",
            "keeping",
            "ruling",
            "telling",
        ):
            self.assertEqual(error.message_detail.count(name), 1, name)
        self.assertEqual(len(error.message_hint.splitlines()), 6)

    def test_rarer_obstacles(self) -> None:
        self.db.run("""
            CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
            CREATE TYPE pair AS (a int, b int); CREATE TABLE t (a int PRIMARY KEY, b int)""")
        trigger = "CONSTRAINT TRIGGER late AFTER INSERT ON sales FOR EACH ROW"
        grouped = "RETURNS int RETURN (SELECT b FROM t GROUP BY a)"
        for table, sql, named in (
            ("cold", f"CREATE {trigger} EXECUTE FUNCTION nothing()", "trigger late"),
            ("cold", "ALTER TABLE cold ENABLE ROW LEVEL SECURITY", "Row security is on"),
            ("t", "CREATE TABLE child () INHERITS (t)", "public.child"),
            ("t", "ALTER TABLE t OF pair", "NOT OF"),
            ("t", "ALTER EXTENSION pg_sieve ADD TABLE t", "extension pg_sieve"),
            ("t", f"CREATE FUNCTION grouped() {grouped}", "grouped() relies on constraint t_pkey"),
        ):
            self.assert_fails("55000", named, f"{sql}; {self.archiving(table)}")

    def test_views_and_policies_of_the_parent_stay(self) -> None:
        self.db.run("""
            CREATE VIEW everything AS TABLE sales; ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
            CREATE POLICY few ON sales USING (id <= 20); GRANT SELECT ON sales TO pg_monitor""")
        self.archive()
        self.db.run("CREATE VIEW later AS TABLE cold")
        self.assertEqual(self.contents("everything"), self.before)
        self.db.run("SET ROLE pg_monitor")
        self.assertEqual(self.db.value("SELECT count(*) FROM sales"), 20)
        self.db.run("RESET ROLE")
        self.restore()
        self.assertEqual(self.db.run("DELETE FROM later").rowcount, 1000)

    def test_refusals(self) -> None:
        self.db.run("CREATE TEMP TABLE brief (n int); CREATE TABLE bare ()")
        self.assert_fails("42809", "one by one", self.archiving("sales"))
        self.assert_fails("42809", "temporary", self.archiving("brief"))
        self.assert_fails("42809", "catalog", self.archiving("pg_am"))
        self.assert_fails("55000", "no columns", self.archiving("bare"))
        self.assert_fails("42809", "not an archived table", "SELECT sieve.restore('cold')")
        self.assert_fails("22004", "null", "SELECT sieve.archive('cold', NULL)")
        self.assert_fails("42P01", "does not exist", "SELECT sieve.restore(1::regclass)")
        self.assert_fails("42602", "relative", "SELECT sieve.archive('cold', 'cold.parquet')")
        self.assert_fails(
            "42602", "Iceberg", f"SELECT sieve.archive('cold', '{self.root}/c.metadata.json')"
        )
        self.assert_fails("22023", "one file", self.archiving(options='{"partition_by": "id"}'))
        self.assert_fails("55006", "active queries", f"{self.archiving()} FROM cold")
        self.assert_fails(
            "25006", "read-only", f"SET transaction_read_only = on; {self.archiving()}"
        )
        self.assertEqual(self.files(), [])

    def test_no_file_is_overwritten(self) -> None:
        (self.root / "hot.parquet").write_text("precious")
        self.assert_fails("58P02", "already exists", self.archiving("hot"))
        self.assertEqual((self.root / "hot.parquet").read_text(), "precious")
        self.archive()
        self.assert_fails("42809", "cannot archive", self.archiving())
        self.assert_fails(
            "55006", "cold", f"COPY hot TO '{self.root}//cold.parquet' (FORMAT parquet)"
        )
        (self.root / "link").symlink_to(".")
        for kind in ("parquet", "csv"):
            sql = f"COPY hot TO '{self.root}/link/cold.parquet' (FORMAT {kind})"
            self.assert_fails("42501", "cold.parquet", sql)
        self.assertEqual(self.contents(), self.before)

    def test_privileges(self) -> None:
        self.db.run(f"""
            CREATE ROLE keeper; GRANT ALL ON cold TO keeper;
            CREATE SERVER shelf FOREIGN DATA WRAPPER sieve OPTIONS (scope '{self.root}');
            GRANT USAGE ON FOREIGN SERVER shelf TO keeper""")
        as_keeper = f"SET LOCAL ROLE keeper; {self.archiving()}"
        self.assert_fails("42501", "must be owner", as_keeper)
        self.db.run("ALTER TABLE cold OWNER TO keeper")
        self.assert_fails("42501", "denied to write", as_keeper)
        self.db.run("ALTER SERVER shelf OPTIONS (ADD writable 'true')")
        self.db.run(as_keeper)
        self.assertEqual(self.contents(), self.before)
        self.assert_fails("42501", "owner", "SET ROLE pg_monitor; SELECT sieve.restore('cold')")
        self.db.run("SET LOCAL ROLE keeper; SELECT sieve.restore('cold')")
        self.db.run("DROP SERVER shelf")
        self.assertEqual(self.contents(), self.before)

    def test_options_reach_the_file(self) -> None:
        self.archive(options='{"compression": "gzip", "row_group_size": 500, "bloom_filter": "id"}')
        groups = f"""SELECT row_count, lower(codec), has_bloom_filter
            FROM sieve.row_groups('{self.root}/cold.parquet') WHERE leaf = 'id'"""
        self.assertEqual(self.db.rows(groups), [(500, "gzip", True)] * 2)

    def test_object_store(self) -> None:
        store = MockStore(self.root)
        self.addCleanup(store.stop)
        bucket = self.root / "bucket"
        bucket.mkdir()
        create_server(self.db, "s3", scope="s3://bucket/", endpoint=store.url, writable="on")
        archive = "SELECT sieve.archive('cold', 's3://bucket/cold')"
        overwrite = "COPY (SELECT 1) TO 's3://bucket/cold' (FORMAT parquet)"
        self.db.run(f"BEGIN; SAVEPOINT a; {archive}; ROLLBACK TO a; {archive}; ROLLBACK")
        self.assert_fails("22012", "zero", f"{archive}; SELECT 1 / 0")
        with self.connect() as other:
            other.run(f"BEGIN; {archive}")
            self.assert_fails("55006", "cold", overwrite)
        wait_until(lambda: not list(bucket.iterdir()))

        self.db.run(archive)
        self.assertEqual((self.kind(), self.contents()), ("f", self.before))
        self.assert_fails("55006", "cold", overwrite)
        # The transaction that frees the object may still be rolled back.
        for freeing in ("SELECT sieve.restore('cold')", "DROP FOREIGN TABLE cold CASCADE"):
            self.assert_fails("55006", "archived table", f"{freeing}; {overwrite}")
        self.restore()
        self.assert_fails("58P02", "already exists", archive)
        self.db.run(overwrite)

        notices = self.notices()
        store.interfere = lambda call: call.command == "DELETE" and call.refuse(403, "AccessDenied")
        self.db.run("BEGIN; SELECT sieve.archive('cold', 's3://bucket/other'); ROLLBACK")
        self.assertIn('"s3://bucket/other" is left behind', notices[-1])
        self.assertEqual((self.kind(), self.contents()), ("r", self.before))

    def start(self, session: Session, sql: str) -> Future[Any]:
        """Runs a statement in the background, until it waits for a lock."""
        pool = ThreadPoolExecutor(1)
        self.addCleanup(pool.shutdown, wait=False)
        running = pool.submit(session.run, sql)
        wait_until(lambda: self.db.value("SELECT pg_blocking_pids(%s) <> '{}'", session.pid))
        return running

    def test_changes_made_meanwhile_are_kept(self) -> None:
        writer, archiver = self.connect(), self.connect()
        archiver.run("SET default_transaction_isolation = 'repeatable read'")
        for change, is_written_again in (
            ("INSERT INTO sales VALUES (0, '2023-01-01')", True),
            ("UPDATE sales SET note = 'new' WHERE id = 1", True),
            ("DELETE FROM sales WHERE id = 2", True),
            ("UPDATE sales SET note = 'new' WHERE id = 10", False),
            ("SELECT FROM sales FOR UPDATE; SAVEPOINT a; DELETE FROM cold; ROLLBACK TO a", False),
        ):
            self.db.run("VACUUM cold")
            writer.run("BEGIN; TABLE sales")
            running = self.start(archiver, self.archiving())
            first = (self.root / "cold.parquet").rename(self.root / "first")
            (self.root / "cold.parquet").hardlink_to(first)
            writer.run(change)
            rows = sorted(writer.text_rows("SELECT t::text FROM sales t"))
            writer.run("COMMIT")
            running.result()
            self.assertEqual(self.contents(), rows, change)
            self.assertEqual(first.stat().st_nlink == 1, is_written_again, change)
            self.restore()
            (self.root / "cold.parquet").unlink()
            first.unlink()

    def test_a_function_that_swaps_and_then_uses_the_table(self) -> None:
        uses = [
            "SELECT count(*) FROM cold",
            "DELETE FROM sales WHERE id = 0",
            "CREATE TABLE twin AS TABLE cold",
        ]
        for swap in (self.archiving(), "SELECT sieve.restore('cold')"):
            for use in uses:
                self.db.run(f"""BEGIN; SAVEPOINT a;
                    CREATE FUNCTION f() RETURNS void LANGUAGE sql AS $${swap}; {use}$$""")
                if self.db.version >= 18:
                    self.db.run("SELECT f()")
                else:
                    self.assert_fails("55000", "PL/pgSQL", "SELECT f()")
                self.db.run("ROLLBACK TO a")
                body = f"{swap}; {use}".replace("SELECT", "PERFORM")
                self.db.run(f"DO $$BEGIN {body}; END$$; ROLLBACK")
            self.db.run(swap)
        self.db.run(f"""
            {self.archiving("hot")}; SELECT sieve.restore('hot'); CREATE UNIQUE INDEX ON hot (id);
            INSERT INTO hot TABLE hot ON CONFLICT (id) DO UPDATE SET note = excluded.note""")
        self.assertEqual(self.contents(), self.before)

    def test_a_type_that_is_altered_meanwhile(self) -> None:
        self.db.run("""
            CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE moods AS RANGE (subtype = mood);
            CREATE TYPE pair AS (a moods_multirange, b int); CREATE DOMAIN pairs AS pair[];
            ALTER TABLE sales ADD p pairs;
            UPDATE cold SET p = ARRAY[('{[sad,sad]}', 1)::pair] WHERE id = 1""")
        rows, other = self.contents(), self.connect()
        for change in ("mood RENAME VALUE 'sad' TO 'blue'", "pair RENAME ATTRIBUTE a TO c"):
            other.run("BEGIN")
            other.run(self.archiving(options='{"force_text": "p"}'))
            running = self.start(self.connect(), f"ALTER TYPE {change}")
            other.run("COMMIT")
            self.assertIn('archived table "cold" uses it', str(running.exception()))
            self.restore()
            self.assertEqual(self.contents(), rows)
            (self.root / "cold.parquet").unlink()

    def test_a_view_made_meanwhile_is_an_obstacle(self) -> None:
        other = self.connect()
        other.run("BEGIN; CREATE VIEW late AS TABLE cold")
        running = self.start(self.connect(), self.archiving())
        other.run("COMMIT")
        self.assertIn("View public.late", str(running.exception()))
        self.assertEqual(self.files(), [])

    def test_other_sessions_follow_the_swap(self) -> None:
        reader, writer, archiver = self.connect(), self.connect(), self.connect()
        reader.run("PREPARE counted AS SELECT count(*) FROM sales; BEGIN; EXECUTE counted")
        archiving = self.start(archiver, self.archiving())
        inserting = self.start(writer, "INSERT INTO sales VALUES (0, '2023-01-01')")
        self.db.run("INSERT INTO sales VALUES (0, '2024-01-01')")
        reader.run("COMMIT")
        archiving.result()
        self.assertIn("sieve.restore", str(inserting.exception()))

        reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        self.restore()
        self.assertEqual(reader.value("EXECUTE counted"), 2001)

    def test_a_timeout_at_the_swap_leaves_no_file(self) -> None:
        self.connect().run("BEGIN; TABLE cold")
        self.assert_fails("55P03", "lock", f"SET lock_timeout = 50; {self.archiving()}")
        self.assertEqual((self.kind(), self.files()), ("r", []))


# A type is here twice, with two modifiers, where some values make the whole column go as text.
VALUES = {
    "bool": ["t"],
    "smallint": ["-32768"],
    "int": ["-2147483648"],
    "bigint": ["9223372036854775807"],
    "oid": ["4294967295"],
    "real": ["NaN", "-0", "-Infinity", "1e-45"],
    "float8": ["NaN", "-0", "0.1", "1.7976931348623157e308"],
    "numeric": ["1.0", "1.00", "NaN", "Infinity", "1e200"],
    "numeric(9,2)": ["1.5"],
    "numeric(9,3)": ["1.5", "NaN"],
    "numeric(38,10)": ["-9999999999999999999999999999.9999999999"],
    "numeric(60,2)": ["1e50"],
    "numeric(3,-2)": ["12300"],
    "numeric(2,5)": ["0.00012"],
    "money": ["-92233720368547758.08", "1234.5"],
    "text": ["", "NULL", "é\t\\ \n"],
    "varchar(3)": ["a "],
    "char(3)": ["a", ""],
    "bpchar": ["a  ", "a"],
    '"char"': ["a", "", "\\377"],
    "name": ["Name"],
    "bytea": ["", "\\x00ff"],
    "date": ["infinity", "-infinity", "4713-01-01 BC", "5874897-12-31", "1000-02-03"],
    "time": ["24:00", "00:00:00.000001"],
    "time(2)": ["12:00:00.12"],
    "timetz": ["12:00+05:45"],
    "timestamp": ["infinity", "-infinity", "4713-01-01 BC", "2020-01-02 03:04:05.678901"],
    "timestamp(0)": ["294276-12-31 23:59:59"],
    "timestamptz": ["infinity", "1850-01-01 00:00+00"],
    "interval": ["-1 year 2 days -0.000001 seconds", "24 hours", "1 day", "-1 day -1 hour"],
    "interval year": ["3"],
    "uuid": ["ffffffff-0000-0000-0000-000000000001"],
    "json": ['{"b": 1,  "b": 1e2}', "null", '"\\u0000"'],
    "jsonb": ['{"a": 1.10}', "null"],
    "jsonpath": ["$.a ? (@ > 1)"],
    "xml": ["a<b/>", "<?xml version='1.0' standalone='yes'?><a/>"],
    "inet": ["10.0.0.1/8", "::1"],
    "cidr": ["10.0.0.0/8"],
    "macaddr": ["01:02:03:04:05:06"],
    "macaddr8": ["01:02:03:04:05:06:07:08"],
    "bit(3)": ["010"],
    "varbit": ["", "1"],
    "point": ["(0.1,NaN)"],
    "line": ["{1,2,3}"],
    "lseg": ["[(0,0),(1,1)]"],
    "box": ["(1,1),(0,0)"],
    "path": ["[(0,0),(1,1)]"],
    "polygon": ["((0,0),(1,1),(2,0))"],
    "circle": ["<(0,0),0.1>"],
    "tsvector": ["a:1A b"],
    "tsquery": ["a <-> !b"],
    "int4range": ["empty", "[1,)"],
    "tstzrange": ["[2020-01-02 03:04+00,infinity]"],
    "nummultirange": ["{[1.0,2.00)}"],
    "pg_lsn": ["1/2"],
    "tid": ["(1,2)"],
    "xid": ["7"],
    "xid8": ["7"],
    "pg_snapshot": ["1:5:2"],
    "regclass": ["t", "pg_class", "-", "1"],
    "regtype": ["mood", "int"],
    "int2vector": ["1 2"],
    "aclitem": ["postgres=r/postgres"],
    "mood": ["sad", ""],
    "positive": ["1"],
    "prices": ["{1.5,NULL}"],
    "pair": ['(1.0,"a,b",{sad})', "(,,)"],
    "hollow": ["()"],
    "bigint[]": ["{{1,2},{3,4}}", "[0:1]={1,2}", "{}"],
    "text[]": ['{NULL,"NULL",""}', "{}"],
}


class NewRules(ArchiveTest):
    """A statement that holds rows to a new rule does with an archive what it does with the heap."""

    SETUP = """
        CREATE TABLE t (id int NOT NULL, k int, note text) PARTITION BY RANGE (k);
        CREATE TABLE low (note text, gone int, k int, id int NOT NULL);
        ALTER TABLE low DROP gone; ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10);
        CREATE TABLE rest PARTITION OF t DEFAULT PARTITION BY HASH (id);
        CREATE TABLE rest0 PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE rest1 PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO t SELECT i, nullif(i % 20 * 2, 38), 'note ' || i FROM generate_series(1, 99) i;
        ALTER TABLE low ADD CONSTRAINT late CHECK (id < 50) NOT VALID,
            ADD CONSTRAINT fine CHECK (id < 500) NOT VALID;
        CREATE TABLE spare (LIKE t); CREATE TABLE other (LIKE t) PARTITION BY LIST (k)"""
    LOW = "ALTER TABLE t DETACH PARTITION low; ALTER TABLE"
    REST = "ALTER TABLE t DETACH PARTITION rest; ALTER TABLE t ATTACH PARTITION rest"
    HASH = "ALTER TABLE rest DETACH PARTITION rest0; ALTER TABLE rest ATTACH PARTITION rest0"
    REFUSED = (
        "CREATE TABLE p PARTITION OF t FOR VALUES FROM (20) TO (21)",
        "CREATE SCHEMA s CREATE TABLE p PARTITION OF public.t FOR VALUES FROM (20) TO (21)",
        "CREATE FOREIGN TABLE p PARTITION OF t FOR VALUES FROM (20) TO (21) SERVER sieve"
        " OPTIONS (path '/none')",
        "ALTER TABLE t ATTACH PARTITION spare FOR VALUES FROM (36) TO (MAXVALUE)",
        f"{LOW} t ATTACH PARTITION low FOR VALUES FROM (0) TO (8)",
        f"{LOW} other ATTACH PARTITION low FOR VALUES IN (0, 2, 6, 8)",
        f"{LOW} other ATTACH PARTITION low DEFAULT;"
        " CREATE TABLE p PARTITION OF other FOR VALUES IN (NULL, 4)",
        f"{REST} FOR VALUES FROM (10) TO (99)",
        f"{HASH} FOR VALUES WITH (MODULUS 4, REMAINDER 0)",
        "ALTER TABLE t ADD CHECK (id <> 77)",
        "ALTER TABLE t ADD CHECK (length(note) + k < 43)",
        "ALTER TABLE low ADD CHECK (low::text NOT LIKE '%note 3%')",
        "ALTER TABLE low VALIDATE CONSTRAINT late",
        "ALTER TABLE t ALTER k SET NOT NULL",
        "ALTER TABLE t ADD x int NOT NULL",
        "ALTER TABLE t ADD x int DEFAULT 1 CHECK (x > id)",
    )
    ALLOWED = (
        "CREATE TABLE p PARTITION OF t FOR VALUES FROM (21) TO (22)",
        "ALTER TABLE t ATTACH PARTITION spare FOR VALUES FROM (37) TO (MAXVALUE)",
        f"{LOW} t ATTACH PARTITION low FOR VALUES FROM (0) TO (9)",
        f"{LOW} other ATTACH PARTITION low DEFAULT;"
        " CREATE TABLE p PARTITION OF other FOR VALUES IN (NULL, 5)",
        f"{REST} DEFAULT",
        f"{HASH} FOR VALUES WITH (MODULUS 2, REMAINDER 0)",
        "ALTER TABLE t ADD CHECK (k < 37), ADD CHECK (id < 0) NOT VALID",
        "ALTER TABLE low VALIDATE CONSTRAINT fine",
        "ALTER TABLE t ALTER note SET NOT NULL",
        "ALTER TABLE t ADD x int NOT NULL DEFAULT 100 CHECK (x > id)",
        "ALTER TABLE t RENAME note TO n; ALTER TABLE t ADD CHECK (n LIKE 'note%')",
    )

    def setUp(self) -> None:
        super().setUp()
        self.db.run(self.SETUP)

    def archive_all(self) -> None:
        for table in ("low", "rest0", "rest1"):
            self.archive(table)

    def outcomes(self) -> dict[str, Any]:
        found = {}
        for sql in self.REFUSED:
            with self.db.connection.transaction(force_rollback=True):
                found[sql] = self.db.error(sql).sqlstate
        for sql in self.ALLOWED:
            with self.db.connection.transaction(force_rollback=True):
                self.db.run(sql)
                found[sql] = self.contents("t") + self.contents("other")
        return found

    def test_as_with_a_heap(self) -> None:
        expected = self.outcomes()
        self.archive_all()
        self.assertEqual(self.outcomes(), expected)
        self.assert_fails("23514", "sieve.restore('public.rest", self.REFUSED[0])

    def test_inside_another_event_trigger(self) -> None:
        self.archive_all()
        self.db.run("""
            CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql
                AS 'BEGIN CREATE TABLE audited (); DROP TABLE audited; END';
            CREATE EVENT TRIGGER audit ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
                EXECUTE FUNCTION audit()""")
        self.assert_fails("23514", "archived table", "ALTER TABLE t ADD CHECK (id <> 77)")

    def test_in_a_session_without_the_library(self) -> None:
        with Cluster({"shared_preload_libraries": ""}) as cluster, cluster.new_database() as first:
            first.run(self.SETUP)
            first.run(self.archiving("rest0") + ";" + self.archiving("rest1"))
            with cluster.connect(first.database) as session:
                self.assertEqual(session.error(self.REFUSED[0]).sqlstate, "23514")
            with cluster.connect(first.database) as session:
                merge = "MERGE INTO t USING (VALUES (1)) s (i) ON id = i WHEN MATCHED THEN DELETE"
                self.assertEqual(session.run(merge).rowcount, 1)

    def test_a_dump_loads_before_its_files_are_in_place(self) -> None:
        before = self.contents("t")
        self.archive_all()
        dump, away = self.dump(), self.root.with_suffix(".away")
        self.root.rename(away)
        self.assert_fails("58P01", "low.parquet", self.ALLOWED[7])
        with self.cluster.new_database(extension=False) as new:
            self.cluster.tool("psql", "-Xv", "ON_ERROR_STOP=1", new.database, stdin=dump)
            away.rename(self.root)
            self.assertEqual(sorted(new.text_rows("SELECT t::text FROM t")), before)
            new.run("SET check_function_bodies = off")
            self.assertEqual(new.error(self.REFUSED[0]).sqlstate, "23514")

    def test_no_column_is_computed_for_each_row(self) -> None:
        self.db.run("CREATE TABLE g (a int, b int GENERATED ALWAYS AS (a * 2) STORED)")
        self.db.run("INSERT INTO g VALUES (1)")
        self.archive("g")
        changes = ["ADD c float DEFAULT random()", "ADD c int GENERATED ALWAYS AS (a) STORED"]
        if self.db.version >= 17:
            changes.append("ALTER b SET EXPRESSION AS (a)")
        for change in changes:
            self.assert_fails("0A000", "sieve.restore", f"ALTER TABLE g {change}")
        if self.db.version >= 18:
            self.db.run("ALTER TABLE g ADD c int GENERATED ALWAYS AS (a + 2) NOT NULL; ANALYZE g")
            self.assertEqual(self.contents("g"), [("(1,2,3)",)])

    def test_generated_values_come_back_as_they_were_stored(self) -> None:
        function = "CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1 * "
        self.db.run(f"""{function} 2;
            CREATE TABLE g (a int, b int GENERATED ALWAYS AS (f(a)) STORED);
            INSERT INTO g VALUES (1); {function} 3""")
        self.archive("g")
        self.db.run("ALTER TABLE g ADD c int GENERATED ALWAYS AS (7) STORED")
        self.restore("g")
        self.assertEqual(self.contents("g"), [("(1,2,7)",)])

    def test_refresh_leaves_the_columns_alone(self) -> None:
        self.db.run("CREATE TABLE n (a numeric(5,-2), b numeric(2,4))")
        self.archive("n")
        self.assertEqual(self.db.rows("SELECT * FROM sieve.refresh('n', true)"), [])


class Tables(ArchiveTest):
    def create_all_types(self) -> list[str]:
        """A table `t` with a column for each type and for an array of it, and its copy."""
        options = self.db.value("SELECT setting FROM pg_config WHERE name = 'CONFIGURE'")
        types = [name for name in VALUES if name != "xml" or "libxml" in options]
        arrays = [
            name for name in types if "[" not in name and name not in ("prices", "int2vector")
        ]
        columns = [f"c{i} {name}" for i, name in enumerate(types + [f"{n}[]" for n in arrays])]
        self.db.run(f"""
            CREATE TYPE mood AS ENUM ('sad', ''); CREATE TYPE hollow AS ();
            CREATE TYPE pair AS (n numeric, gone int, "S" text, s mood[]);
            ALTER TYPE pair DROP ATTRIBUTE gone;
            CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE DOMAIN prices AS numeric(5,2)[];
            CREATE TABLE t ({", ".join(columns)})""")
        for row in range(6):
            values = [VALUES[name][row] if row < len(VALUES[name]) else None for name in types]
            self.db.run(f"INSERT INTO t VALUES ({', '.join(['%s'] * len(types))})", *values)
        for i, name in enumerate(arrays, len(types)):
            self.db.run(f"UPDATE t SET c{i} = ARRAY[c{types.index(name)}, NULL] WHERE c0 IS NULL")
            self.db.run(f"UPDATE t SET c{i} = ARRAY[c{types.index(name)}] WHERE c0")
        self.db.run("ALTER TABLE t ADD id serial; CREATE TABLE original AS TABLE t")
        return [column.split()[0] for column in columns]

    def test_every_type_comes_back(self) -> None:
        columns = self.create_all_types()
        odd = {"DateStyle": "SQL, DMY", "IntervalStyle": "sql_standard", "TimeZone": "Asia/Tehran"}
        odd |= {"array_nulls": "off", "xmloption": "document", "bytea_output": "escape"}
        with self.db.using(odd | {"extra_float_digits": "-5"}):
            self.archive("t")
        self.assertEqual(self.contents("t"), self.contents("original"))
        with self.db.using(odd | {"search_path": "pg_catalog"}):
            self.assertEqual(self.contents("public.t"), self.contents("public.original"))
        with self.db.using(FORCED):
            for name in columns:
                sql = f"SELECT {name}::text, count({name}) FROM {{}} GROUP BY 1 ORDER BY 1"
                self.assertEqual(
                    self.db.rows(sql.format("t")), self.db.rows(sql.format("original"))
                )
        with self.db.using(odd):
            self.restore("t")
        for name in columns:
            same_bytes = f"""SELECT bool_and(record_image_eq(ROW(a.{name}), ROW(b.{name})))
                FROM t a JOIN original b USING (id)"""
            self.assertTrue(self.db.value(same_bytes), name)

    def test_every_type_can_be_searched(self) -> None:
        columns = self.create_all_types()
        self.archive("t")
        self.db.set(FORCED | {"jit": "off"})
        compared = 0
        for name, test in itertools.product(columns, ("= (", "> (", "<= (", "IN (")):
            other = f"SELECT {name} FROM original WHERE c0"
            sql = f"SELECT {name}::text FROM {{}} WHERE {name} {test}{other}) ORDER BY 1"
            try:
                expected = self.db.rows(sql.format("original"))
            except psycopg.errors.UndefinedFunction:
                continue
            self.assertEqual(self.db.rows(sql.format("t")), expected, sql)
            compared += 1
        self.assertGreater(compared, 400)

    def test_a_length_or_precision_does_not_stop_skipping(self) -> None:
        self.db.run("""
            CREATE TABLE t (v varchar(5), s timestamp(3), z timestamptz(0), h time(1));
            INSERT INTO t SELECT to_char(i, 'FM0000 '), at, at, at
            FROM generate_series(0, 3999) i,
                 LATERAL (SELECT timestamp '2020-01-01' + i * interval '1.23456 s' AS at) a;
            CREATE TABLE original AS TABLE t""")
        self.archive("t", '{"row_group_size": 1000}')
        for name, test in itertools.product("vszh", ("=", "<=")):
            value = self.db.value(f"SELECT {name}::text FROM original ORDER BY v OFFSET 77 LIMIT 1")
            sql = f"SELECT * FROM {{}} WHERE {name} {test} '{value}' ORDER BY v"
            self.assertEqual(self.db.rows(sql.format("t")), self.db.rows(sql.format("original")))
            self.assertEqual(self.db.total(sql.format("t"), "Row Groups Read"), 1, sql)

    def test_conditions_on_text_go_by_the_type(self) -> None:
        self.db.run("""
            CREATE TYPE size AS ENUM ('small', 'large');
            CREATE TABLE t (n numeric, p numeric(5,1), s size, i interval);
            INSERT INTO t VALUES (9, 'NaN', 'small', '1 day'), (10.0, 10, 'large', '2 hours')""")
        self.archive("t", '{"bloom_filter": "n,p,s,i"}')
        for condition in ("n = 10", "n > 9", "p = 10", "p < 11", "s > 'small'", "i = '120 min'"):
            self.assertEqual(self.db.text_rows(f"SELECT n FROM t WHERE {condition}"), [("10.0",)])

    def test_only_a_column_that_needs_it_becomes_text(self) -> None:
        self.db.run(
            "CREATE TABLE t (a numeric(5,1), b numeric(5,1)); INSERT INTO t VALUES (1, 'NaN')"
        )
        self.archive("t")
        types = self.db.rows(f"SELECT column_type FROM sieve.file_schema('{self.root}/t.parquet')")
        self.assertEqual(types, [("numeric(5,1)",), ("text",)])

    def test_special_columns(self) -> None:
        virtual = "VIRTUAL" if self.db.version >= 18 else "STORED"
        self.db.run(f"""
            CREATE UNLOGGED TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone int,
                n serial, big text, "BIG" text, size int GENERATED ALWAYS AS (length(big)) STORED,
                next int GENERATED ALWAYS AS (n + 1) {virtual} NOT NULL CHECK (next > 0));
            INSERT INTO t (big) SELECT string_agg(md5(i::text), '') FROM generate_series(1, 9999) i;
            ALTER TABLE t DROP gone, ADD late int DEFAULT 7, REPLICA IDENTITY FULL""")
        dump, rows = self.dump(), self.contents("t")
        self.archive("t")
        self.assertEqual(self.contents("t"), rows)
        self.assert_fails("0A000", "sieve.restore", "INSERT INTO t DEFAULT VALUES")
        self.db.run("SELECT setval('t_id_seq', 1), setval('t_n_seq', 1)")
        self.restore("t")
        self.assertEqual((self.dump(), self.contents("t")), (dump, rows))

    def test_indexes_do_not_depend_on_settings(self) -> None:
        self.db.run(r"""
            CREATE FUNCTION inner_part(text) RETURNS text IMMUTABLE RETURN lower($1);
            CREATE FUNCTION outer_part(text) RETURNS text IMMUTABLE LANGUAGE plpgsql
                AS 'BEGIN RETURN inner_part($1); END';
            CREATE TABLE t AS SELECT 'A' AS s, date '2020-02-03' AS d;
            CREATE INDEX ON t (d) WHERE s <> 'a\b' AND d > '2020-01-02'""")
        if self.db.version < 17:  # from which PostgreSQL builds indexes with a fixed search_path
            self.db.run("CREATE INDEX ON t (outer_part(s))")
        dump = self.dump()
        with self.db.using({"standard_conforming_strings": "off", "DateStyle": "SQL, DMY"}):
            self.archive("t")
        self.restore("t")
        self.assertEqual(self.dump(), dump)

    def test_the_whole_row_follows_a_renamed_table(self) -> None:
        self.db.run("""
            CREATE TABLE t AS SELECT 1 AS n, 'a' AS s;
            CREATE FUNCTION number(t) RETURNS int IMMUTABLE RETURN $1.n;
            CREATE INDEX whole ON t ((t.*)); CREATE INDEX part ON t (n) WHERE t.* IS NOT NULL;
            ALTER TABLE t ADD CONSTRAINT once EXCLUDE (number(t.*) WITH =);
            CREATE CONSTRAINT TRIGGER changed AFTER UPDATE ON t FOR EACH ROW WHEN (old.* <> new.*)
                EXECUTE FUNCTION suppress_redundant_updates_trigger();
            ALTER TABLE t RENAME TO u""")
        dump = self.dump()
        self.db.run("ALTER TABLE u RENAME TO t")
        self.archive("t")
        self.db.run("ALTER TABLE t RENAME TO u")
        self.restore("u")
        self.assertEqual(self.dump(), dump)

    def test_tablespaces(self) -> None:
        self.db.run("SET allow_in_place_tablespaces = on")
        self.db.run("CREATE TABLESPACE slow LOCATION ''")
        self.db.run("""
            CREATE TABLE t (a int UNIQUE USING INDEX TABLESPACE slow, b int UNIQUE)
            TABLESPACE slow""")
        dump = self.dump()
        self.archive("t")
        self.db.run("SET default_tablespace = slow")
        self.restore("t")
        self.assertEqual(self.dump(), dump)

    def test_two_levels_of_partitions(self) -> None:
        self.db.run("""
            CREATE TABLE t (a int, b int) PARTITION BY LIST (a);
            CREATE TABLE middle PARTITION OF t DEFAULT PARTITION BY LIST (b);
            CREATE TABLE one (b int, a int); ALTER TABLE middle ATTACH PARTITION one DEFAULT;
            CREATE TABLE two PARTITION OF middle FOR VALUES IN (2);
            CREATE INDEX ON t ((a - b)) WHERE b > 0; INSERT INTO t VALUES (5, 1), (6, 2)""")
        dump = self.dump()
        self.assertEqual((self.archive("one"), self.archive("two")), (1, 1))
        self.assertEqual(self.contents("t"), [("(5,1)",), ("(6,2)",)])
        self.db.run("SELECT sieve.restore(relid) FROM pg_partition_tree('t') WHERE isleaf")
        self.assertEqual(self.dump(), dump)

    def test_empty_table(self) -> None:
        self.db.run("CREATE TABLE t (n int)")
        self.assertEqual((self.archive("t"), self.contents("t"), self.restore("t")), (0, [], 0))

    def test_a_dropped_column_stays_gone(self) -> None:
        self.db.run("CREATE TABLE t AS SELECT 1 AS a, 2 AS b")
        self.archive("t")
        self.db.run("ALTER TABLE t DROP b; ALTER TABLE t ADD b int")
        self.assertEqual(self.db.rows("TABLE t"), [(1, None)])

    def test_a_new_column_never_reads_an_old_one(self) -> None:
        self.db.run("""
            CREATE DOMAIN doomed AS int;
            CREATE TABLE t AS SELECT 1 AS a, 2::doomed AS b, 3 AS "C"; CREATE INDEX ON t (b)""")
        self.archive("t")
        self.db.run("DROP DOMAIN doomed CASCADE")
        self.db.run("ALTER TABLE t ADD b int DEFAULT 8, ADD c int DEFAULT 9")
        self.db.run('ALTER TABLE t DROP "C"')
        self.assertEqual(self.db.rows("TABLE t"), [(1, 8, 9)])
        self.restore("t")
        self.assertEqual(self.db.rows("TABLE t"), [(1, 8, 9)])
        self.assertEqual(self.db.rows("SELECT 1 FROM pg_indexes WHERE tablename = 't'"), [])

    def test_a_column_can_only_be_widened(self) -> None:
        self.db.run("""
            CREATE TABLE whole (k int, n int, d numeric(5,2), at timestamp(3), c char(3),
                v varchar(3)) PARTITION BY LIST (k);
            CREATE TABLE t PARTITION OF whole DEFAULT;
            INSERT INTO t VALUES (1, 2, 1.5, '2020-01-01', 'c', 'v')""")
        rows = self.contents("t")
        self.archive("t")
        for change in ("n int2", "d numeric(5,0)", "d int", "at timestamptz", "c text", "v char"):
            sql = f"ALTER TABLE whole ALTER {change.replace(' ', ' TYPE ')}"
            self.assert_fails("0A000", "sieve.restore('public.t')", sql)
        self.db.run("""
            CREATE DOMAIN words AS text;
            ALTER TABLE whole ALTER n TYPE bigint, ALTER d TYPE numeric(9,2),
                ALTER at TYPE timestamp, ALTER v TYPE varchar(9);
            ALTER TABLE whole ALTER n TYPE numeric, ALTER d TYPE numeric, ALTER v TYPE words""")
        self.assertEqual(self.contents("t"), rows)

    def test_types_keep_their_names(self) -> None:
        self.db.run("""
            CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE pair AS (a mood[], b int);
            CREATE DOMAIN pairs AS pair[]; CREATE TABLE parent (a int);
            CREATE TABLE child () INHERITS (parent); CREATE TABLE t (p pairs, c child)""")
        self.archive("t")
        changes = [
            "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
            "ALTER TYPE pair RENAME ATTRIBUTE a TO c",
            "ALTER TYPE pair DROP ATTRIBUTE b",
            "ALTER TABLE parent RENAME a TO b",
        ]
        for sql in changes:
            self.assert_fails("2BP01", "sieve.restore('public.t')", sql)
        error = self.db.error("ALTER TYPE pair ALTER ATTRIBUTE b TYPE smallint")
        self.assertIn("uses it", error.message_primary)
        self.db.run("ALTER TYPE mood ADD VALUE 'glad'; ALTER TYPE pair RENAME TO couple")
        self.db.run("ALTER TABLE IF EXISTS absent ADD n int")
        self.restore("t")
        self.db.run(";".join(changes).replace("pair", "couple"))

    def test_indexes_and_triggers_follow_a_renamed_type(self) -> None:
        self.db.run("""
            CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE tone AS ENUM ('low');
            CREATE TYPE pair AS (a int, b int); CREATE DOMAIN tones AS tone[];
            CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END';
            CREATE TABLE t (gone mood, m mood, s tones, p pair);
            INSERT INTO t VALUES ('sad', 'sad', '{low}', (1, 2));
            CREATE INDEX ON t (p) WHERE m IN ('sad', 'glad') AND s <> '{low}'::tone[];
            CREATE INDEX ON t ((p = (1, 2)::pair));
            CREATE CONSTRAINT TRIGGER late AFTER UPDATE ON t
                FOR EACH ROW WHEN (NEW.m = 'sad') EXECUTE FUNCTION nothing()""")
        changes = """
            ALTER TABLE t DROP gone; ALTER TABLE t RENAME m TO n;
            ALTER TYPE mood RENAME TO spare; ALTER TYPE tone RENAME TO mood;
            ALTER TYPE spare RENAME TO tone;
            CREATE SCHEMA "Other one"; ALTER TYPE pair SET SCHEMA "Other one" """
        definitions = """SELECT pg_get_indexdef(indexrelid) FROM pg_index
            WHERE indrelid = 't'::regclass UNION ALL
            SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgname = 'late' ORDER BY 1"""
        self.db.run(f"BEGIN; {changes}")
        expected = self.db.rows(definitions)
        self.db.run("ROLLBACK")
        self.archive("t")
        self.db.run(changes)
        self.restore("t")
        self.assertEqual(self.db.rows(definitions), expected)
        self.db.run('DROP SCHEMA "Other one" CASCADE')

    def test_a_file_that_reads_back_wrong_is_not_used(self) -> None:
        self.db.run("""
            CREATE FUNCTION odd_in(cstring) RETURNS odd STRICT LANGUAGE internal AS 'textin';
            CREATE FUNCTION odd_out(odd) RETURNS cstring STRICT LANGUAGE internal AS 'byteaout';
            CREATE TYPE odd (INPUT = odd_in, OUTPUT = odd_out, LIKE = text);
            CREATE TABLE t AS SELECT 'a'::odd AS b""")
        self.assert_fails("22000", '"b" does not read back', self.archiving("t"))
        self.assertEqual((self.kind("t"), self.files()), ("r", []))


class Replication(ArchiveTest):
    server_settings = {"wal_level": "logical"}

    def test_subscribers_hear_of_no_row(self) -> None:
        self.db.run(f"{SALES}; CREATE PUBLICATION everything FOR ALL TABLES")
        self.db.run("SELECT pg_create_logical_replication_slot('slot', 'pgoutput')")
        self.archive()
        self.db.run("SELECT sieve.restore('cold'); INSERT INTO sales VALUES (0, '2023-01-01')")
        kinds = self.db.value("""SELECT string_agg(chr(get_byte(data, 0)), '')
            FROM pg_logical_slot_get_binary_changes('slot', NULL, NULL,
                'proto_version', '1', 'publication_names', 'everything')""")
        self.assertEqual([kind for kind in kinds if kind in "IUDT"], ["I"])

    def test_a_standby_follows(self) -> None:
        self.db.run(SALES)
        rows = self.contents()
        standby = Cluster(self.server_settings)
        self.cluster.tool("pg_basebackup", "-RNc", "fast", "-D", standby.data)
        with standby, standby.connect(self.db.database) as reader:
            for sql, kind in ((self.archiving(), "f"), ("SELECT sieve.restore('cold')", "r")):
                self.db.run(sql)
                arrived = f"SELECT relkind = '{kind}' FROM pg_class WHERE relname = 'cold'"
                wait_until(functools.partial(reader.value, arrived))
                self.assertEqual(sorted(reader.text_rows("SELECT t::text FROM sales t")), rows)
