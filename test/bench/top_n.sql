-- ORDER BY ... LIMIT, where the nth value so far is a runtime filter. Ties are broken by a key.

-- name: top_revenue
SELECT s.order_id, s.line, s.revenue, s.note
FROM sales s ORDER BY s.revenue DESC, s.order_id, s.line LIMIT 10;

-- name: top_earliest
SELECT s.order_id, s.line, s.sold_on, u.name
FROM sales s JOIN supplier u USING (supplier_id)
WHERE u.region = 'Asia' ORDER BY s.sold_on, s.order_id, s.line LIMIT 100;

-- name: top_latest
SELECT s.order_id, s.line, s.sold_on, s.revenue
FROM sales s WHERE s.quantity > 40 ORDER BY s.order_id DESC, s.line LIMIT 100;
