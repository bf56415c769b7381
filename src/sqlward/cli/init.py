import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sqlward.cli.options import Database, OutputOption, open_gateway
from sqlward.cli.portable import Portable, make_portable
from sqlward.cli.terminal import printable, say, write
from sqlward.errors import INVALID_ARGUMENT, Refusal

if TYPE_CHECKING:
    from sqlward.catalog.model import Catalog, Column, Table

# What a column's name suggests that it holds, and the mask that suits it.
_PERSONAL = [
    ("e_?mail(_?address)?|邮箱", "partial", "an email address"),
    ("((tele|cell|home|work)?phone|mobile|fax)(_?(number|no))?|手机号?|电话", "partial", "a phone number"),
    ("(date_?of_?)?birth(_?date|_?day)?|dob|生日", "redact", "a date of birth"),
    ("ip(_?address)?", "hash", "a network address"),
    ("(street_?)?address(_?line)?|street|post(al)?_?code|zip(_?code)?|地址", "redact", "part of an address"),
    ("iban|(bank_?)?account_?(number|no)|routing_?number|tax_?(id|number)", "hash", "an account or id"),
    ("salary|wage|income|compensation|工资", "redact", "pay"),
    ("(first|last|middle|full|given|family|maiden|sur)_?name|姓名", "hash", "a person's name"),
    ("gender|sex|ethnicity|religion|diagnosis|medical_\\w+", "redact", "a personal detail"),
]

_OPENING = """\
## sqlward's settings. Lines that start with a single # are settings to turn on: remove the "# ".
## As it stands, one local caller reads every table. Nothing can be written, and secrets are masked.
## `sqlward check` tries this file against the databases. A running server picks up changes.
version: 1

databases:"""

_CLOSING = """
## Roles apply to callers, so turn both on together. Then choose one with `--as assistant`, or by token over HTTP.
# callers:
#   assistant:
#     role: analyst
##     attributes: {region: north}
##     token: "${ASSISTANT_TOKEN}"

# limits:
#   rows: 100
#   timeout_seconds: 30"""


async def init(
    *databases: Database,
    output: OutputOption = Path("sqlward.yaml"),
) -> None:
    from sqlward.policy.callers import LOCAL

    if not databases:
        raise Refusal(INVALID_ARGUMENT, "No database was named.", "Give its URL or path: `sqlward init DATABASE`.")
    if output.exists():
        raise Refusal(INVALID_ARGUMENT, f"{output} exists, and is left as it is.", "Give another with --output.")
    lines = [_OPENING]
    async with open_gateway(databases, None) as gateway:
        portables = make_portable(databases)
        for portable in portables:
            lines += _database(portable, (await gateway.databases[portable.name].access(LOCAL)).visible)
    draft = "\n".join([*lines, _CLOSING])
    if str(output) == "-":
        write(draft)
        return
    with output.open("x", encoding="utf-8") as file:
        file.write(draft + "\n")
    say(f"Wrote {output}. Edit it, then run `sqlward check`.")
    for portable in portables:
        if portable.password_variable:
            say(f"It holds no password: set {portable.password_variable}, or put it in a .env beside it.")


def _database(portable: Portable, catalog: Catalog) -> Iterator[str]:
    yield f"  {_scalar(portable.name)}:"
    yield f"    url: {_scalar(portable.address)}"
    if portable.password_variable:
        yield f"    ## The password comes from {portable.password_variable}, in the environment or in .env."
    yield "    # description: What it holds, for the assistant."
    masks = []
    for table in catalog.tables.values():
        for column in () if table.is_part else table.columns:
            if column.mask:
                yield f"    ## Masked already, as a secret: {_name(catalog, table, column)}"
            elif guess := _guess(column.name):
                masks.append(f"    #       {_name(catalog, table, column)}: {guess[0]}  # likely sensitive: {guess[1]}")
    yield "    # roles:"
    yield "    #   analyst:"
    yield '    #     tables: ["*"]'
    yield "    ##     rows:"
    yield "    ##       orders: region = :region"
    if masks:
        yield "    #     mask:  # redact, partial, or hash, which keeps joins and grouping"
        yield from masks


def _guess(column: str) -> tuple[str, str] | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", column).lower()
    if words.startswith(("is_", "has_")):
        return None
    return next(((mask, why) for names, mask, why in _PERSONAL if re.search(rf"(^|_)({names})_?\d*$", words)), None)


def _name(catalog: Catalog, table: Table, column: Column) -> str:
    parts = [table.schema] * (catalog.label(table.key) != table.name) + [table.name, column.name]
    return _scalar(".".join(part if part.isidentifier() else '"' + part.replace('"', '""') + '"' for part in parts))


def _scalar(text: str) -> str:
    """As YAML on one line, whatever a name holds."""
    return text if re.fullmatch(r"[\w/][\w./-]*", text) else printable(json.dumps(text, ensure_ascii=False))
