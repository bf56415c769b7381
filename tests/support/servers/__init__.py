"""One module for each engine, named as its entry point, with a `Server` class. Every one joins `make_database`."""

import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass

ENGINES = sorted(module.name for module in pkgutil.iter_modules(__path__))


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


class TestServer(ABC):
    """Started by its constructor, once for a test run."""

    __test__ = False

    @abstractmethod
    def create_database(self, script=""): ...

    @abstractmethod
    def drop_database(self, database): ...

    @abstractmethod
    def close(self): ...
