"""Writes sales.parquet beside this script. Its columns repeat, so that it stays small."""

from pathlib import Path

import duckdb

duckdb.sql(f"""
    COPY (
        SELECT DATE '2022-01-01' + (i * 1096 // 3000000)::INTEGER AS sold_on,
               (i * 7919 % 2000 + 1)::INTEGER AS product_id,
               (i * 31 % 7 + 1)::INTEGER AS quantity,
               ((i * 613 % 900 + 100) * 0.01)::DECIMAL(12, 2) AS revenue
        FROM range(3000000) t(i)
    ) TO '{Path(__file__).with_name("sales.parquet")}' (COMPRESSION zstd)""")
