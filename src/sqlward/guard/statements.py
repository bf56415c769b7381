"""The first wall: a statement must be one read."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlglot import exp

from sqlward.errors import STATEMENT_NOT_ALLOWED, SYNTAX_ERROR, WRITE_NOT_ALLOWED, Refusal, Risk
from sqlward.sql.lexer import at, syntax_error
from sqlward.sql.parse import Text, parse

_READ_HINT = "Only reads are allowed here: send a SELECT, or EXPLAIN of one."
_CHANGES = (exp.DML, exp.Create, exp.Drop, exp.Alter)
_OTHERS = (exp.Command, exp.Set, exp.Pragma)
_OPENERS = frozenset({"select", "with", "values", "("})
_WRITES: dict[str, Risk] = {
    **dict.fromkeys(["insert", "update", "delete", "merge", "replace", "create", "comment", "refresh"], "high"),
    **dict.fromkeys(["drop", "truncate", "alter", "grant", "revoke", "reassign", "rename"], "critical"),
}
_COMMANDS: dict[str, Risk] = {
    **dict.fromkeys(["copy", "do", "call", "execute", "load", "attach", "install", "import", "export"], "critical"),
    **dict.fromkeys(["set", "reset", "lock", "vacuum", "cluster", "reindex", "checkpoint", "kill", "pragma"], "high"),
    **dict.fromkeys(["flush", "handler", "optimize", "repair", "shutdown", "unlock", "purge", "xa"], "high"),
    **dict.fromkeys(["begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release"], "medium"),
    **dict.fromkeys(["prepare", "deallocate", "declare", "fetch", "move", "close", "discard", "detach"], "medium"),
    **dict.fromkeys(["listen", "unlisten", "notify", "analyze", "analyse", "use", "show", "security"], "medium"),
}


@dataclass(frozen=True, slots=True)
class Read:
    """Made by the guard: a statement whose syntax only reads."""

    text: Text
    tree: exp.Expr


def check_read(text: Text, binds: Collection[str] | None = ()) -> Read:
    """`binds` are the names that have values; None allows any parameter, as in a function's body."""
    _check_words(text, binds)
    tree = parse(text, binds or ())
    for node in tree.find_all(*_CHANGES, *_OTHERS, exp.Lock, exp.Placeholder, exp.TableAlias):
        if isinstance(node, exp.TableAlias) and not node.this and not _defines_columns(node):
            raise Refusal(SYNTAX_ERROR, "An alias has columns but no name.", "Name it: AS t (a, b).", risk="low")
        if isinstance(node, _CHANGES):
            raise _write(node.key)
        if isinstance(node, _OTHERS):
            raise _not_a_read("The statement holds a command.", "high")
        if isinstance(node, exp.Lock):
            raise Refusal(STATEMENT_NOT_ALLOWED, "The statement locks rows.", "Drop its FOR clause.", risk="medium")
        if isinstance(node, exp.Placeholder) and binds is not None and not binds:
            raise _unbound()
    if not isinstance(tree, exp.Query | exp.Values):
        raise _not_a_read("The statement is not a query.", "medium")
    return Read(text, tree)


def _defines_columns(alias: exp.TableAlias) -> bool:
    """As in `json_to_record(j) AS (a int)`."""
    called = alias.parent.this if isinstance(alias.parent, exp.Table | exp.Lateral) else alias.parent
    return isinstance(called, exp.Func | exp.Dot)


def _check_words(text: Text, binds: Collection[str] | None) -> None:
    lexemes = text.lexemes
    first = lexemes[0]
    if first.word in _WRITES:
        raise _write(first.word)
    if first.word in _COMMANDS:
        raise _not_a_read(f"This {first.word.upper()} is not a read.", _COMMANDS[first.word])
    if first.word not in _OPENERS:
        raise syntax_error(f"No query starts with {first.text[:40]!r}", text.sql, first.start)
    for index, lexeme in enumerate(lexemes):
        if lexeme.word == "into" and not (text.dialect.unnamed_columns and at(lexemes, index + 1).word == "name"):
            verb = at(lexemes, index - 1).word
            raise _write(verb if verb in _WRITES else "select into")
        if lexeme.kind == "parameter" and binds is not None:
            raise _unbound()  # it would be given one of the rules' own values


def _write(verb: str) -> Refusal:
    return Refusal(
        WRITE_NOT_ALLOWED, f"{verb.upper()} changes the database.", _READ_HINT, risk=_WRITES.get(verb, "high")
    )


def _not_a_read(message: str, risk: Risk) -> Refusal:
    return Refusal(STATEMENT_NOT_ALLOWED, message, _READ_HINT, risk=risk)


def _unbound() -> Refusal:
    return Refusal(
        SYNTAX_ERROR, "The statement has a parameter with no value.", "Write the value in its place.", risk="low"
    )
