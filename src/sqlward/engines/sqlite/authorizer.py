"""SQLite asks about every action of a statement as it compiles it. Only reading is allowed."""

import re
import sqlite3

_READING = frozenset({sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE})
_WRITING = frozenset({sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE})
_CLOSED_FUNCTIONS = frozenset({"load_extension", "fts3_tokenizer"})
# It lists the text of other callers' statements.
_CLOSED_TABLES = frozenset({"sqlite_stmt"})
# These only report, whatever their argument.
_REPORTS = re.compile(
    "table_info|table_xinfo|table_list|index_list|index_info|index_xinfo|foreign_key_list|foreign_key_check|"
    "function_list|module_list|collation_list|pragma_list|compile_options|database_list"
)
# These report when they have no argument.
_SETTINGS = re.compile(
    "schema_version|user_version|data_version|application_id|page_size|page_count|freelist_count|encoding|"
    "journal_mode|foreign_keys|auto_vacuum"
)


def only_reads(action: int, first: str | None, second: str | None, _schema: str | None, _view: str | None) -> int:
    if action in _READING:
        allowed = first not in _CLOSED_TABLES
    elif action == sqlite3.SQLITE_FUNCTION:
        allowed = (second or "").lower() not in _CLOSED_FUNCTIONS
    elif action == sqlite3.SQLITE_PRAGMA:
        pragma = (first or "").lower()
        allowed = bool(_REPORTS.fullmatch(pragma) or (second is None and _SETTINGS.fullmatch(pragma)))
    else:
        # Opening a virtual table compiles, but does not run, writes to the schema and to an R-tree's own tables.
        # Run by a caller, those still fail on the read-only file.
        allowed = action in _WRITING and (first or "").endswith(("sqlite_master", "_node", "_rowid", "_parent"))
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
