"""One fact table stored four ways, and queries over it with stock PostgreSQL's answers."""

from pathlib import Path

from harness import Session, require

pa = require("pyarrow")
pq = require("pyarrow.parquet")
iceberg = require("iceberg_writer")

SOURCES = ["heap_facts", "file_facts", "hive_facts", "iceberg_facts"]
PARAMETERS = 5
PARTS = 6

QUERIES = [
    """SELECT d.name, count(*), sum(f.amount) FROM {facts} f JOIN dim d ON d.key = f.key
       WHERE d.class = {n} GROUP BY 1""",
    """SELECT f.id, f.code, f.amount FROM {facts} f JOIN dim d ON d.code = f.code
       WHERE d.class = {n} AND f.amount < 90""",
    """SELECT p.label, max(f.code), sum(f.amount)
       FROM {facts} f JOIN dim d ON d.key = f.key JOIN parts p ON p.part = f.part
       WHERE d.class < 9 AND p.label = 'part-{n}' GROUP BY 1""",
    """SELECT d.key FROM dim d WHERE d.class = {n}
       AND EXISTS (SELECT FROM {facts} f WHERE f.key = d.key AND f.amount > 900)""",
    """SELECT count(*), sum(g.amount) FROM {facts} f JOIN {facts} g USING (id, part)
       WHERE f.amount < 2{n}""",
    """SELECT f.id, f.amount FROM {facts} f WHERE f.key % 5 = {n}
       ORDER BY f.amount DESC, f.id LIMIT 7""",
    """SELECT count(*) FROM (
         SELECT FROM {facts} f JOIN dim d ON d.key = f.key WHERE d.class = {n} LIMIT 5) AS few""",
    """SELECT p.part, (SELECT sum(f.amount) FROM {facts} f JOIN dim d ON d.key = f.key
                       WHERE d.class = p.part + {n}) FROM parts p WHERE p.part < 2""",
    """SELECT count(*) FROM {facts} f
       WHERE sieve.might_contain((SELECT sieve.filter_agg(key) FROM dim WHERE class = {n}), f.key)
       AND f.key IN (SELECT key FROM dim WHERE class = {n})""",
    """SELECT f.id, lag(f.code) OVER w, sum(f.amount) OVER (w ROWS 2 PRECEDING),
              count(*) OVER (PARTITION BY f.part ORDER BY f.id RANGE 1{n} PRECEDING)
       FROM {facts} f WINDOW w AS (PARTITION BY f.key ORDER BY f.code, f.id)""",
    """SELECT DISTINCT ON (f.code) f.code, f.id FROM {facts} f WHERE f.amount > {n}
       ORDER BY f.code, f.amount, f.id""",
    """WITH t AS MATERIALIZED (SELECT f.id, f.code, f.amount FROM {facts} f WHERE f.amount > {n})
       SELECT a.code, b.amount FROM t a JOIN t b ON b.id = a.amount""",
    """SELECT p.label, count(*) FROM parts p
       JOIN {facts} f ON f.amount BETWEEN p.part AND p.part + 9{n} GROUP BY 1""",
]


def digest(query: str) -> str:
    """A query for one value that stands for all the rows of another."""
    return f"SELECT md5(string_agg(q::text, ',' ORDER BY q::text)) FROM ({query}) AS q"


def write_files(session: Session, folder: Path) -> None:
    cursor = session.run("SELECT * FROM heap_facts ORDER BY id")
    names = [column.name for column in cursor.description]
    rows = [dict(zip(names, row, strict=True)) for row in cursor]
    facts = pa.Table.from_pylist(rows)
    group_size = len(rows) // 12
    pq.write_table(
        facts,
        folder / "file_facts",
        row_group_size=group_size,
        use_dictionary=["code", "part"],
        write_page_index=True,
    )
    pq.write_to_dataset(
        facts, folder / "hive_facts", ["part"], compression="zstd", row_group_size=group_size
    )

    columns = [
        iceberg.column(number, name, "string" if name == "code" else "long")
        for number, name in enumerate(names, 1)
    ]
    table = iceberg.Table(folder / "iceberg_facts", columns)
    table.partition_by((names.index("part") + 1, "identity"))
    table.commit(table.data([rows[0] | {"id": -1}, *rows], metrics=True), per_manifest=2)
    table.commit([table.equality_deletes([{"id": -1}])])
    table.save()


def create_tables(session: Session, folder: Path, rows: int) -> None:
    session.run(f"""
        CREATE TABLE dim AS
        SELECT i::bigint AS key, 'code-' || i AS code, 'name-' || i % 7 AS name, i % 40 AS class,
               0 AS version
        FROM generate_series(0, 3999) AS i;
        CREATE TABLE parts AS
        SELECT i::bigint AS part, 'part-' || i AS label FROM generate_series(0, {PARTS - 1}) AS i;
        CREATE TABLE heap_facts AS
        SELECT i::bigint AS id, nullif(abs(hashint4(i)::bigint) % 4000, 17) AS key,
               'code-' || i * 31 % 4000 AS code, abs(hashint4(-i)::bigint) % 1000 AS amount,
               (i * {PARTS} / {rows})::bigint AS part
        FROM generate_series(0, {rows - 1}) AS i;
        CREATE INDEX ON heap_facts USING brin (id)""")
    write_files(session, folder)
    for source in SOURCES[1:]:
        session.attach(source, folder / source)
    session.run("ANALYZE dim, parts, heap_facts, file_facts")


def create_checks(session: Session) -> None:
    """Leaves each query and its answer in the table `checks`."""
    session.run("CREATE TABLE checks (number serial PRIMARY KEY, query text, answer text)")
    with session.using({"sieve.enabled": "off"}):
        for n in range(PARAMETERS):
            for query in QUERIES:
                answer = session.value(digest(query.format(facts="heap_facts", n=n)))
                assert answer is not None, query
                for source in SOURCES:
                    session.run(
                        "INSERT INTO checks VALUES (DEFAULT, %s, %s)",
                        digest(query.format(facts=source, n=n)),
                        answer,
                    )


def server_troubles(log: str) -> list[str]:
    """Lines of a server's log that no test may cause."""
    signs = ("terminated by signal", "PANIC", " leak", "still referenced", "TRAP:", "Sanitizer")
    return [line for line in log.splitlines() if any(sign in line for sign in signs)]
