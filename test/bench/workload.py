"""The retail workload: its queries, its Parquet files, and databases that hold it.

Database scaleN has the dimensions in schema public and again, with primary keys, in keyed.
The facts are heap tables in schema heap, and foreign tables in the schemas that attach() makes.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet

from harness import Session
from measure import Bench, Engine

HERE = Path(__file__).parent
FACTS = ["sales", "orders", "returns"]
DIMENSIONS = ["calendar", "country", "city", "customer", "supplier", "product", "coupon"]


def queries(bench: Bench, file: str = "queries.sql") -> dict[str, str]:
    """The queries of a file that --queries selects, by name."""
    found = re.findall(r"^-- name: (\w+)\n(.*?);", (HERE / file).read_text(), re.M | re.S)
    return {name: sql for name, sql in found if re.search(bench.options.queries, name)}


def files(bench: Bench, scale: int) -> Path:
    """A folder with each table as DuckDB writes it by default."""
    folder = bench.data / f"scale{scale}"
    if not folder.exists():
        print(f"generating scale {scale}")
        partial = fresh_folder(folder.with_suffix(".partial"))
        with duckdb.connect(config={"temp_directory": str(partial / "spill")}) as duck:
            duck.execute(f"SET VARIABLE scale = {scale}")
            duck.execute((HERE / "generate.sql").read_text())
            for table in FACTS + DIMENSIONS:
                duck.execute(f"COPY {table} TO '{partial / table}.parquet'")
        partial.rename(folder)
    return folder


def pyarrow_files(bench: Bench, scale: int) -> Path:
    """The same tables as pyarrow writes them with zstd and a page index."""
    folder = bench.data / f"scale{scale}-pyarrow"
    if not folder.exists():
        print(f"rewriting scale {scale} with pyarrow")
        partial = fresh_folder(folder.with_suffix(".partial"))
        for path in files(bench, scale).glob("*.parquet"):
            source = pyarrow.parquet.ParquetFile(path)
            with pyarrow.parquet.ParquetWriter(
                partial / path.name, source.schema_arrow, compression="zstd", write_page_index=True
            ) as writer:
                for batch in source.iter_batches(batch_size=1 << 20):
                    writer.write_batch(batch)
        partial.rename(folder)
    return folder


def fresh_folder(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path


def duckdb_connection() -> Any:
    connection = duckdb.connect(config={"threads": 2})
    connection.execute("SET parquet_metadata_cache = true")
    return connection


def duckdb_engine(folder: Path) -> Engine:
    duck = duckdb_connection()
    for path in folder.glob("*.parquet"):
        duck.execute(f"CREATE VIEW {path.stem} AS FROM '{path}'")
    return lambda sql: list(duck.execute(sql).fetchall())


def exists(session: Session, table: str) -> bool:
    return session.value("SELECT to_regclass(%s)", table) is not None


def load_table(session: Session, path: Path, table: str) -> None:
    """Loads through CSV, so that the oracle's rows owe nothing to pg_sieve's reader."""
    csv = path.with_suffix(f".{session.pid}.csv")
    columns = duckdb.sql(f"DESCRIBE FROM '{path}'").fetchall()
    definition = ", ".join(f"{c[0]} {c[1].replace('VARCHAR', 'text')}" for c in columns)
    try:
        duckdb.sql(f"COPY (FROM '{path}') TO '{csv}' (HEADER false)")
        with session.connection.transaction():
            session.run(f"CREATE TABLE {table} ({definition})")
            session.run(f"COPY {table} FROM %s (FORMAT csv, FREEZE)", str(csv))
            if table.startswith("keyed."):
                session.run(f"ALTER TABLE {table} ADD PRIMARY KEY ({columns[0][0]})")
            session.run(f"ANALYZE {table}")
    finally:
        csv.unlink(missing_ok=True)


def database(bench: Bench, scale: int, heap: bool = False) -> Session:
    """Loads what is missing, the facts only if `heap`, and creates the extension afresh."""
    with bench.cluster.connect() as session:
        if not session.rows("SELECT FROM pg_database WHERE datname = %s", f"scale{scale}"):
            session.run(f"CREATE DATABASE scale{scale}")
    session = bench.cluster.connect(f"scale{scale}")
    schemas = {"public": DIMENSIONS, "keyed": DIMENSIONS, "heap": FACTS if heap else []}
    for schema, tables in schemas.items():
        session.run(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        for table in tables:
            if not exists(session, f"{schema}.{table}"):
                load_table(session, files(bench, scale) / f"{table}.parquet", f"{schema}.{table}")
    session.run("DROP EXTENSION IF EXISTS pg_sieve CASCADE; CREATE EXTENSION pg_sieve")
    return session


def attach(session: Session, folder: Path, schema: str, analyze: bool = True) -> None:
    session.run(f"CREATE SCHEMA IF NOT EXISTS {schema}")
    with session.using({"search_path": schema}):
        for table in FACTS:
            session.attach(table, folder / f"{table}.parquet")
            if analyze:
                session.run(f"ANALYZE {table}")


def session_on(
    bench: Bench, scale: int, schemas: str, settings: dict[str, Any] | None = None
) -> Session:
    """A session that finds the facts in `schemas`."""
    session = bench.cluster.connect(f"scale{scale}")
    dimensions = "keyed" if bench.options.keys else "public"
    session.set({"search_path": f"{schemas}, {dimensions}"} | (settings or {}))
    return session
