from sqlward.sql.dialect import Dialect

POSTGRES = Dialect("PostgreSQL", "postgres")
