"""The catalog as one role sees it: nothing in it names what is hidden."""

from dataclasses import replace

from sqlward.catalog.glossary import Glossary
from sqlward.catalog.model import Catalog, ForeignKey, Table
from sqlward.errors import Refusal
from sqlward.policy.rulebook import Rulebook
from sqlward.policy.ward import Ward
from sqlward.sql.lexer import lex


def visible_catalog(book: Rulebook) -> Catalog:
    wards = [book.ward(table) for table in book.catalog.tables.values() if not table.system and book.allows(table)]
    shown = {ward.table.key: ward for ward in wards if not (ward.refusal and book.confined)}
    hidden_tables = {table.name.lower() for table in book.catalog.tables.values() if not book.allows(table)}
    hidden_tables -= {key.name.lower() for key in shown}
    glossary = Glossary(book.database.glossary, book.names)

    def narrowed(ward: Ward) -> Table:
        table = glossary.explain(ward.seen())
        if not book.confined:
            return table
        hidden = {name.lower() for name in ward.hidden}

        def tells(*texts: str | None) -> bool:
            return bool(hidden) and any(_words(text, book) & hidden or text.lower() in hidden for text in texts if text)

        def leads_somewhere(key: ForeignKey) -> bool:
            return key.target in shown and shown[key.target].hidden.isdisjoint(key.target_columns)

        def prose(comment: str | None) -> str | None:
            words = set((comment or "").lower().replace(".", " ").replace(",", " ").split())
            return None if words & hidden or words & hidden_tables else comment

        return replace(
            table,
            columns=tuple(
                replace(column, comment=prose(column.comment)) if column.comment else column for column in table.columns
            ),
            comment=prose(table.comment),
            primary_key=() if tells(*table.primary_key) else table.primary_key,
            foreign_keys=tuple(key for key in table.foreign_keys if leads_somewhere(key) and not tells(*key.columns)),
            indexes=tuple(index for index in table.indexes if not tells(*index.columns, index.predicate)),
            checks=tuple(check for check in table.checks if not tells(check)),
            partition_key=None if tells(table.partition_key) else table.partition_key,
            parents=tuple(parent for parent in table.parents if parent in shown),
            definition=None if ward.reads_ruled or ward.marked else table.definition,
            row_estimate=None if ward.limits_rows else table.row_estimate,
            size_bytes=None if ward.limits_rows else table.size_bytes,
        )

    return replace(book.catalog, tables={key: narrowed(ward) for key, ward in shown.items()})


def _words(sql: str, book: Rulebook) -> set[str]:
    try:
        return {lexeme.name.lower() for lexeme in lex(sql, book.dialect)}
    except Refusal:  # a column's bare name, with a quote in it
        return set()
