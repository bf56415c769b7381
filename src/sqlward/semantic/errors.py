"""Why a search by meaning cannot be answered."""

from sqlward.errors import MISSING_EXTRA, Code, Refusal

EMBEDDING_FAILED = Code("embedding_failed", 503, "The embedding model cannot be loaded, or its endpoint failed.")
INDEX_NOT_READY = Code("index_not_ready", 503, "The search index is not built, or no longer fits the config.")


def missing_extra() -> Refusal:
    hint = "Run: pip install 'sqlward[semantic]', and then sqlward embed."
    return Refusal(MISSING_EXTRA, "Search by meaning needs the `semantic` extra.", hint)


def not_ready(why: str) -> Refusal:
    hint = "An administrator runs `sqlward embed` with this server's database, --config and --pack."
    return Refusal(INDEX_NOT_READY, f"The search index {why}.", hint)
