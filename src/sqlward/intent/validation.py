"""Declared targets, held against the live database: a misspelled one would silently drop its required filter."""

from sqlward.config.targets import TargetConfig
from sqlward.errors import INVALID_CONFIG, Refusal
from sqlward.intent.targets import Targets
from sqlward.policy.callers import LOCAL
from sqlward.road import Database


async def validate_targets(database: Database) -> None:
    """The refusal is for administrators."""
    access = await database.access(LOCAL)
    declared, plain = Targets(access, database.config.targets), Targets(access, {})
    for name, config in database.config.targets.items():
        try:
            _check(name, config, declared, plain)
        except Refusal as refusal:
            message = f"databases.{database.name}.targets.{name}: {refusal.message}"
            raise Refusal(INVALID_CONFIG, message, refusal.hint) from None


def _check(name: str, config: TargetConfig, declared: Targets, plain: Targets) -> None:
    table = plain.of(plain.access.find(config.table or name))
    for field in config.fields or ():
        table.field(field)
    target = declared.get(name)
    for field in config.require_filter if isinstance(config.require_filter, list) else ():
        target.field(field)
    if unread := config.measures.keys() - target.measures.keys():
        message = f"The measure {min(unread)} uses a column that {table.name} does not have."
        raise Refusal(INVALID_CONFIG, message, f"Its columns are: {', '.join(table.fields)}.")
