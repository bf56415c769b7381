"""Builds a catalog from the rows of the system tables."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Literal

from sqlward.catalog.model import Catalog, Column, ForeignKey, Index, Kind, Routine, Table, TableKey, TableKind
from sqlward.engines.postgres.catalog_queries import SystemRows
from sqlward.engines.postgres.connection import Row, typed_rows
from sqlward.engines.postgres.values import quote_name
from sqlward.engines.postgres.version import Type, Version

_KINDS = {
    **dict.fromkeys(("int2", "int4", "int8", "oid"), Kind.INTEGER),
    **dict.fromkeys(("float4", "float8"), Kind.FLOAT),
    **dict.fromkeys(("text", "varchar", "bpchar", "name", "char", "unknown"), Kind.TEXT),
    **dict.fromkeys(("time", "timetz"), Kind.TIME),
    **dict.fromkeys(("json", "jsonb"), Kind.JSON),
    "numeric": Kind.DECIMAL,
    "bool": Kind.BOOLEAN,
    "date": Kind.DATE,
    "timestamp": Kind.TIMESTAMP,
    "timestamptz": Kind.TIMESTAMPTZ,
    "interval": Kind.INTERVAL,
    "uuid": Kind.UUID,
    "bytea": Kind.BINARY,
}
_EXTENSION_KINDS = {"citext": Kind.TEXT}
_TABLE_KINDS: dict[str, TableKind] = {
    "r": "table",
    "p": "partitioned table",
    "v": "view",
    "m": "materialized view",
    "f": "foreign table",
}
_VOLATILITY: dict[str, Literal["immutable", "stable", "volatile"]] = {"i": "immutable", "s": "stable", "v": "volatile"}
_SYSTEM_COLUMNS = ("ctid", "xmin", "xmax", "cmin", "cmax", "tableoid")


def build_catalog(system_rows: SystemRows) -> Catalog:
    results, locked = system_rows
    rows = {name: typed_rows(result) for name, result in results.items()}
    types, type_names = _types(rows["types"])
    keys = {oid: TableKey(schema, name) for oid, schema, name, *_ in rows["tables"]}
    tables = {table.key: table for table in _tables(rows, keys, types)}
    _add_up_partitions(tables)
    searched, named = ([s for s in path if not s.startswith("pg_temp_")] for path in rows["search_path"][0])
    routines = defaultdict(list)
    for routine in _routines(rows, _path_judge(searched, tables)):
        routines[routine.name].append(routine)
    version = Version(
        search_path=", ".join(map(quote_name, named)),
        stamps={name: int(stamp) for name, stamp in rows["stamps"]},
        whole_stamp=results["whole_stamp"].get_value(0, 1) or b"",
        oids={key: oid for oid, key in keys.items()},
        types=types,
        snapshot=results["whole_stamp"].get_value(0, 0),
    )
    if incomplete := [keys[oid].name for oid in locked if oid in keys]:
        version.distrust(incomplete)
    return Catalog(tables, tuple(searched), {name: tuple(all_) for name, all_ in routines.items()}, type_names, version)


def _types(rows: list[Row]) -> tuple[dict[int, Type], frozenset[str]]:
    by_oid = {row[0]: row for row in rows}

    @cache
    def resolve(oid: int) -> Type:
        _, bare_name, name, builtin, family, base, element, delimiter, _, groupable, labels = by_oid[oid]
        if base:
            return resolve(base)._replace(name=name)
        if element:
            item = resolve(element)
            if delimiter != ",":  # box[], whose text is not a list that others can split
                return Type(name, Kind.OTHER, None, item.groupable, ())
            return Type(name, Kind.ARRAY, item.kind, item.groupable, item.enum_values)
        if family == "e":
            return Type(name, Kind.TEXT, None, True, tuple(labels))
        return Type(name, (_KINDS if builtin else _EXTENSION_KINDS).get(bare_name, Kind.OTHER), None, groupable, ())

    of_tables = {row[0] for row in rows if row[8]}
    names = frozenset(row[1] for row in rows if row[0] not in of_tables and row[6] not in of_tables)
    return {oid: resolve(oid) for oid in by_oid}, names


def _by_table(rows: list[Row]) -> defaultdict[int, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row[0]].append(row[1:])
    return grouped


def _tables(rows: Mapping[str, list[Row]], keys: Mapping[int, TableKey], types: Mapping[int, Type]) -> Iterator[Table]:
    @cache  # large schemas repeat the same columns many times
    def column(row: Row) -> Column:
        name, oid, type_name, nullable, default, generated, comment = row
        _, kind, _, groupable, labels = types[oid]
        return Column(name, type_name, kind, nullable, default, comment, labels, generated, groupable)

    columns: defaultdict[int, dict[int, Column]] = defaultdict(dict)
    for row in rows["columns"]:
        columns[row[0]][row[1]] = column(row[2:])

    def names(oid: int, numbers: list[int]) -> tuple[str, ...]:
        return tuple(columns[oid][number].name for number in numbers)

    constraints, all_indexes, parents = (_by_table(rows[part]) for part in ("constraints", "indexes", "parents"))
    for oid, schema, name, kind, system, comment, is_part, secured, query, key, count, size, granted in rows["tables"]:
        indexes = tuple(
            Index(index, tuple(map(_unquoted, texts)) if texts else names(oid, numbers), *traits)
            for index, numbers, *traits, texts in all_indexes[oid]
        )
        yield Table(
            schema,
            name,
            _TABLE_KINDS[kind],
            tuple(columns[oid].values()),
            primary_key=next((index.columns for index in indexes if index.primary), ()),
            foreign_keys=tuple(
                ForeignKey(names(oid, own), keys[target], names(target, theirs))
                for own, target, theirs, _ in constraints[oid]
                if target
            ),
            indexes=indexes,
            checks=tuple(check for *_, check in constraints[oid] if check),
            comment=comment,
            definition=query and query.strip().removesuffix(";"),
            parents=tuple(keys[parent] for (parent,) in parents[oid]),
            is_part=is_part,
            partition_key=key,
            pseudo_columns=() if kind == "v" else _SYSTEM_COLUMNS,
            row_estimate=count,
            size_bytes=size,
            system=system,
            granted=bool(granted),
            row_security=secured,
        )


def _unquoted(text: str | None) -> str:
    """A column's name as it is, or an expression's text. There is none for an index that was dropped just now."""
    name = (text or "")[1:-1].replace('""', '"')
    return name if quote_name(name) == text else text or ""


def _add_up_partitions(tables: dict[TableKey, Table]) -> None:
    for part in [table for table in tables.values() if table.is_part and table.kind != "partitioned table"]:
        whole = part
        while whole.is_part and whole.parents:
            whole = tables[whole.parents[0]]
            tables[whole.key] = replace(
                whole,
                row_estimate=_plus(whole.row_estimate, part.row_estimate),
                size_bytes=_plus(whole.size_bytes, part.size_bytes),
            )


def _plus(total: int | None, more: int | None) -> int | None:
    return total if more is None else (total or 0) + more


def _path_judge(searched: list[str], tables: Mapping[TableKey, Table]) -> Callable[[str], bool]:
    """Tells whether a bare name can mean another table under a function's own search_path than under the catalog's."""
    names = Counter(key.name for key in tables if key.schema in searched)
    shadowed = max(names.values(), default=0) > 1

    def differs(setting: str) -> bool:
        own = [name for name in map(_unquoted, setting.split(", ")) if name not in ("", "pg_temp")]
        own = own if "pg_catalog" in own else ["pg_catalog", *own]
        return own != searched[: len(own)] and (shadowed or not set(own).issubset(searched))

    return differs


def _routines(rows: Mapping[str, list[Row]], path_differs: Callable[[str], bool]) -> Iterator[Routine]:
    for schema, name, volatility in rows["builtins"]:
        yield Routine(schema, name, "builtin", _VOLATILITY[volatility])
    for schema, name, volatility, language, extension, body, defaults, calls, own_path in rows["functions"]:
        yield Routine(
            schema,
            name,
            "extension" if extension else "user",
            _VOLATILITY[volatility],
            language,
            extension,
            body,
            defaults,
            tuple(calls),
            own_path is not None and path_differs(own_path),
        )
    for schema, name, volatility, function in rows["operators_and_casts"]:
        yield Routine(schema, name, "user", _VOLATILITY[volatility], calls=(function,))
