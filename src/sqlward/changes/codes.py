"""The error codes of changes."""

from sqlward.errors import Code

FILTER_REQUIRED = Code("change_needs_filter", 400, "An update or a delete has no filter that narrows it.")
TOO_MANY_ROWS = Code("too_many_rows", 400, "A change would touch more rows than `writes.max_rows`.")
OUTSIDE_RULES = Code("outside_rules", 403, "A change would leave a row that the caller's rules do not let through.")
NOT_REVERSIBLE = Code("not_reversible", 400, "A change could not be undone whole, so it is not made.")
CONSTRAINT_VIOLATED = Code("constraint_violated", 409, "A key, a check or a column's type refuses the change.")
JOURNAL_MISSING = Code("journal_missing", 503, "The database has no journal that this release can use.")
CONFLICT = Code("conflict", 409, "The rows have changed since the preview, or since the change to be rolled back.")
DECLINED = Code("declined", 409, "A person declined the change.")
ALREADY_DONE = Code("already_done", 409, "The change has been applied, or rolled back, before.")
