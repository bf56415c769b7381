"""CSV, Excel, JSON and Parquet files as the tables of one database."""
