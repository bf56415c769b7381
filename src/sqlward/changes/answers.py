"""What a person and a model are told about a change."""

from typing import Any

from sqlward.changes.pending import Pending
from sqlward.changes.preview import Preview
from sqlward.results.answer import Answer
from sqlward.results.model import Note
from sqlward.road import Database

CONFIRM_PATH = "/mcp/v1/changes/{change_id}/confirm"

_FOR_A_MODEL = 1_500  # characters of rows
_FOR_A_PERSON = 8_000


def question(pending: Pending, most_characters: int = _FOR_A_PERSON) -> str:
    preview = pending.preview
    return f"{pending.caller} asks to {preview.summary}, in {pending.database}:\n\n{preview.lines(most_characters)}"


def waiting(pending: Pending) -> Answer:
    metadata = {"status": "pending", "change_id": pending.id, "expires_at": pending.expires_at}
    if pending.way == "second call":
        metadata["confirm_url"] = CONFIRM_PATH.format(change_id=pending.id)
        how = f"Show the rows to a person, then POST {metadata['confirm_url']}"
    else:
        how = f"Show the rows to a person, who applies it by running: sqlward approve {pending.id}"
    note = Note("pending", f"Nothing has changed yet. {how}")
    return _answer(f"Not applied yet: {pending.preview.summary}", pending.preview, [note], metadata)


def applied(transaction_id: str, preview: Preview, database: Database) -> Answer:
    notes = [Note("applied", f"rollback_change undoes it, with transaction_id {transaction_id}"), *_lag(database)]
    metadata = {"status": "applied", "transaction_id": transaction_id}
    return _answer(f"Applied: {preview.summary}", preview, notes, metadata)


def repeated(transaction_id: str, is_rolled_back: bool = False) -> Answer:
    since = ", and has been rolled back" if is_rolled_back else ""
    message = f"This call was applied before, with transaction_id {transaction_id}{since}."
    note = Note("already_applied", f"{message} To make the same change again, give it a new idempotency_key.")
    status = "rolled_back" if is_rolled_back else "applied"
    metadata = {"status": status, "transaction_id": transaction_id, "repeated": True}
    return Answer([], "Nothing more was changed.", notes=[note], metadata=metadata)


def unmatched() -> Answer:
    return Answer([], "No rows match, so nothing was changed.", metadata={"status": "unchanged", "rows_affected": 0})


def rejected(pending: Pending) -> Answer:
    return Answer([], f"Rejected: {pending.preview.summary}", metadata={"status": "declined", "change_id": pending.id})


def rolled_back(transaction_id: str, undoing: Preview, database: Database) -> Answer:
    metadata = {"status": "rolled_back", "transaction_id": transaction_id}
    return _answer(f"Rolled back {transaction_id}: {undoing.summary}", undoing, _lag(database), metadata)


def _answer(heading: str, preview: Preview, notes: list[Note], metadata: dict[str, Any]) -> Answer:
    metadata |= {"operation": preview.operation, "target": preview.target, "rows_affected": preview.row_count}
    if preview.operation == "update":
        metadata["before"] = preview.objects(preview.before)
    text = "\n".join(filter(None, [heading, preview.lines(_FOR_A_MODEL)]))
    return Answer(preview.objects(preview.rows), text, len(preview.rows) < preview.row_count, notes, metadata)


def _lag(database: Database) -> list[Note]:
    message = "Reads come from a replica, which may take a moment to show this."
    return [] if database.primary is database else [Note("replica_lag", message)]
