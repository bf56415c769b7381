"""Changes that wait for a person. They are kept in the state store, so any worker or replica can finish one."""

import json
import secrets
from dataclasses import dataclass
from typing import Any, Literal, Self

from sqlward.changes.codes import ALREADY_DONE, CONFLICT, DECLINED
from sqlward.changes.images import digest
from sqlward.changes.preview import Preview
from sqlward.config.addresses import without_secrets
from sqlward.errors import FORBIDDEN, NOT_FOUND, Refusal
from sqlward.policy.callers import Caller
from sqlward.road import Database
from sqlward.state.store import Quota, Store
from sqlward.tools.deployment import Deployment
from sqlward.tools.params import shown

# Who may confirm it, besides an administrator: the person whom the client asks, the calling program, or nobody.
Way = Literal["elicitation", "second call", "approval"]

_PENDING, _ASKED, _OUTCOME = "change:1:pending:", "change:1:asked:", "change:1:outcome:"
_MOST_FOR_A_CALLER = 100
_APPLYING, _DECLINED, _VOID = "applying", "declined", "void"  # any other outcome is a transaction's id


def new_id() -> str:
    return f"chg_{secrets.token_hex(8)}"


def place_of(database: Database) -> str:
    """Several configs may share a state folder, and give different databases the same name."""
    url = without_secrets(database.primary.config.url.get_secret_value(), lambda _: "")[0]
    return digest(database.name, url)


@dataclass(frozen=True, slots=True)
class Pending:
    id: str
    database: str
    place: str
    caller: str
    role: str | None
    attributes: dict[str, Any] | None  # None for a configured caller, who is looked up again
    way: Way
    request: dict[str, Any]
    request_digest: str
    rows_digest: str
    preview: Preview
    at: str
    expires_at: str

    def dump(self) -> str:
        """As text, since a store's own JSON may not hold every number that a caller sends."""
        fields = {name: getattr(self, name) for name in self.__slots__}
        return json.dumps(fields | {"preview": self.preview.as_json()}, default=str)

    @classmethod
    def load(cls, text: str) -> Self:
        kept = json.loads(text)
        return cls(**kept | {"preview": Preview(**kept["preview"])})

    def is_of(self, caller: Caller) -> bool:
        return (self.caller, self.role) == (caller.name, caller.role)

    def requester(self, deployment: Deployment) -> Caller:
        if self.attributes is not None:
            return Caller(self.caller, self.role, self.attributes)
        if self.caller in deployment.config.callers and self.is_of(caller := deployment.caller(self.caller)):
            return caller
        raise Refusal(FORBIDDEN, f"{self.caller} no longer has the role that asked for this.", "Reject the change.")


class Waiting:
    """The journal's key is what makes a change apply once. An outcome here settles a yes and a no that cross."""

    def __init__(self, deployment: Deployment) -> None:
        self._databases = deployment.databases
        self._store: Store = deployment.store

    async def keep(self, pending: Pending) -> Pending:
        """This change, or the same one if it is waiting already."""
        seconds, asked = self._seconds(pending), digest(pending.place, pending.request_digest, pending.rows_digest)
        key = f"{_ASKED}{asked}:{pending.way}"
        earlier = await self._store.get(key)
        if earlier and (text := await self._store.get(_PENDING + earlier)) and not await self._outcome(earlier):
            return Pending.load(text)
        quota = Quota(f"change:{pending.caller}", 2 * _MOST_FOR_A_CALLER)
        await self._store.put(_PENDING + pending.id, pending.dump(), seconds, quota)
        await self._store.put(key, pending.id, seconds, quota)
        return pending

    async def get(self, change_id: str) -> Pending:
        is_id = change_id.isascii() and change_id.isidentifier()
        text = await self._store.get(_PENDING + change_id) if is_id else None
        if text and self._is_ours(pending := Pending.load(text)):
            return pending
        raise not_waiting(change_id)

    async def all(self) -> list[Pending]:
        """Newest first."""
        settled = await self._store.items(_OUTCOME)
        kept = map(Pending.load, (await self._store.items(_PENDING)).values())
        waiting = [pending for pending in kept if self._is_ours(pending) and _OUTCOME + pending.id not in settled]
        return sorted(waiting, key=lambda pending: pending.at, reverse=True)

    async def start(self, pending: Pending) -> str | None:
        """The id of its transaction, if it was applied before. The claim lapses, in case its holder is killed."""
        seconds = 2 * self._databases[pending.database].config.limits.timeout_seconds
        await self._store.add(_OUTCOME + pending.id, _APPLYING, seconds)
        outcome = await self._outcome(pending.id) or _APPLYING
        if outcome in (_DECLINED, _VOID):
            raise _settled(outcome)
        return None if outcome == _APPLYING else outcome

    async def finish(self, pending: Pending, transaction_id: str | None) -> None:
        """With no transaction, the change is void."""
        await self._store.put(_OUTCOME + pending.id, transaction_id or _VOID, self._seconds(pending))

    async def release(self, pending: Pending) -> None:
        await self._store.take(_OUTCOME + pending.id)

    async def decline(self, pending: Pending) -> None:
        await self._store.add(_OUTCOME + pending.id, _DECLINED, self._seconds(pending))
        if (outcome := await self._outcome(pending.id)) not in (_DECLINED, _VOID):
            raise _settled(outcome or _APPLYING)

    async def _outcome(self, change_id: str) -> str | None:
        outcome: str | None = await self._store.get(_OUTCOME + change_id)
        return outcome

    def _is_ours(self, pending: Pending) -> bool:
        database = self._databases.get(pending.database)
        return bool(database and place_of(database) == pending.place and pending.role in database.config.roles)

    def _seconds(self, pending: Pending) -> float:
        return self._databases[pending.database].config.writes.confirm_minutes * 60


def not_waiting(change_id: str) -> Refusal:
    hint = "It may have expired. Send the change again, for a new preview."
    return Refusal(NOT_FOUND, f"No change {shown(change_id)} is waiting.", hint)


def declined() -> Refusal:
    return Refusal(
        DECLINED, "A person declined the change, so nothing was changed.", "Ask them what they want instead."
    )


def applied_before(transaction_id: str) -> Refusal:
    message = f"The change was applied before, as {transaction_id}, and is not applied again."
    return Refusal(ALREADY_DONE, message, "Roll it back to undo it.", details={"transaction_id": transaction_id})


def _settled(outcome: str) -> Refusal:
    if outcome == _DECLINED:
        return declined()
    if outcome == _VOID:
        return Refusal(CONFLICT, "That confirmation is void.", "Send the change again, for a new preview.")
    if outcome == _APPLYING:
        return Refusal(CONFLICT, "The change is being applied.", "Roll it back afterwards.", retry_after=1)
    return applied_before(outcome)
