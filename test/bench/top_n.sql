-- ORDER BY ... LIMIT: the nth best value so far is a filter on the rest of the scan.

-- name: top_revenue
SELECT order_id, line, revenue, note FROM sales ORDER BY revenue DESC, order_id, line LIMIT 10;

-- name: top_earliest
SELECT order_id, line, sold_on, revenue FROM sales ORDER BY sold_on, order_id, line LIMIT 100;

-- name: top_latest
SELECT order_id, line, sold_on, revenue FROM sales ORDER BY sold_on DESC, order_id, line LIMIT 100;

-- name: top_joined
SELECT s.order_id, s.line, s.revenue, u.name
FROM sales s JOIN supplier u USING (supplier_id)
WHERE u.region = 'Asia' ORDER BY s.revenue DESC, s.order_id, s.line LIMIT 10;
