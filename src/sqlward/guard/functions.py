"""Which functions may run.

Calls are found among the lexemes, since the parser renames functions and can drop their arguments.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import pairwise

from sqlward.catalog.model import Catalog, Routine
from sqlward.errors import FUNCTION_NOT_ALLOWED, UNKNOWN_FUNCTION, Refusal, Risk
from sqlward.guard.statements import Read, check_read
from sqlward.sql.dialect import Dialect
from sqlward.sql.lexer import at, lex, unquoted
from sqlward.sql.parse import Text, read

# Words that stand before a parenthesis without being in any catalog.
_SYNTAX = frozenset(
    """all and any array as between by case cast coalesce cube decimal distinct else except exists filter from greatest
    group grouping having ilike in intersect join lateral least like limit materialized not nullif offset on or over
    rollup row select sets some then trim union using values when where""".split()  # noqa: SIM905
)
_BLOCK = re.compile(r"\s*begin\s+(?:atomic\s+)?(.*)\bend\s*;?\s*", re.IGNORECASE | re.DOTALL)
_RETURN = re.compile(r"^\s*return\b(\s+query\b)?", re.IGNORECASE)


@dataclass(slots=True)
class Calls:
    """Made by the guard: everything that a text calls, all of it allowed."""

    names: set[str] = field(default_factory=set)
    bodies: list[tuple[str, Read]] = field(default_factory=list)  # for the policy, which judges their tables
    judged: set[Routine] = field(default_factory=set)
    beyond_builtins: bool = False


@dataclass(frozen=True, slots=True)
class FunctionGuard:
    catalog: Catalog
    dialect: Dialect
    allowed: Collection[str]
    confined: bool  # whether the caller may see only a part of the database

    def check(self, text: Text, columns: Collection[int] = ()) -> Calls:
        """`columns` holds where each name that is known to be a column starts."""
        calls = Calls()
        self._check(text, columns, calls)
        return calls

    def _check(self, text: Text, columns: Collection[int], calls: Calls) -> None:
        lexemes = text.lexemes
        for index, lexeme in enumerate(lexemes):
            if lexeme.kind == "string" and self.dialect.strings_can_be_names and at(lexemes, index + 1).word == "(":
                self._judge(self.dialect.fold(unquoted(lexeme.text)), None, None, calls)
            if not lexeme.name:
                continue
            dotted = at(lexemes, index - 1).word == "."
            if at(lexemes, index + 1).word == "(":
                argument = at(lexemes, index + 2)
                is_literal = argument.text[:1] == "'" and at(lexemes, index + 3).word in (",", ")")
                schema = at(lexemes, index - 2).name if dotted else None
                self._judge(lexeme.name, schema, unquoted(argument.text) if is_literal else None, calls)
                if self.dialect.functions.all_listed and (dotted or lexeme.start not in columns):
                    self._require_listed(lexeme.name, schema)
                is_unknown = lexeme.name not in self.catalog.routines and lexeme.name not in _SYNTAX
                calls.beyond_builtins |= is_unknown and bool(self.catalog.routines)
            elif dotted and self.dialect.functions.dot_calls and lexeme.start not in text.outline.tables:
                routines = self.catalog.routines.get(lexeme.name, ())
                if any(routine.origin == "builtin" or lexeme.start not in columns for routine in routines):
                    self._judge(lexeme.name, None, None, calls)
            elif at(lexemes, index - 1).word in ("::", "as"):
                self._judge_indirect(lexeme.name, calls)
        for symbol in _operators(text):
            self._judge_indirect(symbol, calls)

    def _require_listed(self, name: str, schema: str | None) -> None:
        schemas = [schema] if schema else [self.dialect.fold(schema) for schema in self.catalog.search_path]
        for routine in self.catalog.routines.get(name, ()):
            if not schema if routine.origin == "builtin" else self.dialect.fold(routine.schema) in schemas:
                return
        label = f"{schema}.{name}" if schema else name
        if not any(fnmatch(label, pattern) for pattern in self.allowed):
            hint = "Check its name. An administrator can list one that the server has under `allow_functions`."
            raise Refusal(UNKNOWN_FUNCTION, f"There is no function {label[:200]}.", hint, details={"name": label[:200]})

    def _judge_indirect(self, name: str, calls: Calls) -> None:
        """A user-defined operator or cast."""
        for routine in self.catalog.routines.get(name, ()):
            if routine.calls and routine.origin == "user":
                self._judge_routine(routine, calls)

    def _judge(self, name: str, schema: str | None, argument: str | None, calls: Calls, anywhere: bool = False) -> None:
        rules = self.dialect.functions
        if name in rules.only_for:
            if argument is None or not rules.only_for[name].fullmatch(argument):
                raise _refused(name, "can show secrets with that argument", "medium")
            return
        if rules.refused.fullmatch(name):
            raise _refused(name, "acts on the server, or reads what it is given by name", "critical")
        if self.confined and rules.inspecting.fullmatch(name):
            hint = "Use get_table_schema to learn about tables."
            raise Refusal(FUNCTION_NOT_ALLOWED, f"{name} looks past your role's rules.", hint, risk="medium")
        calls.names.add(name)
        for routine in self.catalog.routines.get(name, ()):
            if anywhere or schema or routine.schema in self.catalog.search_path or routine.origin == "builtin":
                self._judge_routine(routine, calls)

    def _judge_routine(self, routine: Routine, calls: Calls) -> None:
        rules = self.dialect.functions
        name = routine.name
        harmless = rules.harmless.fullmatch(name)
        if routine.origin == "builtin":
            if routine.volatility == "volatile" and not harmless:
                raise _refused(name, "writes, waits, locks, signals or reads files", "high")
            return
        calls.names.add(name)
        calls.beyond_builtins = True
        if any(fnmatch(label, pattern) for label in (name, f"{routine.schema}.{name}") for pattern in self.allowed):
            return
        if routine.origin == "extension" and (
            harmless
            or routine.volatility == "immutable"
            or (routine.volatility == "stable" and routine.extension in rules.trusted_extensions)
        ):
            return
        if routine in calls.judged:
            return
        calls.judged.add(routine)
        try:
            for called in routine.calls:
                self._judge(called, None, None, calls, anywhere=True)
            for text in self._statements(routine):
                calls.bodies.append((name, check_read(text, binds=None)))
                self._check(text, _columns_in(text, self.catalog), calls)
        except Refusal:
            raise unchecked(name) from None

    def _statements(self, routine: Routine) -> Iterator[Text]:
        if routine.defaults:
            yield read(f"SELECT {routine.defaults}", self.dialect)
        if routine.calls:
            return
        if routine.body is None or routine.language not in ("sql", "plpgsql") or routine.own_search_path:
            raise unchecked(routine.name)
        body = block[1] if (block := _BLOCK.fullmatch(routine.body)) else routine.body
        lexemes = lex(body, self.dialect)
        ends = [-1, *[index for index, lexeme in enumerate(lexemes) if lexeme.word == ";"], len(lexemes)]
        for before, after in pairwise(ends):
            if after > before + 1:
                statement = body[lexemes[before + 1].start : lexemes[after - 1].end]
                yield read(_RETURN.sub(lambda found: "" if found[1] else "SELECT ", statement), self.dialect)


def _columns_in(text: Text, catalog: Catalog) -> set[int]:
    """Where a body names a column of a table that it also names."""
    tables = [table for table in catalog.tables.values() if table.name in text.names]
    names = {column.name for table in tables for column in table.columns}
    return {lexeme.start for lexeme in text.lexemes if lexeme.name in names}


def _operators(text: Text) -> set[str]:
    """Each run of operator characters, and what is left of it without a following sign."""
    runs: list[str] = []
    end = -1
    for lexeme in text.lexemes:
        if lexeme.kind == "symbol" and lexeme.text[0] not in "(),.[]:":
            runs.append(runs.pop() + lexeme.text if lexeme.start == end else lexeme.text)
            end = lexeme.end
    return {*runs, *[run.rstrip("+-") for run in runs]}


def _refused(name: str, reason: str, risk: Risk) -> Refusal:
    return Refusal(FUNCTION_NOT_ALLOWED, f"{name} {reason}.", "Use only functions that compute a value.", risk=risk)


def unchecked(name: str) -> Refusal:
    hint = "If it is safe for every caller, an administrator can list it under the database's `allow_functions`."
    return Refusal(FUNCTION_NOT_ALLOWED, f"The definition of {name} does not pass the checks.", hint, risk="high")
