"""What must be taken out of an engine's own messages."""

import re

_SUBQUERY = re.compile(r"\(\s*(?:SELECT|WITH)\b.*", re.DOTALL)


def without_subqueries(message: str) -> str:
    """Some engines quote an expression as they parsed it, and a subquery in it may hold a rule."""
    is_grouping = "GROUP BY" in message[-200:] and ("aggregate" in message[-200:])
    return _SUBQUERY.sub("(SELECT …)" + " must be in GROUP BY or in an aggregate." * is_grouping, message)
