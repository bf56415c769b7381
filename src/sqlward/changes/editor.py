"""The changing of rows inside one transaction, and its exact undoing."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from sqlward.catalog.model import Column
from sqlward.changes.codes import CONFLICT, OUTSIDE_RULES
from sqlward.changes.images import Images, Row, as_set
from sqlward.changes.subject import Subject
from sqlward.engines.writing import Operation, SideEffects, Step, Violation, WriteTransaction
from sqlward.errors import INVALID_ARGUMENT, PERMISSION_DENIED, Refusal
from sqlward.results.model import Rows
from sqlward.results.sanitize import redact_string
from sqlward.results.text import clip

UNDONE_BY: dict[Operation, Operation] = {"insert": "delete", "update": "update", "delete": "insert"}
_NAMED_CONFLICTS = 5


class State(NamedTuple):
    """Some rows at one moment, locked."""

    images: Sequence[Row]
    seen: Rows  # those of them that the caller's rules let through, as the caller sees them


class Editor:
    def __init__(self, subject: Subject, transaction: WriteTransaction) -> None:
        self._subject = subject
        self._transaction = transaction
        self._effects: SideEffects | None = None

    async def run(self, *groups: Iterable[Step]) -> list[Rows]:
        """The rows of each group of steps, in one round trip."""
        listed = [list(group) for group in groups]
        outcomes = iter(await self._transaction.run(steps) if (steps := list(chain(*listed))) else ())
        parts = [[next(outcomes) for _ in group] for group in listed]
        return [Rows(part[0].columns if part else (), [row for one in part for row in one.rows]) for part in parts]

    async def state(self, keys: Sequence[Row], after: Iterable[Step] = ()) -> State:
        _, images, seen = await self.run(after, self._subject.lock_images(keys), self._subject.read_as_caller(keys))
        return State(images.rows, seen)

    async def change(
        self, operation: Operation, keys: Sequence[Row], values: Sequence[Mapping[Column, Any]], before: State
    ) -> State:
        """Write, then prove that the result is within the rules and that it can be undone."""
        subject = self._subject
        await self._require_contained(operation, keys, [column.name for row in values for column in row])
        if operation == "insert":
            keys = await self._insert(values)
            after = await self.state(keys)
        else:
            steps = subject.update(keys, values[0]) if operation == "update" else subject.delete(keys)
            after = await self.state(keys, steps)
        if len(after.seen.rows) < len(keys) and operation != "delete":
            raise outside_rules(subject) if subject.ward.limits_rows else subject.irreversible("its key finds no row")
        if len(after.images) != (0 if operation == "delete" else len(keys)):
            raise subject.irreversible("the database did not change exactly those rows")
        await self._rehearse_undo(operation, subject.images(before.images, after.images))
        return after

    async def undo(self, operation: Operation, images: Images, finally_: Iterable[Step] = ()) -> tuple[State, State]:
        """Put the rows back as they were, unless they have changed since. Gives their states before and after."""
        subject, keys = self._subject, images.keys()
        current = await self.state(keys)
        if as_set(current.images) != as_set(images.after) or len(current.seen.rows) != len(images.after):
            raise self._conflict(images, current)
        later = images.by_key(images.after)
        pairs = [(row, later[key]) for key, row in images.by_key(images.before).items() if key in later]
        changed = [(row, frozenset(images.differences(row, other))) for row, other in pairs]
        names = frozenset().union(*(names for _, names in changed))
        effects = await self._require_contained(UNDONE_BY[operation], keys, names)
        if operation == "update":
            steps: Iterable[Step] = [
                subject.restore(images.key_of(row), row, names | effects.self_updating)
                for row, names in changed
                if names
            ]
        else:
            steps = subject.delete(keys) if operation == "insert" else subject.reinsert(images.before)
        _, written, seen, _ = await self.run(steps, subject.lock_images(keys), subject.read_as_caller(keys), finally_)
        if as_set(written.rows) != as_set(images.before):
            raise subject.irreversible("the database does not take its old values back exactly")
        if len(seen.rows) != len(images.before):
            raise outside_rules(subject)
        return current, State(written.rows, seen)

    async def _insert(self, values: Sequence[Mapping[Column, Any]]) -> list[Row]:
        subject, keys = self._subject, []
        for row, outcome in zip(values, await self._transaction.run([*map(subject.insert, values)]), strict=True):
            given = {column.name: value for column, value in row.items() if value is not None}
            key = outcome.rows[0] if outcome.rows else [given.get(n, outcome.generated_key) for n in subject.key_names]
            if None in key:
                message = f"A new row of {subject.label} needs its key."
                raise Refusal(INVALID_ARGUMENT, message, f"Give a value for {', '.join(subject.key_names)}.")
            keys.append(key)
        return keys

    async def _rehearse_undo(self, operation: Operation, images: Images) -> None:
        await self.run([Step("SAVEPOINT rehearsal")])
        try:
            await self.undo(operation, images, [Step("ROLLBACK TO SAVEPOINT rehearsal")])
        except Violation as violation:
            reason = f"putting the rows back would break a {violation.constraint} constraint"
            raise self._subject.irreversible(reason) from None
        except Refusal as refusal:
            if refusal.code == PERMISSION_DENIED:
                hint = "Grant SELECT, INSERT, UPDATE and DELETE on the table."
                raise self._subject.irreversible("the database login may not undo it", hint) from None
            raise

    async def _require_contained(
        self, operation: Operation, keys: Sequence[Row], names: Collection[str]
    ) -> SideEffects:
        """Refuse a write that would make the database do anything beyond these rows."""
        subject = self._subject
        effects = self._effects = self._effects or await self._transaction.side_effects(subject.table)
        computed = {column.name for column in subject.table.columns if column not in subject.stored}
        touched = {*names, *computed, *effects.self_updating}

        def is_met(operations: Collection[Operation], columns: Collection[str]) -> bool:
            return operation in operations and (operation != "update" or not columns or not touched.isdisjoint(columns))

        for obstacle in effects.obstacles:
            # Also one that the undoing would set off, so that the rehearsal never does.
            if is_met(obstacle.operations, obstacle.columns) or (
                operation != "update" and UNDONE_BY[operation] in obstacle.operations
            ):
                raise subject.irreversible(f"it has {obstacle.what}")
        for cascade in effects.cascades:
            if is_met(cascade.operations, cascade.target_columns) and (
                not cascade.readable or (await self.run(subject.find_children(cascade, keys)))[0].rows
            ):
                visible = subject.access.visible
                child = visible.label(cascade.child) if cascade.child in visible.tables else "another table"
                raise subject.irreversible(f"it would cascade to rows of {child}", "Change those rows first.")
        return effects

    def _conflict(self, images: Images, current: State) -> Refusal:
        """Names no hidden or masked column, and tells nothing of a row that has left the caller's sight."""
        subject, left, found = self._subject, images.by_key(images.after), images.by_key(current.images)
        all_seen = len(current.seen.rows) == len(current.images)
        conflicts = []
        for key, row in images.by_key(images.before or images.after).items():
            if key not in left:
                what = "exists again" if key in found else None
            elif not all_seen:
                what = "may no longer be within your rules"
            elif key not in found:
                what = "may no longer be within your rules" if subject.ward.limits_rows else "was deleted"
            else:
                names = images.differences(left[key], found[key])
                shown = ", ".join(name for name in names if (c := subject.offered.column(name)) and not c.mask)
                what = (f"was changed in {shown}" if shown else "was changed") if names else None
            if what:
                cells = zip(images.key, images.key_of(row), strict=True)
                conflicts.append(", ".join(f"{name} = {clip(str(cell), 80)}" for name, cell in cells) + f" {what}")
        more = f"; and {len(conflicts) - _NAMED_CONFLICTS} more" if len(conflicts) > _NAMED_CONFLICTS else ""
        listed = redact_string("; ".join(conflicts[:_NAMED_CONFLICTS]))
        message = f"Rows of {subject.label} have changed since, so nothing was rolled back: {listed}{more}."
        return Refusal(CONFLICT, message, "Roll back the later changes first, or make a new change.")


def outside_rules(subject: Subject) -> Refusal:
    """Also for a missing parent, or the two answers would tell which hidden rows exist."""
    message = f"A row of {subject.label} would be outside your role's rules, or refer to a row that does not exist."
    return Refusal(OUTSIDE_RULES, message, "Give values that keep the row among those that you see.", risk="high")
