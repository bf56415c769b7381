"""Names in the config that match nothing. They widen no access, so they fail a load but not a running server."""

from sqlward.catalog.glossary import Glossary
from sqlward.config.models import RoleConfig
from sqlward.policy.names import Misfit
from sqlward.policy.rulebook import Rulebook


def unmatched_names(book: Rulebook, role: RoleConfig) -> None:
    for setting, name in [*[("tables", name) for name in role.tables or ()], *[("write", name) for name in role.write]]:
        if "*" not in name and "?" not in name and not any(book.names.granted_by(name)):
            problem = (
                "several schemas have one: add the schema" if book.names.matching(name) else "there is no such table"
            )
            raise Misfit(f"`{setting}` names {name}, and {problem}.")
    for name in Glossary(book.database.glossary, book.names).unmatched:
        raise Misfit(f"`glossary` names {name}, and the database has no such table or table.column.")
    for setting in ("unmask", "keep_text"):
        for name in getattr(book.database, setting):
            if not book.names.columns(name):
                raise Misfit(f"`{setting}` names {name}, and the database has no such table.column.")
