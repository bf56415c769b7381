"""From rows to an answer's shape, and from an answer to text."""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from typing import Any

from sqlward.config.section import BadSetting, Location, nearest
from sqlward.errors import NOT_FOUND, Refusal
from sqlward.packs.model import Part
from sqlward.results.answer import Answer
from sqlward.results.model import Note, Rows
from sqlward.results.text import clip, one_line
from sqlward.results.values import dump, json_rows

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&]|(?<!\w)_|_(?!\w)|^[#+=-](?![\d.])")


def single(part: Part, rows: Rows, values: Mapping[str, Any]) -> Rows | Answer:
    if part.shape != "rows":
        answer = assembled({"answer": (part, rows)}, values)
        answer.data = answer.data if part.shape == "fields" else answer.data["answer"]
        return answer
    if not rows.rows:
        rows.notes += _emptiness(part, values)
    return rows


def assembled(results: Mapping[str, tuple[Part, Rows]], values: Mapping[str, Any]) -> Answer:
    answer = Answer({})
    for key, (part, rows) in results.items():
        notes = [] if rows.rows else _emptiness(part, values)
        value = _shaped(part, json_rows(rows.columns, rows.rows), values)
        if part.shape == "fields":
            _merge(answer.data, (value or {}).items())
        else:
            answer.data[key] = value
        if part.shape not in ("row", "fields"):
            answer.notes += notes
        if rows.truncated and part.shape in ("rows", "list", "map"):
            answer.truncated = True
            answer.notes.append(Note("truncated", f"{key} holds its first {len(rows.rows):,} rows; there are more."))
        answer.notes += rows.notes
        answer.metadata |= rows.metadata
    return answer


def _emptiness(part: Part, values: Mapping[str, Any]) -> list[Note]:
    if part.not_found:
        raise Refusal(NOT_FOUND, clip(filled(part.not_found, values), 300), "Check the arguments.")
    return [Note("no_rows", filled(part.when_empty, values))] if isinstance(part.when_empty, str) else []


def _shaped(part: Part, records: list[dict[str, Any]], values: Mapping[str, Any]) -> Any:
    if part.shape == "rows":
        return records
    if part.shape in ("row", "fields"):
        if records:
            return _merge({}, records[0].items())
        return {"message": filled(part.when_empty, values)} if isinstance(part.when_empty, str) else part.when_empty
    cells = [list(record.values()) for record in records]
    if part.shape == "map":
        return {row[0] if isinstance(row[0], str) else dump(row[0]): row[-1] for row in cells}
    firsts = [row[0] for row in cells]
    return firsts if part.shape == "list" else next(iter(firsts), None)


def _merge(target: dict[str, Any], fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A column named `a.b` becomes the key b of the object a."""
    for name, value in fields:
        head, _, rest = name.partition(".")
        inner = {rest: value} if head and rest else value
        if not (head and rest) and not isinstance(target.get(name), dict):
            target[name] = value
        elif isinstance(inner, dict) and isinstance(target.setdefault(head, {}), dict):
            target[head] = _merge(dict(target[head]), inner.items())
        else:
            target[name] = value
    return target


def check_placeholders(template: str, names: Collection[str], location: Location) -> None:
    for name in _PLACEHOLDER.findall(template):
        if name not in names:
            near = nearest(name, names)
            raise BadSetting(f"has nothing for {{{name}}}.{f' Did you mean `{near}`?' if near else ''}", *location)


def filled(template: str, values: Mapping[str, Any]) -> str:
    return _PLACEHOLDER.sub(lambda found: _plain(values.get(found[1])), template)


def filled_value(template: str, values: Mapping[str, Any]) -> Any:
    """A template that is one placeholder gives the value itself."""
    alone = _PLACEHOLDER.fullmatch(template)
    return values[alone[1]] if alone and not isinstance(values[alone[1]], date) else filled(template, values)


def filled_markdown(template: str, values: Mapping[str, Any]) -> str:
    return _PLACEHOLDER.sub(lambda found: _markdown(values.get(found[1])), template)


def _plain(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    return "" if value is None else str(value) if isinstance(value, str | date) else dump(value)


def _markdown(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"- {_inline(key)}: {_inline(item)}" for key, item in value.items()) or "-"
    if not isinstance(value, list):
        return _inline(value)
    if not all(isinstance(item, dict) for item in value):
        return "\n".join(f"- {_inline(item)}" for item in value)
    if not value:
        return "-"
    lines = [map(_inline, value[0]), ["---"] * len(value[0]), *(map(_inline, row.values()) for row in value)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _inline(value: Any) -> str:
    return "-" if value is None else _MARKUP.sub(r"\\\g<0>", one_line(_plain(value)))
