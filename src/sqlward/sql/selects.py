"""What the text of one SELECT says about how many rows it needs and gives."""

from collections.abc import Iterator

from sqlglot import exp

_QUERIES = (exp.Select, exp.SetOperation)


def own_nodes(root: exp.Expr) -> Iterator[exp.Expr]:
    """A node and all below it, but for what is inside its subqueries."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += [child for child in node.iter_expressions() if not isinstance(child, _QUERIES)]


def conjuncts(clause: exp.Expr | None) -> list[exp.Expr]:
    """The conditions that must all hold."""
    found, pending = [], [clause] if clause else []
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Where | exp.And | exp.Paren):
            pending += node.iter_expressions()
        else:
            found.append(node)
    return found


def takes_all_rows(select: exp.Expr) -> bool:
    """Whether it groups, aggregates or has a window, and so may give nothing until it has read everything."""
    if select.args.get("group") or select.args.get("having"):
        return True
    return any(
        isinstance(node, exp.AggFunc | exp.Window) or (isinstance(node, exp.Anonymous) and node.name.lower() == "total")
        for item in select.expressions
        if type(item) is not exp.Column
        for node in own_nodes(item)
    )


def rows_needed(query: exp.Expr, most: float = float("inf")) -> float:
    """The rows that it must find to give at most `most`, by its own LIMIT and OFFSET where those are numbers."""
    if isinstance(query.parent, exp.Exists):
        most = 1
    if limit := query.args.get("limit"):
        options = limit.args.get("limit_options")
        if not (options and (options.args.get("percent") or options.args.get("with_ties"))):
            most = min(most, _number(limit.args.get("expression") or limit.args.get("count")))
    offset = query.args.get("offset")
    return most + _number(offset.args.get("expression")) if offset else most


def _number(node: exp.Expr | None) -> float:
    return float(node.name) if isinstance(node, exp.Literal) and node.name.isdecimal() else float("inf")
