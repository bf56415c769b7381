-- The login that sqlward uses: it can read every table, and nothing more.
\getenv password READER_PASSWORD
CREATE ROLE sqlward LOGIN PASSWORD :'password' CONNECTION LIMIT 20 IN ROLE pg_read_all_data;
