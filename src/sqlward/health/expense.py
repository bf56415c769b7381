"""How much a statement may cost, and what its caller is told when it would cost more."""

from collections import defaultdict
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.errors import Code, Refusal
from sqlward.health.cost import Cost, steps_of
from sqlward.health.sizes import tables_behind
from sqlward.policy.access import Prepared

TOO_EXPENSIVE = Code("too_expensive", 400, "The statement's plan would read or join far too many rows.")

_DEFAULT_SCAN_ROWS = 10_000_000
_JOINED_PER_SCANNED = 10  # a row that is already in memory is that much cheaper
_JOINED_WHERE_MADE_TO_SCAN = 1_000_000_000
_MOST_NAMED = 8


class Allowance(NamedTuple):
    scanned: float
    joined: float
    plain: float  # the most rows for which no plan is asked
    setting: str

    def covers(self, cost: Cost) -> bool:
        if self.scanned == inf:
            return cost.blown < self.joined
        return cost.scanned <= self.scanned and cost.handled < self.joined


@lru_cache(1_024)
def allowance_of(scan_rows: int | None, setting: str, made_to_scan: bool) -> Allowance:
    if scan_rows is None and made_to_scan:
        return Allowance(inf, _JOINED_WHERE_MADE_TO_SCAN, _JOINED_WHERE_MADE_TO_SCAN - 1, setting)
    rows = scan_rows or _DEFAULT_SCAN_ROWS
    return Allowance(rows, rows * _JOINED_PER_SCANNED, rows, setting)


def too_expensive(prepared: Prepared, cost: Cost, allowance: Allowance) -> Refusal:
    catalog, visible = prepared.approved.catalog, prepared.access.visible
    is_scan = cost.scanned > allowance.scanned and cost.blown < allowance.joined
    if is_scan:
        by_table: dict[TableKey, float] = defaultdict(float)
        for key, rows in cost.scans.items():
            by_table[whole_of(catalog, key)] += rows
        keys, estimate, limit = [max(by_table, key=by_table.__getitem__)], cost.scanned, allowance.scanned
    else:
        keys = [whole_of(catalog, step.table) for step in steps_of(cost.heaviest) if step.table]
        estimate, limit = max(cost.blown, cost.handled), allowance.joined
    # Under row rules, which table weighs most rests on hidden rows as much as the estimate does.
    is_open = shows_figures(prepared, cost)
    own = [source.table.key for source in prepared.plan.lineage.references if source.table]
    tables = [visible.tables[key] for key in dict.fromkeys(keys if is_open and keys else own) if key in visible.tables]
    labels = [catalog.label(table.key) for table in tables[:_MOST_NAMED]] or sorted(prepared.plan.tables)[:_MOST_NAMED]
    names = ", ".join(labels)
    details: dict[str, Any] = {"tables": labels, "setting": allowance.setting}
    if not is_open:
        message = f"The statement would read or join too many rows of {names}."
    else:
        details |= {"estimated_rows": rounded(estimate), "limit": int(limit)}
        work = "read about {:,} rows of {} without an index" if is_scan else "go through about {:,} rows to join {}"
        message = f"The statement would {work.format(rounded(estimate), names)}; the limit is {int(limit):,}."
    steps = (
        ["Join each table on a key, or filter before joining."] if len(own) > 1 and not (is_open and is_scan) else []
    )
    indexed = {label: columns for label, t in zip(labels, tables, strict=False) if (columns := indexed_columns(t))}
    if indexed:
        details["indexed_columns"] = indexed
        listed = "; ".join(f"{label}: {', '.join(columns)}" for label, columns in indexed.items())
        steps.append(f"Filter on an indexed column, with no function round it ({listed}).")
    elif not steps:
        steps.append("Ask for less, or work on a sample: FROM (SELECT ... LIMIT n).")
    remedy = "" if allowance.scanned == inf else "add an index (`sqlward advise`) or "
    steps.append(f"An administrator can {remedy}raise {allowance.setting}.")
    return Refusal(TOO_EXPENSIVE, message, " ".join(steps), risk="high", details=details)


def shows_figures(prepared: Prepared, cost: Cost) -> bool:
    """Whether the caller may see every row of every table on which the statement rests."""
    book = prepared.access.book
    if not book.confined:
        return True
    scanned = (book.catalog.tables.get(whole_of(book.catalog, key)) for key in cost.scans)
    tables = [*tables_behind(prepared), *filter(None, scanned)]
    return not book.uses_row_security and all(book.allows(t) and not book.ward(t).limits_rows for t in tables)


def whole_of(catalog: Catalog, key: TableKey) -> TableKey:
    """The table of which this is a partition, or else itself."""
    while (table := catalog.tables.get(key)) and table.is_part and table.parents:
        key = table.parents[0]
    return key


def indexed_columns(table: Table) -> list[str]:
    """Those with which an index starts, and on which the caller may filter."""
    firsts = [*table.primary_key[:1], *(index.columns[0] for index in table.indexes if not index.predicate)]
    masked = {column.name for column in table.columns if column.mask}
    return [name for name in dict.fromkeys(firsts) if name not in masked][:_MOST_NAMED]


def rounded(rows: float) -> int:
    """To three figures, which is more than an estimate deserves."""
    return int(float(f"{min(1e18, rows):.3g}"))
