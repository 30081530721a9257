-- The heap tables that sales.parquet joins to.
CREATE TABLE product AS
SELECT i AS product_id, 'brand-' || i % 100 AS brand, 'category-' || i % 25 AS category
FROM generate_series(1, 2000) AS i;

CREATE TABLE calendar AS
SELECT day::date, extract(year FROM day)::int AS year, extract(month FROM day)::int AS month
FROM generate_series(timestamp '2022-01-01', '2024-12-31', '1 day') AS day;

ANALYZE product, calendar;
