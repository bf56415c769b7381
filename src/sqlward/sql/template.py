"""The caller's own text with edits spliced in, and holes for its literals and bound values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from sqlward.errors import INVALID_ARGUMENT, MISSING_ATTRIBUTE, Refusal
from sqlward.sql.dialect import Dialect
from sqlward.sql.lexer import at
from sqlward.sql.parse import Text


class Bind(NamedTuple):
    owner: Literal["statement", "caller", "server", "row"]  # a row's own column is filled in before rendering
    name: str
    takes_list: bool = False


class Copy(NamedTuple):
    """A run of the statement's own lexemes, first to last."""

    first: int
    last: int


Piece = str | Bind
Pieces = Sequence[Piece]
Slot = int  # the number of a literal, whose text comes with each call


class Edit(NamedTuple):
    """Replaces lexemes `first` to `last`; where `last` is `first - 1`, inserts before `first`."""

    first: int
    last: int
    pieces: Sequence[Piece | Copy]


def splice(text: Text, edits: Iterable[Edit], slots: Mapping[int, Slot] = {}) -> list[Piece | Slot]:
    """Apply edits, given the slot of each literal that may vary. An edit inside another shows where it is copied."""
    ordered = sorted(edits, key=lambda edit: (edit.first, edit.last >= edit.first, -edit.last))
    single = {edit.first: edit for edit in ordered if edit.first == edit.last and _is_bind(edit)}
    lexemes = text.lexemes
    out: list[Piece | Slot] = []

    def copy(first: int, last: int) -> None:
        if first <= last and not (single or slots):
            out.append(text.sql[lexemes[first].start : lexemes[last].end])
            return
        for index in range(first, last + 1):
            if index in single:
                out.extend(piece for piece in single[index].pieces if not isinstance(piece, Copy))
            else:
                out.append(slots.get(lexemes[index].start, lexemes[index].text))
            if index < last:
                out.append(text.sql[lexemes[index].end : lexemes[index + 1].start])

    def gap(index: int) -> str:
        return text.sql[lexemes[index - 1].end : lexemes[index].start] if 0 < index < len(lexemes) else ""

    done = 0
    for edit in ordered:
        if edit.first < done or single.get(edit.first) is edit:
            continue
        if edit.first > done:
            out.append(gap(done))
            copy(done, edit.first - 1)
        out.append(gap(edit.first) if edit.last >= edit.first else "")
        for piece in edit.pieces:
            if isinstance(piece, Copy):
                copy(*piece)
            else:
                out.append(piece)
        done = edit.last + 1
    out.append(gap(done))
    copy(done, len(lexemes) - 1)
    return _merged(out)


def _is_bind(edit: Edit) -> bool:
    return len(edit.pieces) == 1 and isinstance(edit.pieces[0], Bind)


def _merged(pieces: Iterable[Piece | Slot]) -> list[Piece | Slot]:
    merged: list[Piece | Slot] = []
    run: list[str] = []
    for piece in pieces:
        if isinstance(piece, str):
            run.append(piece)
        else:
            merged += ["".join(run), piece]
            run = []
    return [*merged, "".join(run)]


def fixed(text: Text, edits: Iterable[Edit]) -> list[Piece]:
    """Apply edits to text of which no literal varies."""
    return [piece for piece in splice(text, edits) if not isinstance(piece, int)]


def bind_edit(text: Text, index: int, owner: Literal["statement", "caller"]) -> Edit:
    before = [at(text.lexemes, index + step).word for step in (-2, -1, 1)]
    return Edit(index, index, [Bind(owner, text.lexemes[index].text[1:], before == ["in", "(", ")"])])


class Owners(NamedTuple):
    """Where bound values come from."""

    statement: Mapping[str, Any]
    caller: Mapping[str, Any]
    hash_key: Callable[[], str]


def render(
    template: Iterable[Piece | Slot], literals: Sequence[str], owners: Owners, dialect: Dialect
) -> tuple[str, tuple[Any, ...]]:
    """The text to send, and its values."""
    parts: list[str] = []
    bound: list[Any] = []
    for piece in template:
        if isinstance(piece, str):
            parts.append(piece)
        elif isinstance(piece, int):
            parts.append(literals[piece])
        else:
            for number, value in enumerate(_values(piece, owners, dialect)):
                bound.append(value)
                parts.append((", " if number else "") + dialect.placeholder.format(len(bound)))
    return "".join(parts), tuple(bound)


def _values(bind: Bind, owners: Owners, dialect: Dialect) -> Sequence[Any]:
    if bind.owner == "server":
        return [owners.hash_key()]
    if bind.owner == "caller":
        held = attribute_values(bind.name, owners.caller.get(bind.name), bind.takes_list)
        return [value if type(value) is bool else str(value) for value in held] if dialect.attributes_as_text else held
    value = owners.statement[bind.name]
    if not (bind.takes_list and isinstance(value, list | tuple)):
        return [value]
    if not value:
        raise Refusal(INVALID_ARGUMENT, f"The list {bind.name} is empty.", "Give at least one value.")
    return value


def attribute_values(name: str, value: Any, takes_list: bool) -> Sequence[Any]:
    items = value if isinstance(value, list | tuple) else [value]
    if not items or None in items:
        hint = "Ask an administrator to give the caller that attribute."
        raise Refusal(MISSING_ATTRIBUTE, f"Your role's rules need the attribute {name}, which you lack.", hint)
    if len(items) > 1 and not takes_list:
        hint = f"Narrow the call to one {name}, or have the rule written as `column IN (:{name})`."
        raise Refusal(MISSING_ATTRIBUTE, f"Your role's rules need one value of {name}, and you have several.", hint)
    return items
