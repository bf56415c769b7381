"""What one server makes of SQL, which depends on its maker and its settings."""

from collections.abc import Mapping
from typing import NamedTuple, Self

_LEXICAL_MODES = frozenset({"ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "PIPES_AS_CONCAT"})
# Any other mode is turned off, since it may change the grammar or the values that are sent.
_HARMLESS_MODES = frozenset(
    """ALLOW_INVALID_DATES ERROR_FOR_DIVISION_BY_ZERO IGNORE_SPACE NO_ENGINE_SUBSTITUTION NO_UNSIGNED_SUBTRACTION
    NO_ZERO_DATE NO_ZERO_IN_DATE ONLY_FULL_GROUP_BY REAL_AS_FLOAT STRICT_ALL_TABLES STRICT_TRANS_TABLES
    TIME_ROUND_FRACTIONAL TIME_TRUNCATE_FRACTIONAL""".split()  # noqa: SIM905
)


class Flavor(NamedTuple):
    is_mariadb: bool = False
    names_keep_case: bool = True
    modes: frozenset[str] = frozenset()  # those by which text is split and parsed

    @classmethod
    def of(cls, variables: Mapping[str, str]) -> Self:
        modes = cls.lexical(variables["sql_mode"])
        return cls("MariaDB" in variables["version"], variables["lower_case_table_names"] == "0", modes)

    @staticmethod
    def lexical(sql_mode: str) -> frozenset[str]:
        return _LEXICAL_MODES.intersection(sql_mode.split(","))

    @property
    def backslash_escapes(self) -> bool:
        return "NO_BACKSLASH_ESCAPES" not in self.modes

    def sql_mode(self, others: str) -> str:
        return ",".join(sorted(self.modes | _HARMLESS_MODES.intersection(others.split(","))))
