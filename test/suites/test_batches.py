"""Random joins under aggregates: batches must give stock's rows, or stock's error."""

import os
import random
from collections import Counter

from harness import PARALLEL, SERIAL, ClusterTest, psycopg, require

SEED = int(os.environ.get("SEED", "1"))
QUERIES = int(os.environ.get("QUERIES", "150"))

# Floats are multiples of 1/4 and equal numerics have one scale, so the order of rows cannot show.
COLUMNS = """
    CASE WHEN random() > {nulls} THEN (random() * {keys})::int - 5 END AS dense,
    CASE WHEN random() > {nulls} THEN (random() * {keys})::int8 * 7919000000007 END AS sparse,
    CASE WHEN random() > {nulls} THEN (random() * 6)::int2 END AS small,
    CASE WHEN random() > {nulls} THEN repeat('k', (random() * 2)::int)
        || nullif((random() * {keys})::int, 0) END AS word,
    CASE WHEN random() > {nulls} THEN date '1999-12-01' + (random() * {keys})::int END AS day,
    md5((random() * {keys})::int::text)::uuid AS tag,
    CASE WHEN random() > {nulls} THEN (random() * 2e4 - 1e4)::numeric(12, 2) END AS price,
    (random() * 1.8e15 - 9e14)::numeric(18, 3) AS large,
    (random() * 1.8e19 - 9e18)::int8 AS huge,
    CASE WHEN random() > {nulls} THEN (random() * 400)::int / 4.0::float8 + 1 END AS ratio,
    i AS serial
"""
UNUSUAL = """,
    CASE WHEN i % 2500 = 1999 THEN 'NaN' WHEN i % 2900 = 2800 THEN 'Infinity'
         WHEN i > 1100 THEN trim_scale((random() * 50)::numeric(6, 2))
         ELSE (random() * 50)::int END AS loose
"""
DIMENSIONS = {"few": (40, 60), "many": (1500, 300), "none": (0, 1)}
KEYS = ["dense", "sparse", "word", "day", "tag", "serial"]
GROUPS = [
    "{0}.small",
    "{0}.word",
    "{0}.day",
    "{0}.dense",
    "{0}.tag",
    "{0}.price",
    "{0}.ratio",
    "{0}.small + {1}.small",
    "extract(month FROM {0}.day)",
    "left({0}.word, 2)",
    "{0}.dense > 20",
    "{0}.small > 2 AND {1}.dense < 9 OR {1}.price > 0",
    "CASE WHEN {0}.small < 2 THEN 'low' WHEN {1}.dense > 30 THEN {1}.word END",
    "coalesce({0}.word, {1}.word)",
]
NUMBERS = [
    "{0}.small",
    "{0}.dense",
    "{0}.huge",
    "{0}.price",
    "{0}.large",
    "{0}.loose",
    "{0}.ratio",
    "{0}.price * {1}.small",
    "{0}.price * (1 - {1}.price) + 0.001",
    "{0}.large * {1}.price",
    "{0}.dense * {1}.small - {0}.serial",
    "{0}.ratio * {1}.dense + 1000",
    "{0}.loose - {1}.loose",
    "{0}.dense / 3",
    "coalesce({0}.price, {1}.price * 2) + coalesce({0}.small, {1}.dense, 7)",
    "CASE WHEN {0}.small <> 0 AND 60 / {0}.small > {1}.dense THEN {1}.price END",
    "CASE WHEN {0}.small > 3 THEN {1}.price ELSE 0 END",
    "CASE WHEN {0}.word LIKE 'kk%' THEN 1 WHEN {1}.small = 2 THEN {1}.dense END",
    "CASE {0}.small WHEN 0 THEN 0 ELSE {1}.dense / {0}.small END",
]
OVERFLOWS = ["{0}.huge + {1}.huge", "{0}.serial * 1000000", "{0}.small * 6000::int2"]
OTHER_AGGREGATES = [
    "count(*)",
    "count(DISTINCT ({0}.word, {1}.loose, {0}.tag))",
    "count({0}.word)",
    "min({0}.word)",
    "max({0}.day)",
    "bool_or({0}.small = 6)",
    "bit_xor({0}.dense)",
    "var_pop({0}.price)",
    "stddev({0}.dense)",
    "sum({0}.day - timestamp '2000-01-01')",
    "sum({0}.small::float4)",
]
CONDITIONS = [
    "{0}.small < 3",
    "{0}.price > {1}.price",
    "{0}.dense <> {1}.small",
    "{0}.day >= {1}.day",
    "{0}.price <= {1}.dense * 100",
    "({0}.small = 1 OR {1}.word LIKE 'k1%')",
    "({0}.small > 2 AND NOT {1}.price < 0 OR {0}.day IS NULL)",
    "coalesce({0}.small, 0) = 0",
]


def random_from(rng, fact):
    """A FROM clause, conditions for WHERE, and the tables whose columns can be used."""
    text, where, visible = f"{fact} f", [], ["f"]
    for name in "abc"[: rng.randint(0 if fact == "lake" else 1, 3)]:
        table = rng.choices(list(DIMENSIONS), [10, 6, 1])[0]
        other = rng.choice(visible) if rng.random() < 0.3 else "f"
        keys = [rng.choice(KEYS)]
        if rng.random() < 0.25 or (table == "many" and len(visible) > 1):
            keys.append("small")
        on = [f"{other}.{key} = {name}.{key}" for key in keys]
        if rng.random() < 0.15:
            on[0] = f"{other}.dense + 1 = {name}.serial::int8 * 2"
        if rng.random() < 0.4:
            on.append(rng.choice(CONDITIONS).format(name, rng.choice([name, other])))
        kind = rng.choices(["JOIN", "LEFT JOIN", "EXISTS", "NOT EXISTS"], [6, 2, 1, 1])[0]
        if "JOIN" in kind:
            text += f" {kind} {table} {name} ON {' AND '.join(on)}"
            visible.append(name)
        else:
            where.append(f"{kind} (SELECT FROM {table} {name} WHERE {' AND '.join(on)})")
    return text, where, visible


def random_query(rng, fact):
    source, where, visible = random_from(rng, fact)

    def pick(templates):
        return rng.choice(templates).format(rng.choice(visible), rng.choice(visible))

    def aggregate():
        function = rng.choice(["sum", "sum", "avg", "min", "max"])
        argument = pick(OVERFLOWS if rng.random() < 0.02 else NUMBERS)
        if function in ("min", "max") and ("loose -" in argument or "ELSE 0" in argument):
            function = "sum"
        call = pick(OTHER_AGGREGATES) if rng.random() < 0.3 else f"{function}({argument})"
        return call + (f" FILTER (WHERE {pick(CONDITIONS)})" if rng.random() < 0.15 else "")

    if rng.random() < 0.3:
        where.append(pick(CONDITIONS))
    groups = [pick(GROUPS) for _ in range(rng.choice([0, 1, 1, 2, 3]))]
    outputs = groups + [aggregate() for _ in range(rng.randint(0 if groups else 1, 4))]
    query = f"SELECT {', '.join(outputs)} FROM {source}"
    if where:
        query += f" WHERE {' AND '.join(where)}"
    if groups:
        query += f" GROUP BY {', '.join(groups)}"
    return query + (" HAVING count(*) > 1" if rng.random() < 0.1 else "")


def random_settings(rng):
    return {
        **(PARALLEL if rng.random() < 0.2 else SERIAL),
        "enable_hashagg": rng.choice(["on", "on", "off"]),
        "enable_parallel_hash": rng.choice(["on", "on", "off"]),
        "work_mem": rng.choice(["64kB", "256kB", "4MB", "4MB"]),
        "sieve.force": rng.choice(["on", "on", "off"]),
    }


class Batches(ClusterTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.db.run("SELECT setseed(%s)", SEED % 1000 / 1000)
        for table, (rows, keys) in {"fact": (4000, 200), **DIMENSIONS}.items():
            columns = COLUMNS.format(nulls=0.05, keys=keys) + UNUSUAL
            source = f"generate_series(1, {rows}) AS i"
            cls.db.run(f"CREATE TABLE {table} AS SELECT {columns} FROM {source}")
        cls.db.run("ANALYZE")

    def outcome(self, query):
        try:
            return Counter(self.db.text_rows(query))
        except psycopg.errors.DataError as error:
            return error.sqlstate

    def compare(self, fact):
        rng = random.Random(SEED)
        seen = Counter()
        self.db.set({"enable_mergejoin": "off", "enable_nestloop": "off", "jit": "off"})
        for _ in range(QUERIES):
            query, settings = random_query(rng, fact), random_settings(rng)
            with self.db.using(settings):
                with self.db.using({"sieve.enabled": "off"}):
                    expected = self.outcome(query)
                self.assertEqual(self.outcome(query), expected, f"{query} with {settings}")
                if isinstance(expected, str):
                    seen["errors"] += 1
                    continue
                for node in self.db.nodes(query):
                    if "Batch Joins Run" in node:
                        seen["batched"] += 1
                        seen["joins"] += node["Batch Joins Run"]
                        seen["builds"] += node["Batch Builds Run"]
        self.assertGreater(seen["batched"], QUERIES // 3, seen)
        self.assertGreater(seen["builds"], QUERIES // 4, seen)
        self.assertGreater(seen["joins"], seen["builds"], seen)

    def test_heap(self):
        self.compare("fact")

    def test_parquet(self):
        """Small dictionaries overflow, so columns come both as codes and as plain values."""
        pa, parquet = require("pyarrow"), require("pyarrow.parquet")
        cursor = self.db.run("SELECT * FROM fact")
        table = dict(
            zip([c.name for c in cursor.description], zip(*cursor, strict=True), strict=True)
        )
        types = {
            "dense": pa.int32(),
            "tag": pa.uuid(),
            "small": pa.int16(),
            "serial": pa.int32(),
            "price": pa.decimal128(12, 2),
            "large": pa.decimal128(18, 3),
            "loose": pa.decimal128(30, 4),
        }
        table["loose"] = table["price"]
        table["tag"] = [tag.bytes for tag in table["tag"]]
        columns = {name: pa.array(values, types.get(name)) for name, values in table.items()}
        path = self.dir / "fact.parquet"
        parquet.write_table(
            pa.table(columns), path, row_group_size=1500, dictionary_pagesize_limit=2000
        )
        self.db.attach("lake", path)
        self.compare("lake")
