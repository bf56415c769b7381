"""One module for each engine, named as its entry point, with a `Server` class. Every one joins `make_database`."""

import importlib
import os
import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass

import sqlglot

ALL_ENGINES = sorted(module.name for module in pkgutil.iter_modules(__path__))
LARGE_ENGINES = {"trino"}
"""Left out unless SQLWARD_TEST_ENGINES, a list with commas, names them."""
_CHOSEN = os.environ.get("SQLWARD_TEST_ENGINES", "").replace(",", " ").split()
ENGINES = _CHOSEN or [engine for engine in ALL_ENGINES if engine not in LARGE_ENGINES]

FEATURES = frozenset(
    {
        "writes",  # sqlward's own changes and their undo
        "updates",  # UPDATE and DELETE in a test's own scripts
        "keys",  # primary, unique and foreign keys, checks and defaults
        "indexes",  # the planner reads through them, and a plan shows it
        "partial_indexes",  # and indexes of expressions
        "generated_columns",
        "triggers",
        "comments",  # on tables and columns
        "schemas",  # several in one database
        "loose_text",  # text is converted where a number or a date is wanted
        "recursion",  # WITH RECURSIVE, to any depth
    }
)
"""What a test can ask of an engine with `@pytest.mark.needs(...)`."""


def server_class(engine):
    return importlib.import_module(f"{__name__}.{engine}").Server


@dataclass
class TestDatabase(ABC):
    """A throwaway database, with a way to reach it that does not pass through sqlward."""

    __test__ = False
    engine: str
    url: str

    @abstractmethod
    def execute(self, script):
        """Run statements and commit them."""

    @abstractmethod
    def query(self, sql):
        """The column names, and the rows as the driver gives them."""

    def analyze(self, *tables):
        self.execute("".join(server_class(self.engine).analyze.format(table) + ";" for table in tables))

    def define(self, script):
        """Run statements written for PostgreSQL, whatever the engine. Gives the database back."""
        self.execute(server_class(self.engine).translate(script))
        return self


class TestServer(ABC):
    """Started by its constructor, once for a test run."""

    __test__ = False
    features = FEATURES
    sqlglot = "postgres"
    analyze = "ANALYZE {}"

    @classmethod
    def translate(cls, script):
        """Statements written for PostgreSQL, in this engine's words."""
        if cls.sqlglot == "postgres":
            return script
        return "".join(f"{sql};\n" for sql in sqlglot.transpile(script, read="postgres", write=cls.sqlglot) if sql)

    @abstractmethod
    def create_database(self, script=""): ...

    @abstractmethod
    def drop_database(self, database): ...

    @abstractmethod
    def close(self): ...
