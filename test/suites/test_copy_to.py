"""COPY TO as a statement: its layout, folders, privileges, progress and failures."""

import io
import os
import subprocess
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import PARALLEL, ClusterTest, Session, psycopg, require, wait_until

pq, duckdb, polars = map(require, ["pyarrow.parquet", "duckdb", "polars"])

ROWS = 100_000
# Waits at its last row for an advisory lock.
STOPPING = f"""(SELECT n, n % 50 AS k, CASE WHEN n = {ROWS} THEN pg_advisory_xact_lock(1) END AS v
    FROM generate_series(1, {ROWS}) n)"""


class CopyTest(ClusterTest):
    """Gives each test an empty folder, `out`, and the name of a file in it."""

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.db.run(f"""CREATE TABLE t AS SELECT n, n % 7 AS k, md5(n::text) AS word
            FROM generate_series(1, {ROWS}) n""")

    def setUp(self) -> None:
        super().setUp()
        self.out = Path(tempfile.mkdtemp(dir=self.dir))
        self.out.chmod(0o777)
        self.file = self.out / "f.parquet"

    def statement(self, source: str, options: str = "", path: object = None) -> str:
        return f"COPY {source} TO '{path or self.file}' (FORMAT parquet{options and ', '}{options})"

    def copy(self, source: str, options: str = "", path: object = None) -> int:
        return int(self.db.run(self.statement(source, options, path)).rowcount)

    def read(self) -> Any:
        return pq.read_table(self.file).to_pydict()

    def assert_refused(self, sqlstate: str, sql: str, session: Session | None = None) -> None:
        before = sorted(self.out.rglob("*"))
        error = (session or self.db).error(sql)
        self.assertEqual(error.sqlstate, sqlstate, f"{sql}: {error.message_primary}")
        self.assertEqual(sorted(self.out.rglob("*")), before)

    def assert_warns(self, text: str, options: str, path: Path) -> None:
        session, warnings = self.connect(), []
        session.connection.add_notice_handler(lambda w: warnings.append(w.message_primary))
        self.assertEqual(session.run(self.statement("t", options, path)).rowcount, ROWS)
        (warning,) = warnings
        self.assertIn(text, warning)

    def start_stopping(self, options: str, path: object = None) -> tuple[Session, Future[Any]]:
        """Runs a COPY up to its last row, in a session of its own, and gives its future error."""
        session, pool = self.connect(), ThreadPoolExecutor(1)
        self.db.run("SELECT pg_advisory_lock(1)")
        self.addCleanup(pool.shutdown)
        self.addCleanup(self.db.run, "SELECT pg_advisory_unlock_all()")
        error = pool.submit(session.error, self.statement(STOPPING, options, path))
        wait_until(lambda: self.db.value("SELECT pg_blocking_pids(%s)", session.pid))
        return session, error


class Sources(CopyTest):
    def test_stdout_gives_the_same_bytes_without_any_privilege(self) -> None:
        self.db.run("CREATE ROLE copy_client LOGIN; GRANT SELECT ON t TO copy_client")
        self.copy("t")
        cursor = self.connect("copy_client").connection.cursor()
        with cursor.copy("COPY t TO STDOUT (FORMAT parquet)") as copy:
            self.assertTrue(b"".join(copy) == self.file.read_bytes())
        self.assertEqual(cursor.rowcount, ROWS)
        saved = self.out / "saved"
        self.cluster.tool(
            "psql", "-Xc", f"\\copy t TO '{saved}' (FORMAT parquet)", self.db.database
        )
        self.assertTrue(saved.read_bytes() == self.file.read_bytes())

    def test_kinds_of_relation(self) -> None:
        self.db.run("""CREATE TABLE parent (a int, gone int, b int GENERATED ALWAYS AS (a) STORED);
            ALTER TABLE parent DROP gone; CREATE TABLE child () INHERITS (parent);
            CREATE TABLE whole (a int) PARTITION BY LIST (a);
            CREATE TABLE part PARTITION OF whole DEFAULT;
            INSERT INTO parent VALUES (1); INSERT INTO child VALUES (2);
            INSERT INTO whole VALUES (1); CREATE VIEW seen AS TABLE whole;
            CREATE TEMP TABLE passing AS TABLE whole""")
        for source in ("parent", "whole", "seen", "passing", "(DELETE FROM whole RETURNING a)"):
            self.assertEqual(self.copy(source), 1)
            self.assertEqual(self.read(), {"a": [1]}, source)
        self.copy("t (k, n)")
        self.assertEqual(list(self.read()), ["k", "n"])

    def test_queries_with_workers_and_over_parquet(self) -> None:
        self.copy("t", path=self.out / "source")
        self.db.attach("source", self.out / "source")
        self.db.set(PARALLEL)
        for query in [
            "SELECT word, n FROM source WHERE k = 3 AND n % 11 = 0",
            "SELECT n, n AS again, k + 1 AS more FROM source WHERE n < 99",
            "SELECT n FROM source WHERE n < (SELECT max(k) FROM t)",
            "SELECT k, count(*) FROM t JOIN source USING (n, k) GROUP BY k",
        ]:
            for workers in (0, 2):
                self.db.set({"max_parallel_workers_per_gather": workers})
                self.copy(f"({query})")
                rows = zip(*self.read().values(), strict=True)
                self.assertEqual(sorted(rows), sorted(self.db.rows(query)), query)

    def test_in_a_function_that_runs_twice(self) -> None:
        self.db.run(f"""DO $$ BEGIN FOR i IN 1..2 LOOP
            {self.statement("(SELECT max(n) FROM t)")}; END LOOP; END $$""")
        self.assertEqual(self.read(), {"max": [ROWS]})

    def test_refusals(self) -> None:
        for sqlstate, source, options in [
            ("42601", "t", "header"),
            ("42601", "t", "compression zstd, compression gzip"),
            ("22023", "t", "compression brotli"),
            ("22023", "t", "compression lz4, compression_level 3"),
            ("22023", "t", "row_group_size 0"),
            ("42703", "t", "bloom_filter 'nothing'"),
            ("42703", "t (n)", "partition_by 'k'"),
            ("42701", "t", "partition_by 'k,k'"),
            ("42701", "(SELECT 1, 2)", ""),
            ("0A000", "(SELECT)", ""),
            ("0A000", "t (k)", "partition_by 'k'"),
            ("0A000", "(SELECT true AS b)", "bloom_filter 'b'"),
            ("0A000", "(DELETE FROM t)", ""),
            ("0A000", "(SELECT 1 INTO made)", ""),
        ]:
            self.assert_refused(sqlstate, self.statement(source, options))
        self.assert_refused("0A000", "COPY t TO STDOUT (FORMAT parquet, partition_by 'k')")
        self.assert_refused("42602", self.statement("t", path="relative.parquet"))
        self.assert_refused("42809", self.statement("t", path=self.out))
        self.assert_refused("58P01", self.statement("t", path=self.out / "missing/f.parquet"))

    def test_the_name_of_iceberg_metadata_gets_a_warning(self) -> None:
        for name in ("v1.metadata.json", "v1.metadata.json.gz"):
            self.assert_warns("cannot be read back", "", self.out / name)


class Layout(CopyTest):
    def test_each_column_gets_the_encoding_that_pays(self) -> None:
        for options, encodings in {
            "": ["DELTA_BINARY_PACKED", "RLE_DICTIONARY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"],
            "delta_encoding off": ["PLAIN", "RLE_DICTIONARY", "PLAIN", "PLAIN"],
        }.items():
            self.copy(
                "(SELECT n, k, left(word, 9 + n % 23), hashint4(n / 3) * 4000000000 FROM t)",
                options,
            )
            group = pq.read_metadata(self.file).row_group(0)
            self.assertEqual([group.column(i).encodings[-1] for i in range(4)], encodings)

    def test_a_small_saving_is_made_only_if_a_level_asks_for_it(self) -> None:
        runs = "(SELECT hashint4(n / 4) & 262143 FROM t)"
        for options, encoding in (("", "DELTA_BINARY_PACKED"), ("compression_level 3", "PLAIN")):
            self.copy(runs, options)
            chunk = pq.read_metadata(self.file).row_group(0).column(0)
            self.assertEqual(chunk.encodings[-1], encoding)

    def test_pages_and_row_groups_are_skipped(self) -> None:
        self.copy("t", "row_group_size 50000, bloom_filter 'word'")
        self.db.attach("skipping", self.file)
        query = "SELECT * FROM skipping WHERE "
        self.assertEqual(self.db.total(query + "n = 5", "Row Groups Skipped by Statistics"), 1)
        self.assertGreater(self.db.total(query + "n = 5", "Rows Skipped by Page Index"), 25_000)
        word = self.db.value("SELECT md5('5')")
        skipped = self.db.total(f"{query} word = '{word}'", "Row Groups Skipped by Bloom Filter")
        self.assertEqual(skipped, 1)
        probe = f"SELECT bloom_filter_excludes FROM parquet_bloom_probe('{self.file}', word, ?)"
        self.assertEqual(duckdb.execute(probe, [word]).fetchall(), [(False,), (True,)])

    def test_a_bloom_filter_finds_equal_floats_for_other_readers(self) -> None:
        for kind in ("float4", "float8"):
            values = f"'{{0,1,-0,1,1}}'::{kind}[] || -'NaN'::{kind}"
            self.copy(f"(SELECT unnest({values}) AS v)", "row_group_size 2, bloom_filter 'v'")
            for value, count in (("0", 2), ("-0", 2), ("NaN", 1)):
                query = f"SELECT count(*) FROM '{self.file}' WHERE v = '{value}'"
                self.assertEqual(duckdb.execute(query).fetchall(), [(count,)], (kind, value))

    def test_a_bloom_filter_finds_bytes_for_duckdb(self) -> None:
        values = [b"", bytes(range(256)) * 3, *(bytes([97, byte]) for byte in range(256))]
        self.db.run("CREATE TABLE blobs AS SELECT unnest(%s::bytea[]) AS v", values)
        self.copy("blobs", "bloom_filter 'v'")
        for value in values:
            query = f"SELECT count(*) FROM '{self.file}' WHERE v = unhex('{value.hex()}')"
            self.assertEqual(duckdb.execute(query).fetchall(), [(1,)], value)

    def test_duckdb_finds_the_extremes_of_strings(self) -> None:
        for kind in ("text", "bytea"):
            for prefix in ("a" * 7, "a" * 8, "aéééé", "a" * 70):
                source = f"SELECT ('{prefix}' || n)::{kind} AS v FROM generate_series(1, 3) n"
                self.copy(f"({source})")
                found = duckdb.execute(f"SELECT min(v), max(v) FROM '{self.file}'").fetchall()
                self.assertEqual(found, [tuple(self.read()["v"][::2])], (kind, prefix))

    def test_checksums_find_damage(self) -> None:
        self.copy("t (word)", "compression none")
        damaged = bytearray(self.file.read_bytes())
        damaged[1000] ^= 1
        with self.assertRaisesRegex(OSError, "checksum"):
            pq.read_table(io.BytesIO(damaged), page_checksum_verification=True)

    def test_compression_level(self) -> None:
        for codec in ("zstd", "gzip"):
            sizes = []
            for level in (1, 9):
                query = "(SELECT oid || prosrc AS text FROM pg_proc)"
                self.copy(query, f"compression {codec}, compression_level {level}")
                sizes.append(self.file.stat().st_size)
            self.assertLess(sizes[1], sizes[0])

    def test_sort_order_is_recorded_as_far_as_it_holds(self) -> None:
        for order, recorded in {
            "k DESC, n NULLS FIRST": [(2, True, True), (3, False, True)],
            "word, pair, n": [(4, False, False)],
            "k, n % 3, n": [(2, False, False)],
            "padded": [],
            "real": [],
            "word USING ~<~": [],
        }.items():
            self.db.run("CREATE TEMP TABLE IF NOT EXISTS two (a int, b int)")
            self.copy(f"""(SELECT (k, n)::two AS pair, k, n, word, word::char(40) AS padded,
                n::real AS real FROM t ORDER BY {order} LIMIT 9)""")
            keys = pq.read_metadata(self.file).row_group(0).sorting_columns
            self.assertEqual(
                [(k.column_index, k.descending, k.nulls_first) for k in keys], recorded
            )

    def test_rows_that_are_locked_have_no_sort_order(self) -> None:
        self.db.run("CREATE TABLE moving AS SELECT generate_series(1, 3) AS n")
        sql = self.statement("(SELECT n FROM moving ORDER BY n FOR UPDATE)")
        with ThreadPoolExecutor(1) as pool, self.connect() as updater:
            session = self.connect()
            updater.run("BEGIN; UPDATE moving SET n = 9 WHERE n = 1")
            copied = pool.submit(session.run, sql)
            wait_until(lambda: self.db.value("SELECT pg_blocking_pids(%s)", session.pid))
            updater.run("COMMIT")
            copied.result()
        self.assertEqual(self.read(), {"n": [9, 2, 3]})
        self.assertEqual(pq.read_metadata(self.file).row_group(0).sorting_columns, ())

    def test_wide_rows_end_a_row_group_early(self) -> None:
        self.copy("(SELECT repeat('x', 1000000) AS wide FROM generate_series(1, 100))")
        self.assertEqual(pq.read_metadata(self.file).num_row_groups, 2)


class Folders(CopyTest):
    def test_many_folders_each_get_one_ordered_file(self) -> None:
        self.db.set({"maintenance_work_mem": "1MB"})
        query = "SELECT n, word, k, n % 31 AS m FROM t"
        self.assertEqual(self.copy(f"({query} ORDER BY k, n DESC)", "partition_by 'm,k'"), ROWS)
        files = list(self.file.glob("m=*/k=*/*"))
        self.assertEqual(len(files), 31 * 7)
        for file in map(pq.ParquetFile, files):
            numbers = file.read()["n"].to_pylist()
            self.assertEqual(numbers, sorted(numbers, reverse=True))
            self.assertEqual(file.schema.names, ["n", "word"])
            self.assertEqual(file.metadata.row_group(0).sorting_columns[0].column_index, 0)
        self.db.attach("many", self.file)
        expected = sorted(self.db.rows(query))
        self.assertTrue(sorted(self.db.rows("SELECT n, word, k, m FROM many")) == expected)
        theirs = duckdb.sql(f"SELECT n, word, k, m FROM '{self.file}/*/*/*.parquet'").fetchall()
        self.assertTrue(sorted(theirs) == expected)

    def test_odd_keys_come_back(self) -> None:
        keys = ["a/b", "..", "a=b", "100%", "%41", "é +", "", "NULL", "null", None, "*"]
        keys.append("__HIVE_DEFAULT_PARTITION__")
        self.db.run(
            """CREATE TABLE odd AS SELECT n, key AS "_k/", n > 3 AS flag
            FROM unnest(%s::text[]) WITH ORDINALITY AS u (key, n)""",
            keys,
        )
        self.copy("odd", 'partition_by ("_k/", flag)')
        self.db.run(f"""CREATE FOREIGN TABLE odd_back (n bigint, "_k/" text, flag boolean)
            SERVER sieve OPTIONS (path '{self.file}')""")
        self.assertEqual(self.db.rows("TABLE odd_back ORDER BY n"), self.db.rows("TABLE odd"))

    def test_an_empty_key_must_be_a_string(self) -> None:
        self.db.run("CREATE TYPE mood AS ENUM ('', 'sad'); CREATE DOMAIN label AS varchar(3)")
        source = "(SELECT n, k::{} FROM (VALUES (1, '{}'), (2, NULL), (3, '')) AS v (n, k))"
        for name, other in {"mood": "sad", "varbit": "1", "tsvector": "a", '"char"': "a"}.items():
            sql = self.statement(source.format(name, other), "partition_by 'k'")
            self.assert_refused("22000", sql)
        self.copy(source.format("label", "a"), "partition_by 'k'")
        self.db.run(f"""CREATE FOREIGN TABLE labels (n int, k label)
            SERVER sieve OPTIONS (path '{self.file}')""")
        self.assertEqual(self.db.rows("TABLE labels ORDER BY n"), [(1, "a"), (2, None), (3, "")])

    def test_a_key_that_would_hide_a_column(self) -> None:
        for keys in ("k", '"K"', 'k, "K"'):
            sql = self.statement('(SELECT 1 AS k, 2 AS "K", 3 AS v)', f"partition_by ({keys})")
            self.assert_refused("42701", sql)

    def test_other_readers_take_the_keys(self) -> None:
        query = "SELECT * FROM (VALUES (1, 'a/b é%'), (2, NULL), (3, 'x=y')) v (n, key)"
        self.copy(f"({query})", "partition_by 'key'")
        for rows in (
            duckdb.sql(f"FROM '{self.file}/*/*.parquet'").fetchall(),
            polars.read_parquet(self.file, hive_partitioning=True).rows(),
            require("pyarrow.dataset").dataset(self.file, partitioning="hive").to_table(),
        ):
            listed = rows if isinstance(rows, list) else polars.from_arrow(rows).rows()
            self.assertEqual(sorted(listed), self.db.rows(query))

    def test_a_folder_with_files_needs_append(self) -> None:
        self.copy("t", "partition_by 'k'", self.out)
        self.assert_refused("58P02", self.statement("t", "partition_by 'k'", self.out))
        self.copy("t", "partition_by 'k', append", self.out)
        self.copy("t (n, word)", "append", self.out / "k=9")
        self.db.attach("appended", self.out)
        self.assertEqual(self.db.rows("SELECT count(*), max(k) FROM appended"), [(3 * ROWS, 9)])
        file = next(self.out.glob("*/*"))
        self.assert_refused("42809", self.statement("t", "append", file))

    def test_files_that_a_log_leaves_out_get_a_warning(self) -> None:
        (self.out / "metadata").mkdir()
        self.copy("t", "append", self.out)
        for name in ("_delta_log/0", ".hoodie/0", "_spark_metadata/0", "metadata/v1.metadata.json"):
            log = self.out / name
            log.parent.mkdir(exist_ok=True)
            log.touch()
            self.assert_warns("will not name the new files", "append", self.out)
            log.unlink()
            log.parent.rmdir()

    def test_the_loser_of_a_race_takes_its_files_back(self) -> None:
        _, error = self.start_stopping("partition_by 'k'")
        (self.file / "k=20").chmod(0o777)
        self.copy("(SELECT 1 AS n)", path=self.file / "k=20/part-0.parquet")
        self.db.run("SELECT pg_advisory_unlock(1)")
        self.assertEqual(error.result().sqlstate, "58P02")
        self.assertEqual([path.name for path in self.file.rglob("*")], ["k=20", "part-0.parquet"])


class Privileges(CopyTest):
    def test_paths(self) -> None:
        self.db.run(f"""CREATE ROLE copy_scoped LOGIN; GRANT SELECT ON t TO copy_scoped;
            CREATE SERVER here FOREIGN DATA WRAPPER sieve OPTIONS (scope '{self.out}/');
            GRANT USAGE ON FOREIGN SERVER here TO copy_scoped""")
        user = self.connect("copy_scoped")
        self.assert_refused("42501", self.statement("t"), user)
        self.db.run("ALTER SERVER here OPTIONS (writable 'true')")
        user.run(self.statement("t"))
        user.run(self.statement("t", "partition_by 'k'", self.out / "a/b"))

        outside = Path(tempfile.mkdtemp(dir=self.dir))
        outside.chmod(0o777)
        (self.out / "link").symlink_to(outside)
        for path in (outside, self.out / "link", self.out / ".." / outside.name):
            self.assert_refused("42501", self.statement("t", path=path / "f"), user)
            self.assert_refused("42501", self.statement("t", "append", path / "f"), user)
        self.assertEqual(os.listdir(outside), [])
        self.db.run("GRANT pg_write_server_files TO copy_scoped")
        user.run(self.statement("t", path=outside / "f"))

    def test_the_mode_of_an_old_file_counts(self) -> None:
        self.copy("(SELECT 1 AS old)")
        self.file.chmod(0o600)
        self.copy("(SELECT 1 AS new)")
        self.assertEqual(self.file.stat().st_mode & 0o777, 0o600)
        _, error = self.start_stopping("")
        self.file.chmod(0o444)
        self.assert_refused("42501", self.statement("t"))
        self.db.run("SELECT pg_advisory_unlock(1)")
        self.assertEqual(error.result().sqlstate, "42501")
        self.assertEqual(self.read(), {"new": [1]})

    def test_columns_and_row_security(self) -> None:
        self.db.run("""CREATE ROLE copy_limited LOGIN IN ROLE pg_write_server_files;
            CREATE TABLE guarded AS SELECT n, word FROM t WHERE n <= 5;
            GRANT SELECT (n) ON guarded TO copy_limited;
            ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
            CREATE POLICY few ON guarded USING (n < 3)""")
        user = self.connect("copy_limited")
        for source in ("t", "guarded", "guarded (word)", "(SELECT word FROM guarded)"):
            self.assert_refused("42501", self.statement(source), user)
        user.run(self.statement("guarded (n)"))
        self.assertEqual(self.read(), {"n": [1, 2]})
        user.run("SET row_security = off")
        self.assert_refused("42501", self.statement("guarded (n)"), user)


class Failures(CopyTest):
    FAILING = f"(SELECT k, word, 1 / (n - {ROWS}) AS bad FROM t)"

    def test_an_error_keeps_the_old_file_and_leaves_no_other(self) -> None:
        self.copy("(SELECT 1 AS old)")
        self.assert_refused("22012", self.statement(self.FAILING, "row_group_size 1000"))
        self.assertEqual(self.read(), {"old": [1]})
        partitioned = self.statement(self.FAILING, "partition_by 'k'", self.out / "a/b")
        self.assert_refused("22012", partitioned)
        self.db.run(f"DO $$ BEGIN {partitioned}; EXCEPTION WHEN division_by_zero THEN END $$")
        with self.db.connection.transaction(force_rollback=True):
            self.assert_refused("22012", partitioned)
        self.assertEqual(os.listdir(self.out), [self.file.name])

    def test_a_write_that_the_system_refuses(self) -> None:
        session = self.connect()
        limit = ["prlimit", f"--pid={session.pid}", "--fsize=1000000"]
        owner = Path(f"/proc/{session.pid}").stat()
        subprocess.run(limit, user=owner.st_uid, group=owner.st_gid, check=True)
        error = session.error(self.statement("t"))
        self.assertIn(f'could not write to file "{self.file}"', error.message_primary)
        self.assertEqual(os.listdir(self.out), [])

    def test_an_error_part_of_the_way_to_the_client(self) -> None:
        received = []
        sql = f"COPY {self.FAILING} TO STDOUT (FORMAT parquet, row_group_size 1000)"
        with self.assertRaises(psycopg.DataError), self.db.connection.cursor().copy(sql) as copy:
            received.extend(copy)
        self.assertGreater(len(received), 90)
        self.assertEqual(self.db.value("SELECT 1"), 1)

    def test_a_misfit_in_a_folder_that_is_written_last(self) -> None:
        query = "(SELECT n, make_time(n / 60 * 24, 0, 0) FROM t WHERE n < 70)"
        self.assert_refused("22000", self.statement(query, "partition_by 'n'"))

    def test_a_trigger_that_fails_after_the_last_row(self) -> None:
        self.db.run("CREATE TABLE tree (id int PRIMARY KEY, above int REFERENCES tree)")
        self.assert_refused("23503", self.statement("(INSERT INTO tree VALUES (1, 2) RETURNING *)"))

    def test_progress_and_cancel(self) -> None:
        session, error = self.start_stopping("row_group_size 1000")
        progress = self.db.rows("""SELECT pid, command, type, tuples_processed, bytes_processed
            FROM pg_stat_progress_copy""")
        (hidden,) = self.out.iterdir()
        self.assertTrue(hidden.name.startswith("."))
        self.assertEqual(
            progress, [(session.pid, "COPY TO", "FILE", ROWS - 1, hidden.stat().st_size)]
        )
        self.db.run("SELECT pg_cancel_backend(%s)", session.pid)
        self.assertEqual(error.result().sqlstate, "57014")
        self.assertEqual(os.listdir(self.out), [])
        self.assertEqual(self.db.rows("TABLE pg_stat_progress_copy"), [])

    def test_a_terminated_session(self) -> None:
        session, _ = self.start_stopping("partition_by 'k'")
        self.db.run("SELECT pg_terminate_backend(%s, 60000)", session.pid)
        self.assertEqual(os.listdir(self.out), [])
