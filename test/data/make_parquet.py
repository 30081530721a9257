"""Writes the small files under parquet/ that the regression tests read."""

import datetime as dt
import math
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).parent / "parquet"


def write(name: str, columns: dict[str, Any], **options: Any) -> None:
    path = FOLDER / name
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, store_schema=False, compression="zstd", **options)


def write_flat_types() -> None:
    def column(arrow_type: Any, low: Any, high: Any) -> Any:
        return pa.array([low, high, None], arrow_type)

    write(
        "flat.parquet",
        {
            "flag": column(pa.bool_(), False, True),
            "i8": column(pa.int8(), -128, 127),
            "u8": column(pa.uint8(), 0, 255),
            "u16": column(pa.uint16(), 0, 2**16 - 1),
            "i32": column(pa.int32(), -(2**31), 2**31 - 1),
            "u32": column(pa.uint32(), 0, 2**32 - 1),
            "i64": column(pa.int64(), -(2**63), 2**63 - 1),
            "u64": column(pa.uint64(), 0, 2**64 - 1),
            "f16": column(pa.float32(), -(2**-24), 65504).cast(pa.float16()),
            "f32": column(pa.float32(), -0.0, math.inf),
            "f64": column(pa.float64(), 0.1, math.nan),
            "price": column(pa.decimal128(9, 2), Decimal("-0.05"), Decimal("9999999.99")),
            "wide": column(pa.decimal256(50, 7), Decimal("-1e-7"), Decimal("9" * 43)),
            "word": column(pa.string(), "", "größe"),
            "bytes": column(pa.binary(), b"plain", b"\x00\xff"),
            "id": column(pa.uuid(), bytes(16), uuid.UUID(int=2**128 - 2).bytes),
            "doc": column(pa.json_(), '"one"', '{"Two": [2]}'),
            "day": column(pa.date32(), dt.date(1, 1, 1), dt.date(9999, 12, 31)),
            "clock": column(pa.time64("ns"), 999, 86400 * 10**9 - 1),
            "local": column(pa.timestamp("ns"), -1, 1999),
            "utc": column(pa.timestamp("ms", "UTC"), -1, 10**12),
            "nothing": pa.nulls(3),
        },
    )


def write_nested_types() -> None:
    point = pa.struct({"X": pa.float64(), "when": pa.timestamp("us", "UTC"), "raw": pa.binary()})
    write(
        "nested.parquet",
        {
            "ints": pa.array([[1, None], [], None], pa.list_(pa.int32())),
            "grid": pa.array([[[1], [], None], [], None], pa.list_(pa.list_(pa.int8()))),
            "point": pa.array([(0.5, 0, b"\x01"), (math.nan, None, None), None], point),
            "tags": pa.array([[(1, "a"), (2, None)], [], None], pa.map_(pa.int32(), pa.string())),
            "by_list": pa.array(
                [[([1, 2], True)], [], None], pa.map_(pa.list_(pa.int32()), pa.bool_())
            ),
        },
    )


def write_with_duckdb() -> None:
    duckdb.execute(
        f"""COPY (FROM (VALUES
            ('-infinity'::DATE, '-infinity'::TIMESTAMP, INTERVAL '1 month 2 days 3 seconds'),
            ('2024-02-29', '2024-02-29 12:00', NULL),
            ('infinity', 'infinity', INTERVAL '0 days')) t(day, moment, span))
        TO '{FOLDER / "infinite.parquet"}'"""
    )


def write_oddities() -> None:
    names = ["Mixed Case", 'quo"te', "ID", "id", "xmin", "long" * 16 + "1", "long" * 16 + "2"]
    write("names.parquet", {name: [number] for number, name in enumerate(names)})
    write("bad_text.parquet", {"word": pa.array([b"fine", b"\xff\xfe"]).view(pa.string())})


def write_events() -> None:
    """Ten row groups of 200 rows, with a column for each level of skipping."""
    rows = range(2000)
    write(
        "events.parquet",
        {
            "id": pa.array(rows, pa.int32()),
            "day": [dt.date(2024, 1, 1) + dt.timedelta(i // 20) for i in rows],
            "moment": pa.array([1711843200 * 10**9 + i * 9_000_000_001 for i in rows]).cast(
                pa.timestamp("ns")
            ),
            "name": [f"{'aBcDeFgHiJ'[i // 200]}{i % 7}" for i in rows],
            "kind": [i % 5 * 10 + i // 200 for i in rows],
            "code": [f"{i % 200:03}-{i // 200}" for i in rows],
            "amount": pa.array([Decimal(i) / 4 for i in rows], pa.decimal128(9, 2)),
            "score": [math.nan if i == 300 else -0.0 if i == 500 else i + 1.0 for i in rows],
            "late": [None if i < 1800 else i % 2 == 0 for i in rows],
        },
        row_group_size=200,
        max_rows_per_page=50,
        write_page_index=True,
        use_dictionary=["day", "name", "kind"],
        bloom_filter_options={"code": {"ndv": 200, "fpp": 0.001}},
    )


def write_directories() -> None:
    write("lake/Plain Orders.parquet", {"id": [1, 2]})
    small = {"id": pa.array([1], pa.int16()), "price": pa.array([Decimal("1.5")]), "note": [None]}
    write("lake/drift/year=2023/part.parquet", small)
    large = {"Price": pa.array([Decimal("100.25")]), "ID": [2**40], "note": [7], "tags": [["new"]]}
    write("lake/drift/year=2024/part.parquet", large)
    (FOLDER / "lake/notes").mkdir(exist_ok=True)
    (FOLDER / "lake/notes/read_me.txt").write_text("Not a table.\n")
    write("conflict/a.parquet", {"id": [1]})
    write("conflict/b.parquet", {"id": ["two"]})


if __name__ == "__main__":
    write_flat_types()
    write_nested_types()
    write_with_duckdb()
    write_oddities()
    write_events()
    write_directories()
