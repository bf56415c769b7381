-- Row security by store, for any login but the owner: a session sees the store that app.current_store_id names.
ALTER TABLE customers ENABLE ROW LEVEL SECURITY;
ALTER TABLE products ENABLE ROW LEVEL SECURITY;
ALTER TABLE sales_transactions ENABLE ROW LEVEL SECURITY;
ALTER TABLE sales_transaction_items ENABLE ROW LEVEL SECURITY;

CREATE POLICY by_store ON customers USING (store_id = current_setting('app.current_store_id', true));
CREATE POLICY by_store ON products USING (store_id = current_setting('app.current_store_id', true));
CREATE POLICY by_store ON sales_transactions USING (store_id = current_setting('app.current_store_id', true));
CREATE POLICY by_store ON sales_transaction_items USING (
    EXISTS (SELECT FROM sales_transactions t WHERE t.transaction_id = sales_transaction_items.transaction_id)
);

-- Each of these is left out where the login may not do it, or the server lacks it.
DO $$ BEGIN
    IF to_regrole('retail_reader') IS NULL THEN CREATE ROLE retail_reader NOLOGIN; END IF;
    GRANT USAGE ON SCHEMA retail TO retail_reader;
    GRANT SELECT ON ALL TABLES IN SCHEMA retail TO retail_reader;
    GRANT retail_reader TO CURRENT_USER;
EXCEPTION WHEN insufficient_privilege THEN NULL;
END $$;

DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector') THEN
        CREATE EXTENSION IF NOT EXISTS vector SCHEMA public;
    END IF;
EXCEPTION WHEN insufficient_privilege THEN NULL;
END $$;
