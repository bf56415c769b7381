"""Changing an intent without restating it."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlward.errors import Refusal
from sqlward.intent.filters import Filter
from sqlward.intent.reading import as_items, decoded, invalid, plain, read_name, spellings_of, with_keys
from sqlward.intent.request import PARTS, Intent, as_call, read_intent
from sqlward.intent.targets import Target
from sqlward.intent.terms import Dimension, find_dimension, resolve
from sqlward.tools.params import choices_hint, shown

_DROPPABLE = {
    "filters": "filter",
    "having": "",
    "group_by": "group grouping",
    "aggregations": "aggregation",
    "fields": "field",
    "order_by": "order",
}
_PART_NAMES = spellings_of(**_DROPPABLE, limit="")
_KEYS = {
    **{f"{verb}{word}": part for word, part in PARTS.items() for verb in ("", "add")},
    **{f"{verb}{word}": f"replace {part}" for word, part in PARTS.items() for verb in ("replace", "set")},
    **{f"{verb}{word}": f"drop {part}" for word, part in _PART_NAMES.items() for verb in ("drop", "remove")},
    **spellings_of(drop="remove"),
}
_CLAUSE = re.compile(r"""(?:'[^']*+'|"[^"]*+"|[^;；\n])+""")
_KEYED = re.compile(r"\s*([a-z_ ]{1,24}?)\s*[:：]\s*(.*)|\s*(\w+ by|\w+ filter|\w+)\s+(.+)", re.IGNORECASE)
_LONGEST_TEXT = 4_000
_SIDES = {">": "low", ">=": "low", "<": "high", "<=": "high"}


class Change(NamedTuple):
    add: Intent
    drop: tuple[tuple[str | None, str], ...] = ()  # a name, and the part that holds it, if that was said

    @property
    def filters(self) -> tuple[Filter, ...]:
        return (*self.add.filters, *self.add.having)


def read_change(parts: Mapping[str, Any], new_intent: Any = None) -> Change:
    given = with_keys(parts, _KEYS, "An intent")
    for key, value in with_keys(_as_object(new_intent), _KEYS, "new_intent").items():
        if given.setdefault(key, value) not in (value, None, []):
            raise invalid(f"{key} is given both beside new_intent and in it.", "Give it once.")
        given[key] = value
    add, drop = {}, []
    for key, value in given.items():
        verb, _, part = key.rpartition(" ")
        if value is None:
            continue
        if "drop" in (verb, part):
            drop += [(part if verb else None, _dropped(item)) for item in as_items(value, "drop")]
            continue
        add[part] = value
        if verb and part in _DROPPABLE and part != "filters":  # a filter replaces those on its own field
            drop.append((part, "*"))
    return Change(read_intent(add), tuple(drop))


def refined(intent: Intent, change: Change, target: Target) -> Intent:
    """Filters, groups and aggregations add to the old ones; fields, order and limit replace them."""
    before = intent
    for part, name in change.drop:
        intent = _without(intent, part, name, target)
    new = change.add
    dated = {found.field for name in new.group_by if (found := find_dimension(name, target))}
    groups = [name for name in intent.group_by if _field_of(name, target) not in dated]
    if (new.group_by or new.aggregations) and intent.fields:
        grouping = resolve(before, target) if before.aggregations else None
        groups += [each.name for each in grouping.dimensions] if grouping and not before.group_by else []
        intent = intent._replace(fields=())
    intent = Intent(
        intent.target,
        new.fields or intent.fields,
        _merged(intent.filters, new.filters, target),
        tuple(dict.fromkeys([*intent.aggregations, *new.aggregations])),
        _merged(intent.having, new.having, target),
        tuple(dict.fromkeys([*groups, *new.group_by])),
        intent.order_by,
        new.limit or intent.limit,
    )
    dropped = {plain(each.name) for each in before.aggregations if each not in intent.aggregations}
    kept = [order for order in intent.order_by if plain(order.field) not in dropped]
    kept = [order for order in kept if _resolves(intent._replace(order_by=(order,)), target)]
    return intent._replace(order_by=new.order_by or tuple(kept))


def _resolves(intent: Intent, target: Target) -> bool:
    try:
        resolve(intent, target)
    except Refusal:
        return False
    return True


def _merged(old: tuple[Filter, ...], new: tuple[Filter, ...], target: Target) -> tuple[Filter, ...]:
    def replaces(later: Filter, earlier: Filter) -> bool:
        if _subject(later.field, target) != _subject(earlier.field, target):
            return False
        if later.op.startswith(("!", "not_", "is_not")):  # an exclusion narrows what is there, if anything is left
            return earlier.op == "is_null" or (earlier.op == "=" and earlier.value in later.values)
        return {_SIDES.get(later.op), _SIDES.get(earlier.op)} != {"low", "high"}

    return tuple(dict.fromkeys([*(each for each in old if not any(replaces(by, each) for by in new)), *new]))


def _field_of(name: str, target: Target) -> object:
    found = find_dimension(name, target)
    return found.field if found else None


def _subject(name: str, target: Target) -> object:
    """Equal for two spellings of one field or aggregate."""
    if found := find_dimension(name, target):
        return found if found.bucket in ("weekday", "hour_of_day") else Dimension(found.field)
    return plain(call.name if (call := as_call(name)) else name.replace(".", "_"))


def _without(intent: Intent, part: str | None, name: str, target: Target) -> Intent:
    if part is None and plain(name) in _PART_NAMES and not target.find(name):
        part, name = _PART_NAMES[plain(name)], "*"
    if part == "limit" or (part and name == "*"):
        return intent._replace(**{part: None if part == "limit" else ()})  # type: ignore[arg-type]
    names = {
        "filters": [each.field for each in intent.filters],
        "having": [each.field for each in intent.having],
        "group_by": list(intent.group_by),
        "aggregations": [each.name for each in intent.aggregations],
        "fields": list(intent.fields),
        "order_by": [each.field for each in intent.order_by],
    }
    for each in [part] if part else names:
        items = zip(getattr(intent, each), names[each], strict=True)
        kept = tuple(item for item, held in items if _subject(held, target) != _subject(name, target))
        if len(kept) < len(names[each]):
            return intent._replace(**{each: kept})  # type: ignore[arg-type]
    held = dict.fromkeys(held for each in ([part] if part else names) for held in names[each])
    raise invalid(f"The last intent has no {shown(name)} to drop.", choices_hint(name, held))


def _dropped(item: Any) -> str:
    return read_name(item.get("field") if isinstance(item, Mapping) else item, "What to drop")


def _as_object(given: Any) -> Mapping[str, Any]:
    """`group_by: product_line; filter: amount > 100` as an object."""
    given = decoded(given)
    if not given or isinstance(given, Mapping):
        return given or {}
    hint = 'Write it as "group_by: product_line", "filter: amount > 100" or "drop: region", with ; between several.'
    if not isinstance(given, str) or len(given) > _LONGEST_TEXT:
        raise invalid(f"new_intent must be an object, or a text of up to {_LONGEST_TEXT:,} characters.", hint)
    parts: dict[str, Any] = {}
    for clause in filter(str.strip, _CLAUSE.findall(given)):
        match = _KEYED.fullmatch(clause)
        key = _KEYS.get(plain(match[1] or match[3])) if match else None
        if not (match and key and (text := (match[2] or match[4] or "").strip())):
            raise invalid(f"Cannot read {shown(clause)} in new_intent.", hint)
        if key.endswith(("limit", "target")):
            parts[key] = text
        else:
            is_filter = key.endswith(("filters", "having")) and not key.startswith("drop")
            parts.setdefault(key, []).extend(as_items(text, key, (lambda whole: [whole]) if is_filter else None))
    return parts
