"""Iceberg tables: random histories against a model, and each rule and refusal on its own."""

import datetime
import decimal
import gzip
import json
import os
import random
import shutil
import uuid
from collections import Counter
from typing import Any

from harness import PARALLEL, SERIAL, ClusterTest, require

pa = require("pyarrow")
pq = require("pyarrow.parquet")
require("pyiceberg")
writer = require("iceberg_writer")
column = writer.column

JOINS = {"sieve.force": "on", "enable_nestloop": "off", "enable_mergejoin": "off"}
EPOCH = datetime.datetime(1970, 1, 1)
TIME_TRANSFORMS = ["year", "month", "day"]
# For each column: its type, a value for each number, and the transforms that suit it.
KINDS: dict[str, tuple[str, Any, list[str]]] = {
    "i": ("int", lambda n: n * 7, ["bucket[5]", "truncate[20]"]),
    "l": ("long", lambda n: n << 40, ["bucket[16]", "truncate[3]"]),
    "f": ("double", lambda n: n / 4 if n % 9 else float("nan"), []),
    "n": ("decimal(20,2)", lambda n: decimal.Decimal(n**11) / 100, ["bucket[4]", "truncate[50]"]),
    "s": (
        "string",
        lambda n: "aé\x7f¿𝄞"[n % 5] * (n % 3) + "b" * (n % 2),
        ["bucket[3]", "truncate[1]"],
    ),
    "b": ("binary", lambda n: bytes([255 - n % 2] * (n % 4)), ["bucket[3]", "truncate[2]"]),
    "d": (
        "date",
        lambda n: EPOCH.date() + datetime.timedelta(n**3),
        ["bucket[4]", *TIME_TRANSFORMS],
    ),
    "ts": (
        "timestamp",
        lambda n: EPOCH + datetime.timedelta(hours=n**3 * 3, microseconds=-(n % 2)),
        ["bucket[4]", "hour", *TIME_TRANSFORMS],
    ),
}


class IcebergTest(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.root = self.dir / self._testMethodName

    def table(self, columns: Any = None, name: str = "t", **options: Any) -> Any:
        columns = columns or [column(1, "id", "long"), column(2, "part", "string")]
        return writer.Table(self.root / name, columns, **options)

    def filled_table(self, name: str = "t", **options: Any) -> Any:
        table = self.table(name=name, **options)
        table.commit(table.data([{"id": 1}, {"id": 2}]))
        self.attach(table.folder)
        return table

    def attach(self, path: Any) -> None:
        self.db.run("DROP FOREIGN TABLE IF EXISTS t")
        self.db.attach("t", path)

    def ids(self, condition: str = "true") -> list[int]:
        return [id_ for (id_,) in self.db.rows(f"SELECT id FROM t WHERE {condition} ORDER BY 1")]

    def assert_refused(self, state: str, words: str) -> None:
        error = self.db.error("SELECT * FROM t")
        self.assertIn(words, error.message_primary)
        self.assertTrue(error.sqlstate.startswith(state), error.sqlstate)


class History:
    """A table, and beside it the rows that it must hold."""

    def __init__(self, table: Any, generator: random.Random) -> None:
        self.table, self.random = table, generator
        self.files: list[tuple[Any, list[Any]]] = []  # a deleted row is None
        self.vectors: set[str] = set()
        self.next_id = 0

    def value(self, name: str) -> Any:
        return None if self.random.random() < 0.1 else KINDS[name][1](self.random.randint(-9, 9))

    def repartition(self) -> None:
        names = self.random.sample(list(KINDS), self.random.choice([0, 1, 1, 1, 2]))
        fields = [
            (list(KINDS).index(name) + 2, self.random.choice(KINDS[name][2] or ["void"]))
            if self.random.random() < 0.75 or name == "f"
            else (list(KINDS).index(name) + 2, "identity")
            for name in names
        ]
        self.table.partition_by(*fields)

    def append(self) -> list[Any]:
        ids = range(self.next_id, self.next_id + 25)
        rows = {i: {"id": i} | {name: self.value(name) for name in KINDS} for i in ids}
        self.next_id = ids.stop
        files = self.table.data(list(rows.values()), self.random.random() < 0.5, row_group_size=7)
        for file in files:
            path = self.table.folder / file.fields["file_path"].split("/table/")[1]
            self.files.append((file, [rows[i] for i in pq.read_table(path)["id"].to_pylist()]))
        return list(files)

    def delete_positions(self) -> list[Any]:
        file, rows = self.random.choice(self.files)
        if file.fields["file_path"] in self.vectors:
            return []
        for position in self.random.sample(range(len(rows)), len(rows) // 3 + 1):
            rows[position] = None
        gone = [position for position, row in enumerate(rows) if row is None]
        if self.random.random() < 0.5:
            return [self.table.position_deletes([(file, gone)])]
        self.vectors.add(file.fields["file_path"])
        return [self.table.deletion_vector(file, gone)]

    def delete_keys(self) -> list[Any]:
        names = self.random.sample(
            [name for name in KINDS if name != "f"], self.random.randint(1, 2)
        )
        keys = [{name: self.value(name) for name in names} for _ in range(2)]
        like = self.random.choice([None, self.random.choice(self.files)[0]])
        spec = self.table.specs[like.spec_id] if like else []
        is_global = all(part["transform"] == "void" for part in spec)
        for file, rows in self.files:
            if is_global or (file.spec_id, file.partition) == (like.spec_id, like.partition):
                rows[:] = [None if r and {n: r[n] for n in names} in keys else r for r in rows]
        return [self.table.equality_deletes(keys, like)]

    def grow(self) -> None:
        self.repartition()
        # Equality deletes spare the rows of their own commit, and position deletes do not.
        changes = self.delete_keys() if self.files else []
        changes += self.append() + self.delete_positions()
        self.table.commit(changes, per_manifest=self.random.choice([1, 3, 100]))

    def rows(self) -> list[Any]:
        return [row for _, rows in self.files for row in rows if row]


class RandomTables(IcebergTest):
    def conditions(self, history: History, name: str) -> list[tuple[str, list[Any]]]:
        a, b = (KINDS[name][1](history.random.randint(-9, 9)) for _ in range(2))
        other = history.random.choice(list(KINDS))
        return [
            (f"{name} {history.random.choice(['<', '<=', '>', '>=', '<>'])} %s", [a]),
            (f"{name} IN (%s, %s)", [a, b]),
            (f"{name} = %s OR {other} IS NULL", [a]),
            (f"{name} IS {history.random.choice(['', 'NOT'])} NULL", []),
            (f"{name} IN (SELECT {name} FROM truth WHERE id %% 40 = %s)", [history.next_id % 7]),
        ]

    def test_histories_agree_with_the_model(self) -> None:
        first = int(os.environ.get("SIEVE_TEST_SEED", "1")) * 1000
        columns = [column(1, "id", "long")]
        columns += [column(i, name, kind[0]) for i, (name, kind) in enumerate(KINDS.items(), 2)]
        for seed in range(first, first + int(os.environ.get("SIEVE_TEST_TABLES", "8"))):
            codec = ["null", "deflate", "snappy", "zstandard"][seed % 4]
            history = History(self.table(columns, str(seed), codec=codec), random.Random(seed))
            for _ in range(5):
                history.grow()
            self.attach(history.table.folder)
            self.db.run("DROP TABLE IF EXISTS truth; CREATE TABLE truth (LIKE t)")
            with self.db.connection.cursor().copy("COPY truth FROM STDIN") as copy:
                for row in history.rows():
                    copy.write_row(list(row.values()))
            self.db.set(JOINS | SERIAL)
            for name in KINDS:
                for condition, values in self.conditions(history, name):
                    self.assert_same(seed, condition, values)
            self.db.set(PARALLEL | {"work_mem": 64, "hash_mem_multiplier": 1})
            self.assert_same(seed, "true", [])

    def assert_same(self, seed: int, condition: str, values: list[Any]) -> None:
        ours, truth = (
            Counter(self.db.text_rows(f"SELECT * FROM {name} WHERE {condition}", *values))
            for name in ("t", "truth")
        )
        self.assertEqual(ours, truth, f"seed {seed}: {condition} with {values}")


class Pruning(IcebergTest):
    def test_every_transform_prunes_by_condition_and_by_join(self) -> None:
        for name, (type_, make, transforms) in KINDS.items():
            for transform in transforms + (["identity"] if transforms else []):
                table = self.table([column(1, "k", type_)], f"{name}-{transform}")
                table.partition_by((1, transform))
                files = table.data([{"k": make(n)} for n in range(1, 14)])
                table.commit(files, per_manifest=1)
                self.attach(table.folder)
                self.db.run("DROP TABLE IF EXISTS keys; CREATE TABLE keys (LIKE t)")
                self.db.run("INSERT INTO keys VALUES (%s); ANALYZE keys", make(11))
                self.db.set(JOINS)
                for sql in (
                    "SELECT * FROM t WHERE k = (SELECT k FROM keys)",
                    "SELECT * FROM t JOIN keys USING (k)",
                ):
                    self.assertTrue(self.db.rows(sql))
                    for key in ("Files Read", "Manifests Read"):
                        self.assertEqual(self.db.total(sql, key), 1, f"{type_} {transform}: {sql}")

    def test_column_bounds_and_null_counts(self) -> None:
        table = self.table()
        files = [{"id": n, "part": None if n < 20 else "x"} for n in range(50)]
        table.commit([f for i in range(0, 50, 10) for f in table.data(files[i : i + 10], True)])
        self.attach(table.folder)
        for condition, read in [("id = 25", 1), ("part IS NULL", 2), ("part = 'x'", 3)]:
            self.assertEqual(
                self.db.total(f"SELECT * FROM t WHERE {condition}", "Files Read"), read
            )

    def test_bounds_of_floats_count_only_without_nan(self) -> None:
        table = self.table([column(1, "id", "long"), column(2, "f", "double")])
        rows = [{"id": n, "f": f} for n, f in enumerate([1.0, 2.0, 9.0, float("nan")])]
        # As add_files leaves them if Polars or DuckDB wrote the row group that has the NaN.
        (added,) = table.data(rows, row_group_size=2)
        added.fields |= table.metrics(table.arrow(rows[:2]))
        (counted,) = table.data(rows[:2], True)
        counted.fields["nan_value_counts"] = [{"key": 2, "value": 0}]
        table.commit([added, counted])
        self.attach(table.folder)
        self.assertEqual(self.ids("f = 9"), [2])
        self.assertEqual(self.db.total("SELECT * FROM t WHERE f = 9", "Files Read"), 1)

    def test_unknown_transforms_prune_nothing(self) -> None:
        table = self.table()
        table.partition_by((1, "truncate[10]"))
        table.commit(table.data([{"id": 5}, {"id": 15}]))
        table.specs[1][0]["transform"] = "zorder"
        table.save()
        self.attach(table.folder)
        self.assertEqual(self.ids("id = 15"), [15])


class Schemas(IcebergTest):
    def test_defaults(self) -> None:
        table = self.filled_table(version=3)
        point = {"type": "struct", "fields": [column(20, "x", "int", initial_default=4)]}
        numbers = {"type": "list", "element-id": 21, "element": "int", "element-required": False}
        added = [
            ("boolean", True, "t"),
            ("decimal(9,2)", "14.20", "14.20"),
            ("date", "2017-11-16", "2017-11-16"),
            ("timestamp_ns", "2017-11-16T22:31:08.123456999", "2017-11-16 22:31:08.123456"),
            ("string", 'é"\n', 'é"\n'),
            ("uuid", str(uuid.UUID(int=7)), str(uuid.UUID(int=7))),
            ("binary", "00FF", "\\x00ff"),
            (point, {}, '{"x": 4}'),
            (numbers, [1, None], "{1,NULL}"),
            ("unknown", None, None),
        ]
        columns = [column(i, f"c{i}", t, initial_default=d) for i, (t, d, _) in enumerate(added, 3)]
        table.evolve(table.columns + columns)
        table.save()
        self.attach(table.folder)
        expected = ("1", None, *(text for _, _, text in added))
        self.assertEqual(self.db.text_rows("SELECT * FROM t WHERE id = 1 AND c3"), [expected])

    def test_nested_fields_go_by_id(self) -> None:
        def columns(*members: Any) -> list[Any]:
            element = {"type": "struct", "fields": list(members)}
            items = {"type": "list", "element-id": 3, "element": element, "element-required": False}
            return [column(1, "s", {"type": "struct", "fields": [column(2, "items", items)]})]

        table = self.table(
            columns(column(4, "a", "int"), column(5, "b", "int"), column(6, "c", "int"))
        )
        table.commit(table.data([{"s": {"items": [{"a": 1, "b": 2, "c": 3}, None]}}]))
        added = column(7, "c", "string", initial_default="new")
        table.evolve(columns(column(4, "b", "int"), column(5, "a", "long"), added))
        table.save()
        self.attach(table.folder)
        expected = {"items": [{"b": 1, "a": 2, "c": "new"}, None]}
        self.assertEqual(self.db.value("SELECT s FROM t"), expected)

    def test_a_member_that_is_read_alone_goes_by_id(self) -> None:
        def columns(*members: Any) -> list[Any]:
            return [column(1, "s", {"type": "struct", "fields": list(members)})]

        table = self.table(
            columns(column(4, "a", "string"), column(5, "b", "int"), column(6, "c", "int"))
        )
        table.commit(table.data([{"s": {"a": "x", "b": 2, "c": 3}}]))
        added = column(7, "c", "string", initial_default="new")
        table.evolve(columns(column(4, "b", "string"), column(5, "a", "long"), added))
        table.save()
        self.attach(table.folder)
        query = "SELECT s->>'a', s->>'b', s->>'c' FROM t"
        self.assertEqual(self.db.rows(query), [("2", "x", "new")])
        self.assertEqual(self.db.nodes(query)[0]["Columns Read"], ["s.a", "s.b", "s.c"])

    def test_the_schema_overrules_a_file_without_annotations(self) -> None:
        names = {"s": "string", "u": "uuid", "tz": "timestamptz", "ts": "timestamp"}
        mapping = [{"field-id": i, "names": [name]} for i, name in enumerate(names, 1)]
        table = self.table(
            [column(i, *pair) for i, pair in enumerate(names.items(), 1)],
            properties={"schema.name-mapping.default": json.dumps(mapping)},
        )
        rows = pa.table({"s": [b"x"], "u": pa.array([bytes(16)], pa.binary(16))})
        rows = rows.append_column("tz", [[EPOCH]]).append_column("ts", [[EPOCH]])
        int96 = {"use_deprecated_int96_timestamps": True}
        table.commit([table.write(rows), table.write(rows, **int96)])
        self.attach(table.folder)
        self.db.set({"timezone": "Asia/Tokyo"})
        row = ("x", str(uuid.UUID(int=0)), "1970-01-01 09:00:00+09", "1970-01-01 00:00:00")
        self.assertEqual(self.db.text_rows("SELECT * FROM t"), [row, row])

    def test_types_and_promotions_hold_within_nested_fields(self) -> None:
        def columns(day: str, real: str) -> Any:
            members = [column(11, "d", day), column(12, "f", real), column(13, "u", "uuid")]
            items = {"type": "list", "element-id": 21, "element-required": False}
            pairs = {"type": "map", "key-id": 31, "value-id": 32, "value-required": False}
            return [
                column(1, "s", {"type": "struct", "fields": members}),
                column(2, "l", items | {"element": "timestamp"}),
                column(3, "m", pairs | {"key": "string", "value": day}),
            ]

        def field(id_: int, name: str, type_: Any) -> Any:
            return pa.field(name, type_, id_ != 31, {"PARQUET:field_id": str(id_)})

        day, noon = datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, 12)
        members = [(11, "d", pa.date32()), (12, "f", pa.float32()), (13, "u", pa.binary(16))]
        schema = [
            field(1, "s", pa.struct([field(*member) for member in members])),
            field(2, "l", pa.list_(field(21, "element", pa.timestamp("us", "UTC")))),
            field(3, "m", pa.map_(field(31, "key", pa.binary()), field(32, "value", pa.date32()))),
        ]
        row = {"s": {"d": day, "f": 0.1, "u": bytes(16)}, "l": [noon], "m": [(b"k", day)]}
        table = self.table(columns("date", "float"), version=3)
        table.commit([table.write(pa.Table.from_pylist([row], pa.schema(schema)))])
        table.evolve(columns("timestamp", "double"))
        table.save()
        self.attach(table.folder)
        self.db.set({"timezone": "America/New_York"})
        midnight = "2024-01-01T00:00:00"
        struct = {"d": midnight, "f": 0.10000000149011612, "u": str(uuid.UUID(int=0))}
        self.assertEqual(self.db.rows("SELECT * FROM t"), [(struct, [noon], {"k": midnight})])
        self.assertEqual(self.db.value("SELECT s->>'d' FROM t"), midnight)

    def test_an_identity_partition_comes_before_the_name_mapping(self) -> None:
        struct = {"type": "struct", "fields": [column(4, "zone", "string")]}
        mapping = [{"field-id": i, "names": [name]} for i, name in enumerate(["id", "part"], 1)]
        mapping += [{"field-id": 3, "names": ["s"], "fields": [{"field-id": 4, "names": ["zone"]}]}]
        table = self.table(
            [column(1, "id", "long"), column(2, "part", "string"), column(3, "s", struct)],
            properties={"schema.name-mapping.default": json.dumps(mapping)},
        )
        table.partition_by((2, "identity"), (4, "identity"))
        string = table.schema().find_type(2)
        stale = pa.table({"id": [1], "part": ["stale"], "s": [{"zone": "stale"}]})
        partition = [(string, "a"), (string, 'e"u')]
        table.commit([table.write(rows, partition) for rows in (stale, pa.table({"id": [2]}))])
        self.attach(table.folder)
        self.assertEqual(
            self.db.rows("SELECT part, s, s->>'zone' FROM t"), [("a", {"zone": 'e"u'}, 'e"u')] * 2
        )
        table.commit([table.equality_deletes([{"id": 1, "part": "a"}])])
        self.assertEqual(self.ids(), [2])

    def test_promotions_keep_bounds_partitions_and_deletes_working(self) -> None:
        old = [column(1, "id", "int"), column(2, "at", "date"), column(3, "part", "int")]
        table = self.table(old, version=3)
        table.partition_by((3, "identity"))
        rows = [{"id": n, "at": datetime.date(2020, 1, n), "part": -1} for n in (1, 2, 3)]
        (file,) = table.data(rows, metrics=True)
        table.commit([file])
        table.evolve(
            [column(1, "id", "long"), column(2, "at", "timestamp"), column(3, "part", "long")]
        )
        (newer,) = table.data([{"id": 4, "part": -1}])
        by_time = table.equality_deletes([{"at": datetime.datetime(2020, 1, 2)}])
        table.commit([newer, by_time, table.equality_deletes([{"id": 1}], like=newer)])
        self.attach(table.folder)
        self.assertEqual(self.ids(), [3, 4])
        self.assertEqual(self.ids("at = '2020-01-03'"), [3])

    def test_equality_deletes_that_outgrow_memory(self) -> None:
        table = self.table([column(1, "id", "long")])
        rows = [{"id": n % 70_000} for n in range(80_000)]
        table.commit(table.data(rows, row_group_size=30_000))
        table.commit([table.equality_deletes([{"id": n} for n in range(0, 600_000, 2)])])
        table.commit(table.data([{"id": 2}, {"id": 3}]))
        table.commit([table.equality_deletes([{"id": 3}]), *table.data([{"id": 3}])])
        self.attach(table.folder)
        expected = sorted([2, 3, *(r["id"] for r in rows if r["id"] % 2 and r["id"] != 3)])
        self.db.set({"work_mem": "1MB"})
        for settings in (PARALLEL, SERIAL):
            self.db.set(settings)
            self.assertEqual(self.ids(), expected)
        self.db.run("BEGIN; DECLARE c CURSOR FOR TABLE t; FETCH 1 FROM c")
        self.addCleanup(self.db.run, "ROLLBACK")
        held = """SELECT sum(total_bytes) FROM pg_backend_memory_contexts
            WHERE name IN ('sieve deletes', 'sieve keys')"""
        self.assertLess(self.db.value(held), 2 << 20)

    def test_equality_keys_that_are_nested_or_missing_from_the_data(self) -> None:
        nested = column(2, "s", {"type": "struct", "fields": [column(3, "k", "int")]})
        table = self.table([column(1, "id", "long"), nested], version=3)
        values = [{"k": 1}, {"k": 2}, {"k": None}, None, {"k": 5}]
        table.commit(table.data([{"id": i, "s": s} for i, s in enumerate(values)]))
        by_member = table.equality_deletes([{"s": {"k": 1}}, {"s": None}])
        by_member.fields["equality_ids"] = [3]
        table.evolve([*table.columns, column(4, "late", "int", initial_default=9)])
        by_default = table.equality_deletes([{"id": 1, "late": 9}, {"id": 4, "late": None}])
        table.commit([by_member, by_default])
        self.attach(table.folder)
        self.assertEqual(self.ids(), [4])

    def test_a_dropped_column_does_not_read_its_twin_in_another_case(self) -> None:
        table = self.table([column(1, "id", "long"), column(2, "ID", "long")])
        table.commit(table.data([{"id": 1, "ID": 2}]))
        self.attach(table.folder)
        self.assertEqual(self.db.rows("TABLE t"), [(1, 2)])
        table.evolve([column(1, "id", "long")])
        table.save()
        self.assert_refused("HV005", '"ID"')

    def test_a_column_that_was_renamed_is_an_error(self) -> None:
        table = self.filled_table()
        table.evolve([column(1, "key", "long"), table.columns[1]])
        table.save()
        self.assert_refused("HV005", 'column "id" does not exist')
        self.db.run("ALTER FOREIGN TABLE t ALTER id OPTIONS (column_name 'key')")
        self.assertEqual(self.ids(), [1, 2])


class Snapshots(IcebergTest):
    def test_time_travel(self) -> None:
        table = self.filled_table()
        table.commit([table.equality_deletes([{"id": 1}]), *table.data([{"id": 3}])])
        self.assertEqual(self.ids(), [2, 3])
        self.db.run("ALTER FOREIGN TABLE t OPTIONS (snapshot_id '1001')")
        self.assertEqual(self.ids(), [1, 2])
        self.db.run("ALTER FOREIGN TABLE t OPTIONS (SET snapshot_id '7')")
        self.assert_refused("42704", "snapshot 7 does not exist")
        self.db.run("ALTER FOREIGN TABLE t OPTIONS (DROP snapshot_id, snapshot_time '2000-01-01Z')")
        self.assert_refused("42704", "no snapshot as old as")
        for time, ids in [("22:15:19.999999Z", [1, 2]), ("22:15:20Z", [2, 3])]:
            self.db.run(f"ALTER FOREIGN TABLE t OPTIONS (SET snapshot_time '2023-11-14 {time}')")
            self.assertEqual(self.ids(), ids)

    def test_which_metadata_file_is_read(self) -> None:
        table = self.filled_table()
        table.commit(table.data([{"id": 3}]))
        folder = table.folder / "metadata"
        newest = folder / "v2.metadata.json"
        first = shutil.copy(folder / "v1.metadata.json", self.root / "first")
        (folder / "00010-a.gz.metadata.json").write_bytes(gzip.compress(newest.read_bytes()))
        (folder / "v1.metadata.json").write_text("superseded")
        shutil.copy(first, newest)
        self.assertEqual(self.ids(), [1, 2, 3])
        for hint, ids in [
            *((hint, [1, 2]) for hint in ("2\n", "1", "v1.metadata.json", "\ufeff2\r\n")),
            *((hint, [1, 2, 3]) for hint in ("10", "00010-a", "7", "", "\n", "\0")),
        ]:
            (folder / "version-hint.text").write_text(hint)
            self.assertEqual(self.ids(), ids)
        (folder / "version-hint.text").write_text("../../v1")
        self.assert_refused("22", "version-hint.text")
        (folder / "version-hint.text").unlink()
        shutil.copy(first, folder / "00010-b.metadata.json")
        self.assert_refused("55000", "cannot tell which metadata file")
        self.attach(newest)
        self.assertEqual(self.ids(), [1, 2])

    def test_digits_of_a_uuid_are_no_version(self) -> None:
        table = self.filled_table()
        table.commit(table.data([{"id": 3}]))
        folder = table.folder / "metadata"
        for version, start in (1, "01924999"), (2, "0192499a"):
            name = f"{start}-5b7c-7def-8a12-3456789abcde.metadata.json"
            (folder / f"v{version}.metadata.json").rename(folder / name)
        self.assert_refused("55000", "cannot tell which metadata file")

    def test_metadata_that_was_saved_on_windows(self) -> None:
        path = self.filled_table().folder / "metadata/v1.metadata.json"
        text = json.dumps(json.loads(path.read_text()), indent=2)
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
        self.assertEqual(self.ids(), [1, 2])

    def test_two_tables_in_one_folder_are_refused(self) -> None:
        for number, (old, new, hint) in enumerate(
            [
                (["00000-a", "00001-a", "00002-a"], ["00000-b", "00001-b"], None),
                (["00007-a", "00008-a"], ["00000-b"], None),
                (["v2", "v3"], ["v1"], "1"),
            ]
        ):
            table = self.filled_table(str(number))
            folder = table.folder / "metadata"
            (folder / "v1.metadata.json").unlink()
            for names, uuid_ in [(old, "a"), (new, "b")]:
                for name in names:
                    table.save({"table-uuid": uuid_}).rename(self.root / "saved")
                    (self.root / "saved").rename(folder / f"{name}.metadata.json")
                    table.metadata_version = 100
                if uuid_ == "a":
                    self.assertEqual(self.ids(), [1, 2])
            if hint:
                (folder / "version-hint.text").write_text(hint)
            self.assert_refused("55000", "table-uuid")

    def test_the_schemes_of_s3_name_one_place(self) -> None:
        for location, stored in [("s3", "s3a"), ("s3a", "s3n"), ("s3n", "s3")]:
            table = self.filled_table(location, location=f"{stored}://bucket/t")
            table.save({"location": f"{location}://bucket/t/"})
            self.assertEqual(self.ids(), [1, 2])

    def test_a_manifest_list_that_lost_its_last_block_is_refused(self) -> None:
        table = self.table()
        files = [file for n in range(50) for file in table.data([{"id": n}])]
        table.commit([*files, table.position_deletes([(files[0], [0])])], per_manifest=1)
        table.snapshots[-1]["summary"] = {"total-data-files": "50", "total-delete-files": "1"}
        table.save()
        self.attach(table.folder)
        self.assertEqual(self.ids(), list(range(1, 50)))
        path = table.folder / "metadata/snap-1.avro"
        whole = path.read_bytes()
        path.write_bytes(whole[: whole.rindex(writer.SYNC, 0, len(whole) - 1) + 16])
        self.assert_refused("22", "0 delete files, but its snapshot has 1")

    def test_format_1_with_manifests_in_the_snapshot(self) -> None:
        table = self.filled_table()
        snapshot = {"snapshot-id": 1, "manifests": [table.manifests[0]["manifest_path"]]}
        table.save(
            {"format-version": 1, "schemas": None, "partition-specs": None, "partition-spec": []}
            | {"schema": table.metadata()["schemas"][0], "snapshots": [snapshot]}
            | {"current-snapshot-id": 1}
        )
        self.assertEqual(self.ids(), [1, 2])

    def test_a_commit_during_a_query_is_seen_by_no_process(self) -> None:
        table = self.table()
        rows = [{"id": n} for n in range(4000)]
        table.commit([f for n in range(8) for f in table.data(rows[n::8])], per_manifest=1)
        self.attach(table.folder)
        table.commit([table.equality_deletes(rows)])
        newer = table.folder / "metadata/v2.metadata.json"
        (table.folder / "metadata").chmod(0o777)
        # The function runs after the scans have begun, and before workers start.
        self.db.run(
            "CREATE FUNCTION publish() RETURNS int LANGUAGE plpgsql PARALLEL RESTRICTED AS $$ "
            f"BEGIN PERFORM lo_export(1234, '{newer}'); RETURN 0; END $$"
        )
        self.db.run("SELECT lo_from_bytea(1234, %s)", newer.read_bytes())
        self.db.set(JOINS | PARALLEL | {"parallel_leader_participation": "off"})
        sql = "SELECT publish(), (SELECT count(*) FROM t a JOIN t b USING (id))"
        for shared_hash in ("on", "off"):
            newer.unlink()
            self.db.set({"enable_parallel_hash": shared_hash})
            self.assertTrue(any(n.get("Workers Planned") for n in self.db.nodes(sql, "COSTS")))
            self.assertEqual(self.db.rows(sql), [(0, 4000)])
            self.assertEqual(self.ids(), [])


class Refusals(IcebergTest):
    def test_what_is_unsupported_is_named(self) -> None:
        for number, (change, words) in enumerate(
            [
                ({"file_format": "ORC"}, "ORC files are not supported"),
                ({"file_format": "AVRO"}, "AVRO files are not supported"),
                ({"file_path": "s3://bucket/x.parquet"}, 'remote URL "s3://bucket/x.parquet"'),
                ({"key_metadata": b"key"}, "encrypted files"),
                ({"content": 3}, "file content 3"),
            ]
        ):
            table = self.filled_table(str(number))
            (file,) = table.data([{"id": 3}])
            file.fields |= change
            table.commit([file])
            self.assert_refused("0A000", words)
        table = self.filled_table("codec", codec="bzip2")
        self.assert_refused("0A000", 'Avro codec "bzip2"')
        table = self.filled_table()
        table.commit([table.write(pa.table({"id": [3]}))])
        self.assert_refused("0A000", "no field ids")
        table.evolve([column(1, "id", "variant"), table.columns[1]])
        table.save()
        self.assert_refused("0A000", 'type "variant"')
        table.save({"format-version": 4})
        self.assert_refused("0A000", "format version 4")

    def test_paths_stay_in_the_folder(self) -> None:
        table = self.filled_table()
        outside = self.root / "t-outside/secret.parquet"
        outside.parent.mkdir()
        pq.write_table(table.arrow([{"id": 7}]), outside)
        (table.folder / "file-link").symlink_to(outside)
        (table.folder / "folder-link").symlink_to("../t-outside")
        (table.folder / "inner-link").symlink_to(table.folder / "data")

        def point_at(path: str) -> None:
            (file,) = table.data([{"id": 7}])
            file.fields["file_path"] = path
            table.manifests.clear()
            table.commit([file])

        for path in [
            str(outside),
            f"file://{outside}",
            "../t-outside/secret.parquet",
            f"{table.location}/data/../../t-outside/secret.parquet",
            f"{table.location}/file-link",
            f"{table.location}/folder-link/secret.parquet",
        ]:
            point_at(path)
            self.assert_refused("42501", "leads outside the table's folder")
            self.db.run("ALTER FOREIGN TABLE t OPTIONS (allow_outside_paths 'true')")
            self.assertEqual(self.ids(), [7])
            self.db.run("ALTER FOREIGN TABLE t OPTIONS (DROP allow_outside_paths)")
        point_at(f"{outside}.missing")
        self.assert_refused("42501", "leads outside the table's folder")
        for path in ("inner-link/1.parquet", "metadata/../data/1.parquet"):
            point_at(f"{table.location}/{path}")
            self.assertEqual(self.ids(), [1, 2])
        table.snapshots[-1]["manifest-list"] = str(outside)
        table.save()
        self.assert_refused("42501", "leads outside the table's folder")

    def test_damaged_files_give_errors_and_never_fewer_rows(self) -> None:
        table = self.table(codec="snappy", version=3)
        files = [file for n in range(60) for file in table.data([{"id": n}, {"id": -1}])]
        deletes = [table.deletion_vector(files[0], [1]), table.position_deletes([(files[1], [1])])]
        table.commit(files + deletes)
        table.commit([table.equality_deletes([{"id": 5}])])
        self.attach(table.folder)
        expected = self.ids()
        names = ["metadata/v2.metadata.json", "metadata/snap-2.avro", "data/61.puffin"]
        names += ["data/62.parquet", "data/65.parquet", "metadata/manifest-63.avro"]
        generator = random.Random(1)
        for path in (table.folder / name for name in names):
            whole = path.read_bytes()
            cuts = [0, 30, *(generator.randrange(40) for _ in range(3))]
            if path.suffix == ".avro":
                cuts += [len(whole) - 1, whole.rindex(writer.SYNC, 0, len(whole) - 1) + 16]
            if path.name == "snap-2.avro":
                table.snapshots[-1]["summary"] = {"total-data-files": "60", "total-records": "120"}
                table.save().rename(table.folder / names[0])
            for cut in cuts:
                path.write_bytes(whole[: min(cut, 20) if path.suffix == ".puffin" else cut])
                self.assert_refused("22", path.name)
            path.unlink()
            if path.suffix != ".json":
                self.assert_refused("58P01", path.name)
            path.write_bytes(whole)
            self.assertEqual(self.ids(), expected)
