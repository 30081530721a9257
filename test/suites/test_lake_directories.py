"""Directories, globs and Hive partitions."""

import datetime
import decimal
import os
from pathlib import Path
from typing import Any

from harness import PARALLEL, SERIAL, ClusterTest, require

pa = require("pyarrow")
pq = require("pyarrow.parquet")


class Directories(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.root = self.dir / self._testMethodName

    def write(self, name: str, **columns: Any) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns or {"id": [1]}), path)
        return path

    def attach(self, pattern: str = "") -> None:
        self.db.run("DROP FOREIGN TABLE IF EXISTS t CASCADE")
        self.db.attach("t", self.root / pattern)

    def ids(self, condition: str = "true") -> list[int]:
        return [id_ for (id_,) in self.db.rows(f"SELECT id FROM t WHERE {condition} ORDER BY 1")]

    def types(self) -> str:
        return str(
            self.db.value(
                "SELECT string_agg(attname || ' ' || format_type(atttypid, NULL), ', ' "
                "ORDER BY attnum) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0"
            )
        )

    def test_keys_get_the_narrowest_type_that_holds_every_value(self) -> None:
        self.write("n=08/d=2024-02-29/big=1/bad=2023-02-28/none=__HIVE_DEFAULT_PARTITION__/a")
        self.write("N=-1/d=__HIVE_DEFAULT_PARTITION__/big=9223372036854775808/bad=2023-02-29/b")
        self.attach()
        self.assertEqual(self.types(), "id bigint, n bigint, d date, big text, bad text, none text")
        self.assertEqual(
            self.db.text_rows("SELECT n, d, none FROM t ORDER BY n"),
            [("-1", None, None), ("8", "2024-02-29", None)],
        )

    def test_of_two_fields_with_one_name_every_query_reads_the_first(self) -> None:
        self.root.mkdir()
        others = [f"c{n}" for n in range(20)]
        names = ["a", *others, "a"]
        pq.write_table(pa.table([[n] for n in range(len(names))], names=names), self.root / "f")
        self.db.run(f"""CREATE FOREIGN TABLE repeated ({" int, ".join(others)} int, a int)
            SERVER sieve OPTIONS (path '{self.root}')""")
        for query in ("SELECT a FROM repeated", "SELECT c0, a FROM repeated", "TABLE repeated"):
            self.assertEqual(self.db.rows(query)[0][-1], 0, query)

    def test_two_folder_names_never_become_one_value(self) -> None:
        self.write("zip=01234/zero=0/month=08/n=NULL/d=null/word=NULL/f")
        self.write("zip=1234/zero=-0/month=10/n=9/d=2024-01-01/word=NULL/f")
        self.attach()
        self.assertEqual(
            self.types(),
            "id bigint, zip text, zero text, month bigint, n bigint, d date, word text",
        )
        self.assertEqual(
            self.db.text_rows("SELECT zip, zero, n, d, word FROM t ORDER BY month"),
            [("01234", "0", None, None, "NULL"), ("1234", "-0", "9", "2024-01-01", "NULL")],
        )

    def test_a_key_that_the_files_hold_has_their_type(self) -> None:
        polars = require("polars")
        noon = datetime.datetime(2024, 2, 29, 12, 0, 0, 500)
        self.db.set({"timezone": "Asia/Tokyo"})
        for number, values in enumerate(
            [
                ["007", "8"],
                [9.5, 100.0, float("inf")],
                [True, False],
                [decimal.Decimal("1.50")],
                [noon],
                [noon.replace(tzinfo=datetime.UTC)],
                [datetime.time(12, 30)],
            ]
        ):
            frame = polars.DataFrame({"k": [*values, None], "copy": [*values, None]})
            frame.write_parquet(self.root / str(number), partition_by="k", mkdir=True)
            self.attach(str(number))
            rows = self.db.text_rows("SELECT k, pg_typeof(k), copy, pg_typeof(copy) FROM t")
            self.assertEqual(len(rows), len(frame))
            self.assertEqual([row[:2] for row in rows], [row[2:] for row in rows])

    def test_a_key_floors_nanoseconds_as_a_file_does(self) -> None:
        last = [86400 * 10**9 - 1]
        for name, kind, text in [
            ("local", pa.timestamp("ns"), "1970-01-01 23:59:59.999999999"),
            ("utc", pa.timestamp("ns", "UTC"), "1970-01-02 00:59:59.999999999+01"),
            ("time", pa.time64("ns"), "23:59:59.999999999"),
        ]:
            self.write(f"{name}/k={text}/f", k=pa.array(last, kind), copy=pa.array(last, kind))
            self.attach(name)
            self.assertTrue(self.db.value("SELECT k = copy FROM t"), name)

    def test_an_inferred_key_never_rounds_a_later_folder(self) -> None:
        for name, first, fitting, rounded in [
            ("numeric", pa.scalar(decimal.Decimal("1.5")), "2.50", "2.55"),
            ("real", pa.scalar(1.5, pa.float32()), "0.1", "0.123456789012"),
            ("date", pa.scalar(datetime.date(2024, 1, 1)), "2024-01-02 00:00", "2024-01-02 05:00"),
        ]:
            self.write(f"{name}/k={first}/f", id=[1], k=pa.array([first]))
            self.attach(name)
            self.write(f"{name}/k={fitting}/f", id=[2])
            self.assertEqual(self.db.value("SELECT count(DISTINCT k) FROM t"), 2)
            self.write(f"{name}/k={rounded}/f", id=[3])
            self.assertIn("would be rounded", self.db.error("TABLE t").message_primary)

    def test_durations_in_different_units_become_intervals(self) -> None:
        second = datetime.timedelta(seconds=1)
        for unit in ("ns", "us"):
            self.write(
                unit,
                same=pa.array([second], pa.duration("s")),
                one=pa.array([second], pa.duration(unit)),
                many=pa.array([[second]], pa.list_(pa.duration(unit))),
            )
        self.attach()
        self.assertEqual(self.db.rows("TABLE t"), [(1, second, [second])] * 2)

    def test_a_key_may_start_with_an_underscore(self) -> None:
        self.write("_day=1/_hour=2/f", id=[1])
        self.write("_day=1/_hour=2/_x=y", id=[2])
        for pattern in ("", "*/*", "**/f"):
            self.attach(pattern)
            self.assertEqual(self.ids("_day = 1 AND _hour = 2"), [1])

    def test_a_column_does_not_take_the_values_of_its_twin(self) -> None:
        self.write("a", id=[1], v=[10], V=[11])
        self.write("b", id=[2], v=[20])
        self.write("c", ID=[3], V=[31])
        rows = [(1, 10, 11), (2, 20, None), (3, None, 31)]
        self.attach()
        self.assertEqual(self.db.rows("SELECT * FROM t ORDER BY 1"), rows)
        self.db.run(
            'CREATE FOREIGN TABLE twins (id int, v int, "V" int) SERVER sieve OPTIONS (path %s)',
            str(self.root),
        )
        self.assertEqual(self.db.rows("SELECT * FROM twins ORDER BY 1"), rows)

    def test_a_declared_name_that_was_cut_finds_its_column(self) -> None:
        one, two = "é" * 40, "q" * 70
        self.write("a", **{one: [7], two + "1": [1], two + "2": [2]})
        self.db.run(
            f"CREATE FOREIGN TABLE cut ({one} int, {two} int) SERVER sieve OPTIONS (path %s)",
            str(self.root),
        )
        self.assertEqual(self.db.value(f"SELECT {one} FROM cut"), 7)
        self.assertEqual(self.db.error(f"SELECT {two} FROM cut").sqlstate, "42702")

    def test_a_long_name_that_was_not_cut_reads_no_longer_one(self) -> None:
        short, full = "p" * 61, "q" * 63
        longer = {f"{name}_comment": [2] for name in (short, full)}
        self.write("a", **{short: [1], full: [1]}, **longer)
        self.write("b", **longer)
        self.attach()
        rows = self.db.rows(f"SELECT {short}, {full} FROM t ORDER BY 1")
        self.assertEqual(rows, [(1, 1), (None, None)])
        self.db.run(
            f"CREATE FOREIGN TABLE whole ({short} int) SERVER sieve OPTIONS (path %s)",
            str(self.root),
        )
        self.assertEqual(self.db.rows("TABLE whole ORDER BY 1"), [(1,), (None,)])

    def test_local_urls(self) -> None:
        path = self.write("año 2024/k=a%20b/f")
        for url in (f"file://{path}", f"file:{self.root}", f"file://localhost{self.root}/*/*/f"):
            self.db.run("DROP FOREIGN TABLE IF EXISTS t")
            self.db.attach("t", url)
            self.assertEqual(self.ids(), [1])
        url = path.parents[1].as_uri()
        self.assertEqual(self.db.value("SELECT file FROM sieve.file_schema(%s)", url), str(path))

    def test_files_of_no_bytes_have_no_rows(self) -> None:
        self.write("k=1/b.parquet")
        (self.root / "k=1/a.parquet").touch()
        self.attach()
        for settings in (SERIAL, PARALLEL):
            self.db.set(settings)
            self.assertEqual(self.ids(), [1])
        self.db.run("ANALYZE t")
        error = self.db.error("SELECT sieve.attach('u', %s)", f"{self.root}/k=1/a.parquet")
        self.assertEqual(error.sqlstate, "22000")

    def test_a_stray_file_gets_a_hint(self) -> None:
        self.write("a.parquet")
        self.attach()
        (self.root / "README.txt").write_text("Exported on Monday.")
        for sql in ("SELECT * FROM t", f"SELECT sieve.attach('u', '{self.root}')"):
            self.assertIn("/**/*.parquet", self.db.error(sql).message_hint)
        self.attach("**/*.parquet")
        self.assertEqual(self.ids(), [1])

    def test_a_warehouse_is_imported_by_database(self) -> None:
        for id_, name in enumerate(["shop.db/t/f", "shop.db/u/_k=1/f", "hr.db/v/f", "odd.db/f"]):
            self.write(name, id=[id_])
        for schema, names in [("shop", ["t", "u"]), ("other", ["odd.db"])]:
            self.db.run(f"CREATE SCHEMA {schema}")
            self.db.run(
                f"IMPORT FOREIGN SCHEMA {schema} FROM SERVER sieve INTO {schema} OPTIONS (path %s)",
                str(self.root),
            )
            sql = "SELECT relname FROM pg_class WHERE relnamespace = %s::regnamespace ORDER BY 1"
            self.assertEqual([name for (name,) in self.db.rows(sql, schema)], names)

    def test_escapes_are_decoded_once(self) -> None:
        values = {"a%2Fb": "a/b", "%2525": "%25", "a+b": "a+b", "100%": "100%", "%zz": "%zz"}
        values |= {"": "", "x=y": "x=y", "%C3%A9": "é", "NULL": "NULL"}
        for id_, encoded in enumerate(values):
            self.write(f"my%20key={encoded}/part", id=[id_])
        self.attach()
        found = self.db.rows('SELECT "my key" FROM t ORDER BY id')
        self.assertEqual([value for (value,) in found], list(values.values()))

    def test_keys_may_be_at_any_depth_or_absent(self) -> None:
        self.write("a=1/b=1/f", id=[1])
        self.write("b=1/plain/a=2/f", id=[2])
        self.write("a=1/f", id=[3], b=[7])
        self.write("a=9.parquet", id=[4])
        self.write("a=1/a=2/f", id=[5])
        self.attach()
        self.assertEqual(self.ids("a = 1"), [1, 3, 5])
        self.assertEqual(self.ids("a = 2"), [2])
        self.assertEqual(self.ids("b = 7 OR a IS NULL"), [3, 4])

    def test_pruned_directories_are_not_listed(self) -> None:
        for year in range(5):
            for month in range(4):
                self.write(f"year={year}/month={month}/f", id=[year * 10 + month])
        self.attach()
        self.db.run("CREATE TABLE months (year, month) AS VALUES (1, 0), (3, 2); ANALYZE months")
        (self.root / "year=2/month=0/f").write_text("not Parquet")
        self.db.set({"sieve.force": "on", "enable_nestloop": "off", "enable_mergejoin": "off"})
        for sql, directories, files in [
            ("SELECT * FROM t WHERE year = 1", 6, 4),
            ("SELECT * FROM t WHERE year > 2 AND month IN (0, 3)", 7, 4),
            ("SELECT * FROM t WHERE year = 0 OR month = 1", 14, 8),
            ("SELECT * FROM t WHERE year IS NULL", 1, 0),
            ("SELECT * FROM t WHERE year * 100 + month BETWEEN 303 AND 401", 9, 3),
            ("SELECT * FROM t WHERE year::text LIKE '%4' AND id % 2 = 0", 6, 4),
            ("SELECT * FROM t JOIN months USING (year, month)", 5, 2),
        ]:
            self.assertEqual(self.db.total(sql, "Directories Read"), directories, sql)
            self.assertEqual(self.db.total(sql, "Files Read"), files, sql)

    def test_pruning_by_an_expression_raises_no_error_of_its_own(self) -> None:
        for k in range(3):
            self.write(f"k={k}/f", id=[k])
        self.attach()
        self.assertEqual(self.ids("id > 0 AND 2 / k = 1"), [2])
        self.assertEqual(self.db.error("SELECT * FROM t WHERE 2 / k = 1").sqlstate, "22012")

    def test_a_failing_expression_leaks_nothing_and_prunes_with_workers_too(self) -> None:
        for k in range(4):
            self.write(f"k={k}/name=n{k}/f", id=[k])
        self.attach()
        warnings: list[str] = []
        session = self.connect()
        session.connection.add_notice_handler(lambda w: warnings.append(w.message_primary))
        for settings in (SERIAL, PARALLEL):
            session.set(settings)
            for condition, ids, files in [
                ("abs(id) > 0 AND 4 / k = 2", [2], 2),
                ("abs(id) < 3 AND k * 4000000000000000000 = k", [0], 2),
                ("upper(name) LIKE '%3' OR substr(name, 2, 1) = k::text || 'x'", [3], 1),
                ("abs(id) < 0 AND name ~ (name || '(')", [], 4),
                ("abs(id) < 0 AND pg_size_bytes(name) > 0", [], 4),
            ]:
                sql = f"SELECT id FROM t WHERE {condition}"
                self.assertEqual(session.rows(sql), [(id_,) for id_ in ids], sql)
                self.assertEqual(session.total(sql, "Files Read"), files, sql)
        self.assertEqual(warnings, [])

    def test_hidden_partitions_are_not_pruned_by_what_could_leak_them(self) -> None:
        for k in range(3):
            self.write(f"k={k}/f", id=[k])
        self.attach()
        self.db.run(
            "CREATE TEMP VIEW guarded WITH (security_barrier) AS SELECT * FROM t WHERE id > 0"
        )
        self.assertEqual(self.db.total("SELECT * FROM guarded WHERE k + 1 = 2", "Files Read"), 3)

    def test_a_join_opens_only_the_files_of_its_keys(self) -> None:
        for part in range(60):
            self.write(f"part={part}/f", id=list(range(part * 100, part * 100 + 100)))
        self.attach()
        self.db.run("CREATE TABLE parts AS SELECT unnest('{3,30,59}'::int[]) AS part")
        self.db.run("ANALYZE parts")
        for part in set(range(60)) - {3, 30, 59}:
            os.truncate(self.root / f"part={part}/f", 600)
        sql = "SELECT count(*), sum(id / 100) FROM t JOIN parts USING (part)"
        for settings in (SERIAL, PARALLEL):
            self.db.set(settings)
            self.assertEqual(self.db.rows(sql), [(300, 9200)])
            self.assertEqual(self.db.total(sql, "Files Read"), 3)
            self.assertEqual(self.db.total(sql, "Files Total"), 60)

    def test_files_added_or_replaced_are_seen_by_the_next_query(self) -> None:
        self.write("k=1/f", id=[1])
        self.attach()
        self.db.run("PREPARE ids AS SELECT array_agg(id ORDER BY id) FROM t")
        self.assertEqual(self.db.value("EXECUTE ids"), [1])
        self.write("k=2/f", id=[2], extra=["ignored"])
        self.write("k=1/f", id=[3])
        self.assertEqual(self.db.value("EXECUTE ids"), [2, 3])

    def test_hidden_and_marker_files_are_skipped(self) -> None:
        self.write("k=1/f", id=[1])
        self.write("_temporary/0/f", id=[2])
        self.write("k=1/.staging/f", id=[3])
        for name in ("_SUCCESS", "k=1/.f.crc", "k=1_$folder$"):
            (self.root / name).touch()
        self.attach()
        self.assertEqual(self.ids(), [1])

    def test_globs(self) -> None:
        names = ["a.parquet", "b.parq", "k=1/c.parquet", "k=2/x/d.parquet", "_x/e.parquet", "[f]"]
        names += ["{g}/g", "{h,i}/h"]
        for id_, name in enumerate(names):
            self.write(name, id=[id_])
        for pattern, ids in {
            "*.parquet": [0],
            "?.parq*": [0, 1],
            "*/*.parquet": [2],
            "**/*.parquet": [0, 2, 3],
            "**/**/?.parquet": [0, 2, 3],
            "k=[2-9]": [3],
            "_*/*": [4],
            "[f]": [5],
            "{a,b,none}.*": [0, 1],
            "{a.parquet,*.parq{,uet}}": [0, 1],
            "k={1,2}": [2, 3],
            "{k=1/c,k=2/*/{d,e},_x/e}.parquet": [2, 3, 4],
            "{g}/*": [6],
            "{h,i}/*": [7],
        }.items():
            self.attach(pattern)
            self.assertEqual(self.ids(), ids, pattern)
        self.attach("k=*/**")
        self.assertEqual(self.ids("k = 2"), [3])
        error = self.db.error("SELECT sieve.attach('u', %s)", f"{self.root}/*.csv")
        self.assertEqual(error.sqlstate, "58P01")
        error = self.db.error("SELECT sieve.attach('u', %s)", f"{self.root}/" + "{a,b}" * 40)
        self.assertEqual(error.sqlstate, "54000")

    def test_file_name_column(self) -> None:
        paths = [self.write(f"k={k}/f", id=[k]) for k in range(3)]
        self.attach()
        self.db.run("ALTER FOREIGN TABLE t ADD source text, OPTIONS (filename_column 'source')")
        self.assertEqual(
            self.db.rows("SELECT source FROM t ORDER BY id"), [(str(path),) for path in paths]
        )
        self.assertEqual(
            self.db.total(f"SELECT * FROM t WHERE source = '{paths[1]}'", "Files Read"), 1
        )
        self.assertEqual(self.db.total("SELECT * FROM t WHERE source ~ 'k=2/'", "Files Read"), 1)

    def test_what_cannot_be_read_is_named(self) -> None:
        self.write("k=1/f")
        self.attach()
        odd = self.root / "k=1/odd"
        for make, state in [
            (lambda: odd.write_text("a,b\n1,2\n3,4\n5,6\n"), "22"),
            (lambda: os.mkfifo(odd), "42809"),
            (lambda: odd.symlink_to("nowhere"), "58P01"),
            (lambda: odd.symlink_to(self.root), "5"),
        ]:
            make()
            error = self.db.error("SELECT count(*) FROM t")
            self.assertTrue(error.sqlstate.startswith(state), error.sqlstate)
            self.assertIn(str(odd), error.message_primary)
            odd.unlink()
        for name in ("loop1", "loop2"):
            (self.root / name).symlink_to(".")
        self.assertEqual(
            self.db.error("SELECT sieve.attach('u', %s)", str(self.root)).sqlstate, "58030"
        )
        for name in ("loop1", "loop2"):
            (self.root / name).unlink()
        self.write("k=one/f")
        self.assertIn('"k=one"', self.db.error("SELECT k FROM t").context)

    def test_estimates_come_from_a_sample(self) -> None:
        first = self.write("k=0/f", id=list(range(50)))
        for k in range(1, 3000):
            (self.root / f"k={k}").mkdir()
            os.link(first, self.root / f"k={k}/f")
        self.attach()
        for condition, rows in [
            ("true", 150_000),
            ("k < 300", 15_000),
            ("k = 5", 50),
            ("k BETWEEN 600 AND 899", 15_000),
            ("id BETWEEN 1 AND 2", 600),
        ]:
            estimate = self.db.nodes(f"SELECT * FROM t WHERE {condition}", "COSTS")[0]["Plan Rows"]
            self.assertTrue(rows / 5 <= estimate <= rows * 5, f"{estimate} for {condition}")
