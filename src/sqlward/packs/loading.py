"""From a pack's file to tools, resources and prompts, checked against the databases that they are for."""

import runpy
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlward.config.document import Document, read_file
from sqlward.config.models import RoleConfig
from sqlward.config.section import BadSetting
from sqlward.errors import DATABASE_UNAVAILABLE, INVALID_CONFIG, TIMEOUT, Refusal
from sqlward.packs.declared import Declared, DeclaredPrompt, DeclaredResource, DeclaredTool, statements_of
from sqlward.packs.model import IndexSection, Pack
from sqlward.packs.parameters import Parameters, lookup_column
from sqlward.packs.statements import PackSql, blaming
from sqlward.policy.callers import LOCAL
from sqlward.road import Database, Trace
from sqlward.semantic.texts import locate
from sqlward.tools.model import Call, Tool
from sqlward.tools.registry import Offering
from sqlward.tools.resources import Prompt, Resource

_FIX_IT = "Correct the pack; docs/packs.md describes the format."


class LoadedPack:
    """Its faults are refusals that name the file and the line."""

    def __init__(self, path: Path, databases: Mapping[str, Database]) -> None:
        self.path = path
        self.databases = databases
        self.offerings: list[Offering] = []
        self.declared: list[Declared] = []
        self.indexes: dict[str, IndexSection] = {}
        content = read_file(path, "Check the pack's path.")
        if path.suffix.lower() == ".py":
            self.offerings += (replace(tool, listed=partial(self._lists, tool.listed)) for tool in _functions(path))
            return
        self._document = Document(path, content, None, _FIX_IT)
        pack = self._document.validate(Pack)
        self.indexes = pack.indexes
        with self._faults():
            self._declare(pack)
            for dialect in {database.engine.dialect for database in databases.values()}:
                for declared in self.declared:
                    for sql in statements_of(declared):
                        with blaming(sql.location):
                            spelling = sql.spell(dialect)
                            if sql in declared.parameters.lookups.values():
                                lookup_column(spelling)

    async def validate(self, database: Database) -> None:
        """Have the database plan each statement, which finds the names and types that do not fit."""
        if database.name not in self.databases or not self.declared:
            return
        access = await database.access(LOCAL)
        with self._faults(database):
            for name, index in self.indexes.items():
                with blaming(("indexes", name)):
                    locate(index, access)
            for declared in self.declared:
                for sql in statements_of(declared):
                    await _try(sql, declared.parameters, database)
                if declared.scope:
                    with blaming((*declared.location, "scope")):
                        declared.scope.rules(database.engine.dialect, access.book.catalog)

    def _declare(self, pack: Pack) -> None:
        listed = partial(self._lists, None)
        for name, section in pack.tools.items():
            self.declared.append(tool := DeclaredTool(name, section, pack))
            about, params, takes_sql = section.description.strip(), tool.parameters.params, bool(section.sql_from)
            self.offerings.append(Tool(name, about, section.category, tool.run, params, takes_sql, listed=listed))
        for name, entry in pack.resources.items():
            self.declared.append(resource := DeclaredResource(name, entry, pack))
            media_type = "text/markdown" if entry.text else "application/json"
            about, candidates = entry.description.strip(), partial(_candidates, resource.parameters)
            self.offerings.append(
                Resource(entry.uri, name, about, resource.read, media_type, candidates, listed=listed)
            )
        for name, form in pack.prompts.items():
            self.declared.append(prompt := DeclaredPrompt(name, form, pack))
            params, candidates = prompt.parameters.params, partial(_candidates, prompt.parameters)
            self.offerings.append(Prompt(name, form.description.strip(), prompt.write, params, candidates, listed))

    def _lists(self, own: Callable[[Database, RoleConfig], bool] | None, database: Database, role: RoleConfig) -> bool:
        return database.name in self.databases and (own is None or own(database, role))

    @contextmanager
    def _faults(self, database: Database | None = None) -> Iterator[None]:
        try:
            yield
        except BadSetting as fault:
            refusal = self._document.refusal(fault)
            if database:
                refusal.hint = (
                    f"Correct the pack to fit the database {database.name}. "
                    "If it is for another, give it as --pack DATABASE=PACK, or under that one's `packs`."
                )
            raise refusal from None


async def _try(sql: PackSql, parameters: Parameters, database: Database) -> None:
    try:
        catalog = (await database.last_access(LOCAL)).book.catalog
        statement = sql.on(database.engine.dialect, catalog).given(parameters.samples)
        await database.engine.plan((await database.prepare(LOCAL, statement, Trace())).approved)
    except Refusal as refusal:
        if refusal.code in (DATABASE_UNAVAILABLE, TIMEOUT):
            raise
        with blaming(sql.location):
            raise


async def _candidates(parameters: Parameters, call: Call, name: str) -> list[str]:
    return list(map(str, await parameters.allowed(name, call)))


def _functions(path: Path) -> list[Tool]:
    try:
        found = runpy.run_path(str(path)).values()
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise Refusal(INVALID_CONFIG, f"{path}, line {line}: {type(error).__name__}: {error}", _FIX_IT) from None
    if not (tools := [item for item in found if isinstance(item, Tool)]):
        raise Refusal(INVALID_CONFIG, f"{path} declares no tool.", "Mark its functions with @sqlward.tool.")
    return tools
