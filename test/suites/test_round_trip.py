"""Random files from pyarrow and DuckDB answer as a heap table with the same rows does.

SEED is the first seed, and FILES_TO_TRY how many there are.
"""

from __future__ import annotations

import os
from collections import Counter
from random import Random

from harness import PARALLEL, SERIAL, ClusterTest
from random_tables import ID_KIND, Column, random_columns, write_with_duckdb, write_with_pyarrow

FIRST_SEED = int(os.environ.get("SEED", "1"))
FILES_TO_TRY = int(os.environ.get("FILES_TO_TRY", "24"))
QUERIES_PER_FILE = 24

# Types that a column may be declared as, or compared with, besides its own.
RELATIVES = {
    "smallint": ["bigint", "numeric", "numeric(9,2)", "real", "text"],
    "integer": ["bigint", "numeric(20,1)", "double precision"],
    "bigint": ["numeric", "double precision"],
    "numeric(9,3)": ["numeric(12,5)", "numeric(9,1)", "integer", "numeric"],
    "numeric(12,2)": ["numeric(30,12)", "bigint"],
    "numeric(9,0)": ["integer", "numeric(10,1)"],
    "numeric(18,0)": ["bigint"],
    "real": ["double precision"],
    "double precision": ["real"],
    "text": ["varchar", 'text COLLATE "C"', "char(100)"],
    "date": ["timestamp"],
    "timestamp": ["date", "timestamptz", "timestamp(2)"],
    "timestamptz": ["timestamp", "date"],
}


def literal(random: Random, column: Column, sql_type: str) -> str:
    value = random.choice([*random.sample(column.values, min(len(column.values), 9)), None])
    if random.random() < 0.2:
        value = column.kind.draw(random)
    if value is None:
        return f"NULL::{sql_type}"
    quoted = column.kind.text(value).replace("'", "''")
    return f"('{quoted}'::{column.kind.sql}::{sql_type})"


class Queries:
    """Makes queries in which {} stands for the table."""

    def __init__(self, random: Random, columns: list[Column], types: dict[str, str]) -> None:
        self.random = random
        self.flat = [column for column in columns if column.kind.is_flat]
        self.types = types

    def value(self, column: Column) -> str:
        return literal(self.random, column, self.types[column.name])

    def comparison(self) -> str:
        column = self.random.choice(self.flat)
        name, value = column.name, self.value(column)
        values = ", ".join(self.value(column) for _ in range(self.random.randint(2, 6)))
        operator = self.random.choice(["=", "=", "<>", "<", "<=", ">", ">="])
        forms = [
            f"{name} {operator} {value}",
            f"{value} {operator} {name}",
            f"{name} {operator} (SELECT {value})",
            f"{name} BETWEEN {value} AND {self.value(column)}",
            f"{name} {self.random.choice(['', '', 'NOT'])} IN ({values})",
            f"{name} IS {self.random.choice(['', 'NOT'])} NULL",
            f"coalesce({name}, {self.value(column)}) {operator} {value}",
        ]
        if self.types[name] == column.kind.sql:
            for relative in RELATIVES.get(column.kind.sql, []):
                if relative != "text" or column.kind.sql == "text":
                    forms.append(f"{name} {operator} {literal(self.random, column, relative)}")
        if column.kind.sql == "text":
            ending = self.random.choice(["%", "%", "_%", "%1", "%1%1", "%%", r"\%%", ""])
            forms.append(f"{name} LIKE left({value}, 2) || '{ending}'")
            forms.append(f"{name} LIKE '%' || right({value}, 2) || '{ending}'")
        if self.types[name] == "boolean":
            forms += [name, f"NOT {name}", f"{name} IS NOT TRUE", f"{name} IS FALSE"]
        return self.random.choice(forms)

    def condition(self, depth: int = 2) -> str:
        if depth == 0 or self.random.random() < 0.55:
            return self.comparison()
        joiner = self.random.choice([" AND ", " OR "])
        negation = self.random.choice(["", "", "", "NOT "])
        return f"{negation}({joiner.join(self.condition(depth - 1) for _ in range(2))})"

    def join(self) -> str:
        keys = ", ".join(c.name for c in self.random.sample(self.flat, self.random.randint(1, 2)))
        first = self.random.randrange(40)
        return (
            f"JOIN (SELECT DISTINCT {keys} FROM heap WHERE id % 97 = {first}"
            f" ORDER BY {keys} LIMIT {self.random.randint(1, 30)}) k USING ({keys})"
        )

    def query(self) -> str:
        digest = "SELECT count(*), sum(hashtext(t::text)) FROM {} t"
        key = self.random.choice(self.flat).name
        order = self.random.choice(["", "DESC", "NULLS FIRST"])
        return self.random.choice(
            [
                f"{digest} WHERE {self.condition()}",
                f"{digest} WHERE {self.condition()}",
                f"SELECT count(*), sum(id) FROM {{}} WHERE {self.condition()}",
                f"{digest} {self.join()}",
                f"SELECT count(*), sum(id) FROM {{}} {self.join()} WHERE {self.condition(1)}",
                f"SELECT min(id), count({key}) FROM {{}} WHERE {self.condition(1)} GROUP BY {key}",
                f"SELECT id FROM {{}} ORDER BY {key} {order}, id LIMIT 7",
            ]
        )


class RoundTrip(ClusterTest):
    def make_tables(self, random: Random, seed: int) -> Queries:
        by_duckdb = seed % 3 == 0
        rows = random.choice([1, 300, 2500, 5000 if by_duckdb else 1000])
        columns = random_columns(random, rows, by_duckdb)
        numbered = [Column("id", ID_KIND, list(range(rows))), *columns]
        path = self.dir / f"{seed}.parquet"
        (write_with_duckdb if by_duckdb else write_with_pyarrow)(random, numbered, path)

        self.db.run("DROP TABLE IF EXISTS heap; DROP FOREIGN TABLE IF EXISTS file")
        self.db.run(f"CREATE TABLE heap ({', '.join(f'{c.name} {c.kind.sql}' for c in numbered)})")
        with self.db.connection.cursor().copy("COPY heap FROM STDIN") as copy:
            for row in zip(*(column.texts() for column in numbered), strict=True):
                copy.write_row(row)
        self.db.attach("file", path)
        self.assertEqual(self.declarations("file"), self.declarations("heap"))

        types = {column.name: column.kind.sql for column in columns}
        for name, own in types.items():
            if own in RELATIVES and random.random() < 0.3:
                declared = random.choice(RELATIVES[own])
                self.db.run(f"ALTER TABLE heap ALTER {name} TYPE {declared}")
                self.db.run(f"ALTER FOREIGN TABLE file ALTER {name} TYPE {declared}")
                types[name] = declared
        self.db.run("ANALYZE heap, file" if random.random() < 0.3 else "ANALYZE heap")
        return Queries(random, columns, types)

    def declarations(self, table: str) -> object:
        return self.db.rows(
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
            " WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum",
            table,
        )

    def compare(self, query: str, settings: dict[str, int]) -> None:
        with self.db.using(SERIAL | {"sieve.enabled": "off"}):
            expected = Counter(self.db.text_rows(query.replace("{}", "heap")))
        with self.db.using(settings):
            actual = Counter(self.db.text_rows(query.replace("{}", "file")))
        self.assertEqual(actual, expected, query)

    def test_random_files(self) -> None:
        self.db.set({"sieve.force": "on", "enable_nestloop": "off", "enable_mergejoin": "off"})
        for seed in range(FIRST_SEED, FIRST_SEED + FILES_TO_TRY):
            with self.subTest(seed=seed):
                random = Random(seed)
                self.db.set({"TimeZone": random.choice(["UTC", "Europe/Berlin"])})
                queries = self.make_tables(random, seed)
                self.compare("SELECT * FROM {}", SERIAL)
                for number in range(QUERIES_PER_FILE):
                    self.compare(queries.query(), PARALLEL if number % 6 == 0 else SERIAL)
        self.assertGreater(self.db.value("SELECT filters_built FROM sieve.stats()"), 0)
