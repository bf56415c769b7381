from sqlward.sql.dialect import Dialect

SQLITE = Dialect("SQLite", "sqlite")
