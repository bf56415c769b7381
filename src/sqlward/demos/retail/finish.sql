CREATE INDEX customers_by_store ON customers (store_id);
CREATE INDEX sales_by_store_and_date ON sales_transactions (store_id, transaction_date);
CREATE INDEX sales_by_customer ON sales_transactions (customer_id);
CREATE INDEX items_by_transaction ON sales_transaction_items (transaction_id);
CREATE INDEX items_by_product ON sales_transaction_items (product_id);

-- Sales less returns. An exchange moves no money.
UPDATE customers SET total_lifetime_value = (
    SELECT round(coalesce(sum(CASE transaction_type WHEN 'sale' THEN total_amount WHEN 'return' THEN -total_amount END), 0), 2)
    FROM sales_transactions
    WHERE sales_transactions.customer_id = customers.customer_id
);
