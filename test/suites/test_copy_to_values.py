"""What COPY TO writes, as pyarrow, DuckDB, Polars and pg_sieve read it. SEED varies it."""

import json
import math
import os
import random
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

from harness import THOROUGH, ClusterTest, require

pa, pq, duckdb, polars = map(require, ["pyarrow", "pyarrow.parquet", "duckdb", "polars"])

SEED = int(os.environ.get("SEED", "1"))
CODECS = {"zstd": "ZSTD", "snappy": "SNAPPY", "gzip": "GZIP", "lz4": "LZ4", "none": "UNCOMPRESSED"}

TYPES = """
    CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad');
    CREATE DOMAIN price AS numeric(7,2);
    CREATE DOMAIN ints AS integer[];
    CREATE TYPE pair AS (n integer, gone date, words text[]);
    ALTER TYPE pair DROP ATTRIBUTE gone;
    CREATE TYPE nest AS (one pair, many pair[], cost price);
    CREATE FUNCTION a_pair(k bigint) RETURNS pair RETURN CASE WHEN k % 7 <> 0 THEN
        (nullif(k % 5, 0), (array['a', NULL, k::text])[1:nullif(abs(k % 6), 5)])::pair END"""

# A type, its values as made from any bigint k, and what pyarrow calls it.
NATURAL = [
    ("boolean", "k > 0", "bool"),
    ("smallint", "k >> 48", "int16"),
    ("integer", "k >> 32", "int32"),
    ("bigint", "k", "int64"),
    ("oid", "k & 4294967295", "int64"),
    ("real", "(k >> 44) / 8.0", "float"),
    ("float8", "coalesce(('{0,-0,inf,-inf}'::float8[])[k % 40], k / 7e9::float8)", "double"),
    ("float8", "CASE WHEN k % 50 = 0 THEN 'NaN' ELSE k::float8 END", "double"),
    ("numeric(9,2)", "k % 1000000000 * 0.01", "decimal128(9, 2)"),
    ("numeric(18,0)", "k % 1000000000000000000", "decimal128(18, 0)"),
    ("numeric(38,10)", "k * 1e-10 * abs(k)", "decimal128(38, 10)"),
    ("numeric(3,-2)", "k % 1000 * 100", "decimal128(5, 0)"),
    ("numeric(2,5)", "k % 100 * 1e-5", "decimal128(5, 5)"),
    ("price", "k % 10000000 * 0.01", "decimal128(7, 2)"),
    ("date", "date '2000-01-01' + (k % 700000)::int", "date32[day]"),
    ("time", "time '00:00' + k % 86400000000 * interval '1 us'", "time64[us]"),
    ("timestamp", "timestamp '2000-01-01' + (k >> 12) * interval '1 us'", "timestamp[us]"),
    ("timestamptz", "to_timestamp(0) + (k >> 12) * interval '1 us'", "timestamp[us, tz=UTC]"),
    ("uuid", "md5(k::text)", "extension<arrow.uuid>"),
    ("bytea", "decode(repeat('ff', abs(k % 70)::int) || left(md5(k::text), 2), 'hex')", "binary"),
    ("text", "left(md5(k::text), abs(k % 12)::int)", "string"),
    ("text", "repeat(chr(('{127,191,55295,1114111}'::int[])[1 + (k & 3)]), 70) || k", "string"),
    ("text", "repeat(k::text, CASE WHEN k % 999 = 0 THEN 9000 ELSE 1 END)", "string"),
    ("varchar(9)", "'é' || k", "string"),
    ("char(6)", "k % 1000", "string"),
    ("json", "json_build_object('b', k, 'a', 'é')", "extension<arrow.json>"),
    ("jsonb", "jsonb_build_array(k, NULL)", "extension<arrow.json>"),
    ("integer[]", "(array[k >> 40, NULL, 1])[1:k & 3]", "list<element: int32>"),
    ("text[]", "(array[NULL, '', k::text])[1:k & 3]", "list<element: string>"),
    ("numeric(20,1)[]", "array[k, 0.5]", "list<element: decimal128(20, 1)>"),
]
NESTED = [
    ("ints[]", "array[array[k >> 40]::ints, NULL, '{}'::ints]"),
    ("pair", "a_pair(k)"),
    ("nest", "(a_pair(k), (array[a_pair(k / 3), a_pair(k / 9)])[1:k & 3], k % 1000)"),
]
AS_TEXT = [
    ("numeric", "CASE WHEN k % 9 = 0 THEN 'NaN' ELSE round(k / 7.0, abs(k % 30)::int) END"),
    ("numeric(50,5)", "k * 1e20"),
    ("interval", "make_interval(months => (k % 30)::int, secs => k % 1000000007 / 1e6)"),
    ("mood", "(enum_range(NULL::mood))[1 + abs(k % 3)]"),
    ("daterange", "daterange(date '2000-01-01' + (k % 999)::int, NULL)"),
    ("inet", "inet '0.0.0.0' + (k & 4294967295)"),
    ("timetz", "timetz '00:00+03' + k % 86400 * interval '1 s'"),
    ("point", "point(k / 7e9::float8, 0.1)"),
    ("bit(7)", "k"),
    ("money", "k % 100000"),
    ("name", "k"),
    ("int2vector", "(k >> 50 || ' 2')"),
]
COLUMNS = {f"c{i}": column for i, column in enumerate([*NATURAL, *NESTED, *AS_TEXT])}
JSON_COLUMNS = [name for name, column in COLUMNS.items() if column[0].startswith("json")]


def normal(value: Any) -> Any:
    """One form for what the readers give in several, in which NaN is itself and -0 is not 0."""
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else value.hex()
    if isinstance(value, UUID):
        return value.bytes
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC)
    return value


def read_with_all(path: Path) -> dict[str, dict[str, list[Any]]]:
    duck = duckdb.connect(config={"arrow_lossless_conversion": True})
    return {
        "pyarrow": pq.read_table(path, page_checksum_verification=True).to_pydict(),
        "DuckDB": duck.sql(f"FROM '{path}'").to_arrow_table().to_pydict(),
        "Polars": polars.read_parquet(path).to_dict(as_series=False),
    }


class Values(ClusterTest):
    out: Path

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.out = cls.dir / "out.parquet"
        cls.dir.chmod(0o777)
        cls.db.run(TYPES)

    def make_table(self, rng: random.Random, rows: int, names: list[str]) -> None:
        """Each column gets a spread of its own: distinct, few values, long runs or sorted."""
        targets = []
        for name in names:
            kind, value = COLUMNS[name][:2]
            seed = rng.choice(["id", "id % 9", "id % 700", "id / 100", "id / 5000"])
            k = rng.choice([f"hashint8extended({seed}, {rng.randrange(99)})"] * 3 + ["id::bigint"])
            null = rng.choice(["false", "false", "hashint4(id) % 3 = 0", "id % 30000 < 21000"])
            cast = f"SELECT ({value})::{kind} FROM (SELECT {k} AS k) AS s WHERE NOT ({null})"
            targets.append(f"({cast}) AS {name}")
        self.db.run(f"""DROP TABLE IF EXISTS t; DROP FOREIGN TABLE IF EXISTS back;
            CREATE TABLE t AS SELECT id, {", ".join(targets)} FROM generate_series(1, {rows}) id""")

    def expected(self, name: str) -> list[Any]:
        column = COLUMNS[name]
        as_text = column in AS_TEXT or name in JSON_COLUMNS
        if as_text:
            return [row[0] for row in self.db.text_rows(f"SELECT {name} FROM t ORDER BY id")]
        target = f"to_json({name})" if column in NESTED else name
        target = f"{name}::float8" if column[0] == "real" else target
        return [normal(row[0]) for row in self.db.rows(f"SELECT {target} FROM t ORDER BY id")]

    def check_other_readers(self, names: list[str]) -> None:
        readers = read_with_all(self.out)
        for name in names:
            expected = self.expected(name)
            for reader, columns in readers.items():
                values = list(map(normal, columns[name]))
                if COLUMNS[name] in NESTED:
                    values = json.loads(json.dumps(values, default=float))
                elif name in JSON_COLUMNS:
                    values = [v.decode() if isinstance(v, bytes) else v for v in values]
                wrong = [pair for pair in zip(values, expected, strict=True) if pair[0] != pair[1]]
                self.assertEqual(wrong[:1], [], f"{reader}, {COLUMNS[name][0]}, seed {SEED}")

    def check_statistics(self) -> None:
        file = pq.ParquetFile(self.out)
        for number in range(file.num_row_groups):
            group, table = file.metadata.row_group(number), file.read_row_group(number)
            for chunk in map(group.column, range(group.num_columns)):
                self.assertTrue(chunk.has_offset_index)
                if (name := chunk.path_in_schema) not in table.column_names:
                    continue
                values = [v for v in table[name].to_pylist() if v is not None]
                values = [v.bytes if isinstance(v, UUID) else v for v in values]
                stated = chunk.statistics
                self.assertEqual(stated.null_count, table[name].null_count)
                has_nan = any(isinstance(v, float) and math.isnan(v) for v in values)
                if not values or has_nan or name in JSON_COLUMNS:
                    self.assertFalse(stated.has_min_max)
                elif not isinstance(values[0], str | bytes) or max(map(len, values)) <= 16:
                    self.assertEqual((stated.min, stated.max), (min(values), max(values)), name)
                    self.assertTrue(chunk.has_column_index)
                elif stated.has_min_max:
                    self.assertTrue(stated.min <= min(values) <= max(values) <= stated.max, name)

    def check_own_reader(self, rng: random.Random, names: list[str]) -> None:
        """Conditions on values that are there would lose rows to a wrong bound or Bloom filter."""
        flat = [name for name in names if COLUMNS[name] not in NESTED]
        declared = ", ".join(f"{name} {COLUMNS[name][0]}" for name in flat)
        self.db.run(f"""CREATE FOREIGN TABLE back (id integer, {declared})
            SERVER sieve OPTIONS (path '{self.out}')""")
        targets = ", ".join(f"{n}::jsonb" if n in JSON_COLUMNS else n for n in ["id", *flat])
        ours, theirs = (self.db.text_rows(f"SELECT {targets} FROM {t}") for t in ("back", "t"))
        self.assertTrue(ours == theirs, f"seed {SEED}")
        for name in flat:
            if COLUMNS[name] not in NATURAL or name in JSON_COLUMNS:
                continue
            value = f"(SELECT {name} FROM t WHERE id = {rng.randint(1, len(ours))})"
            for operator in ("=", "<=", ">="):
                query = f"SELECT count(*), sum(id) FROM {{}} WHERE {name} {operator} {value}"
                self.assertEqual(*(self.db.rows(query.format(t)) for t in ("back", "t")), query)

    def check_rewriting(self, options: str) -> None:
        """A Parquet table's rows come as vectors, and must make the file that its datums make."""
        files = [self.dir / "vectors.parquet", self.dir / "datums.parquet"]
        self.db.run(f"COPY back TO '{files[0]}' (FORMAT parquet, {options})")
        self.db.run(
            f"COPY (SELECT * FROM back LIMIT 1e9) TO '{files[1]}' (FORMAT parquet, {options})"
        )
        self.assertTrue(files[0].read_bytes() == files[1].read_bytes())

    def trial(self, rng: random.Random, rows: int, names: list[str], codec: str) -> None:
        self.make_table(rng, rows, names)
        plain = [n for n in names if COLUMNS[n] in NATURAL[1:-3] or COLUMNS[n] in AS_TEXT]
        filtered = ",".join(["id", *rng.sample(plain, len(plain) // 2)])
        size = rng.choice([rows, rows // 2 + 1, rows // 3 + 1])
        options = f"compression {codec}, row_group_size {size}, bloom_filter '{filtered}'"
        options += rng.choice(["", "", ", delta_encoding off"])
        copied = self.db.run(f"COPY t TO '{self.out}' (FORMAT parquet, {options})").rowcount
        self.assertEqual(copied, rows)
        metadata = pq.read_metadata(self.out)
        self.assertEqual(metadata.num_row_groups, math.ceil(rows / size))
        self.assertEqual(metadata.row_group(0).column(0).compression, CODECS[codec])
        self.check_other_readers(names)
        self.check_statistics()
        self.check_own_reader(rng, names)
        self.check_rewriting(options)

    def test_all_types_with_each_codec(self) -> None:
        rng = random.Random(SEED)
        for codec, rows in zip(CODECS, rng.sample([1, 9, 100, 600, 1500], 5), strict=True):
            self.trial(rng, rows, list(COLUMNS), codec)

    def test_chunks_of_several_pages(self) -> None:
        rng = random.Random(SEED)
        names = rng.sample(list(COLUMNS), len(COLUMNS))
        for first in range(0, len(names) if THOROUGH else 1, 5):
            self.trial(rng, 65_000, names[first : first + 5], rng.choice(list(CODECS)))

    def test_deltas_of_every_width_that_wrap_around(self) -> None:
        """Each run of 1024 rows takes a bit more, and the second page has only NULLs."""
        self.db.run("""CREATE TABLE walk AS SELECT id, k::bit(32)::int AS narrow, k AS wide,
                left(repeat(md5(id::text), 9), (k & 255)::int) AS word
            FROM generate_series(0, 90000) id, LATERAL (SELECT CASE WHEN id / 20480 <> 1 THEN
                (hashint8extended(id, 0) >> 63 - id / 1024 % 64) # x'8000000080000000'::bigint
            END AS k) s""")
        self.db.run("UPDATE walk SET narrow = id, wide = id WHERE id < 2048")
        query = "SELECT * FROM walk ORDER BY id"
        self.db.run(f"COPY ({query}) TO '{self.out}' (FORMAT parquet, compression none)")
        group = pq.read_metadata(self.out).row_group(0)
        self.assertTrue(all("DELTA" in group.column(i).encodings[-1] for i in range(4)))
        expected = self.db.rows(query)
        for reader, columns in read_with_all(self.out).items():
            self.assertTrue(list(zip(*columns.values(), strict=True)) == expected, reader)
        self.db.attach("walk_back", self.out)
        self.assertTrue(self.db.rows("TABLE walk_back") == expected)

    def test_parquet_types_of_a_file_with_no_rows(self) -> None:
        self.make_table(random.Random(SEED), 0, list(COLUMNS))
        self.db.run(f"COPY t TO '{self.out}' (FORMAT parquet)")
        self.check_other_readers(list(COLUMNS))
        types = [str(field.type) for field in pq.read_schema(self.out)][1:]
        self.assertEqual(types[: len(NATURAL)], [column[2] for column in NATURAL])
        self.assertEqual(types[-len(AS_TEXT) :], ["string"] * len(AS_TEXT))

    def test_infinite_and_distant_times(self) -> None:
        query = """SELECT t::date AS d, t::timestamp FROM
            unnest('{infinity,-infinity,4713-01-01 BC,290000-01-01}'::text[]) t"""
        self.db.run(f"COPY ({query}) TO '{self.out}' (FORMAT parquet)")
        self.db.attach("times", self.out)
        self.assertEqual(self.db.text_rows("TABLE times"), self.db.text_rows(query))
        finite = duckdb.sql(f"SELECT isfinite(d), isfinite(t) FROM '{self.out}'").fetchall()
        self.assertEqual(finite, [(False, False)] * 2 + [(True, True)] * 2)

    def test_misfits_are_named_and_can_go_as_text(self) -> None:
        for value in [
            "'NaN'::numeric(9,2)",
            "'NaN'::numeric(30,2)",
            "'{1,NaN}'::numeric(9,2)[]",
            "'{{1},{2}}'::int[]",
            "'[0:1]={1,2}'::int[]",
            "(1, '{{a},{b}}')::pair",
            "time '24:00'",
            "timestamp '294276-01-01'",
        ]:
            copy = f"""COPY (SELECT 1 AS n, {value} AS "Odd") TO '{self.out}' (FORMAT parquet"""
            error = self.db.error(f"{copy})")
            self.assertEqual(error.sqlstate, "22000", value)
            self.assertIn('column "Odd"', error.message_primary)
            self.db.run(f"{copy}, {error.message_hint.partition('option ')[2].rstrip('.')})")
            written = pq.read_table(self.out)["Odd"].to_pylist()
            self.assertEqual([tuple(written)], self.db.text_rows(f"SELECT {value}"))

    def test_text_does_not_follow_the_session_but_the_query_does(self) -> None:
        self.db.set(
            {"datestyle": "SQL, DMY", "intervalstyle": "iso_8601", "extra_float_digits": -9}
        )
        self.db.run(f"""COPY (SELECT daterange(d, NULL) AS r, d::text, interval '1 day' AS i,
            point(1 / 3.0, 0) AS p FROM unnest('{{2020-01-02,2020-01-02}}'::date[]) d)
            TO '{self.out}' (FORMAT parquet)""")
        row = {"r": "[2020-01-02,)", "d": "02/01/2020", "i": "1 day", "p": f"({1 / 3},0)"}
        self.assertEqual(pq.read_table(self.out).to_pylist(), [row, row])

    def test_other_encodings(self) -> None:
        copy = f"""COPY (SELECT chr(233) AS U&"\\00E9", chr(233)::name AS n)
            TO '{self.out}' (FORMAT parquet)"""
        with self.cluster.new_database("ENCODING LATIN1 LOCALE 'C'") as db:
            db.run(copy)
        self.assertEqual(pq.read_table(self.out).to_pylist(), [{"é": "é", "n": "é"}])
        with self.cluster.new_database("ENCODING SQL_ASCII LOCALE 'C'") as db:
            error = db.error(copy.replace('U&"\\00E9"', "word"))
        self.assertEqual(error.sqlstate, "22021")
        self.assertIn('column "word"', error.context)
