"""An admin's look at the data as a role sees it."""

from dataclasses import replace
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, ValidationError

from sqlward.config.models import Config
from sqlward.config.section import Scalar
from sqlward.errors import FORBIDDEN, INVALID_ARGUMENT, Refusal
from sqlward.policy.callers import Caller
from sqlward.tools.params import choices_hint, shown

VIEW_AS_HEADER = "sqlward-view-as"

_FORM = 'Send a role, or {"role": "manager", "attributes": {"region": "north"}}, percent-encoded if not ASCII.'


class View(BaseModel):
    model_config = ConfigDict(extra="forbid")

    role: str
    attributes: dict[str, Scalar | list[Scalar]] = {}


def viewed_as(caller: Caller, header: str | None, config: Config) -> Caller:
    """The caller under the role that the header names. Name and limits stay the admin's; nothing can be changed."""
    if header is None:
        return caller
    if not caller.admin:
        raise Refusal(FORBIDDEN, "Only an admin may view as a role.", "Leave out the Sqlward-View-As header.")
    try:
        text = unquote(header.encode("latin-1").decode(), errors="strict").strip()
        view = View.model_validate_json(text) if text.startswith("{") else View(role=text)
    except ValidationError, UnicodeError:
        raise Refusal(INVALID_ARGUMENT, "The Sqlward-View-As header cannot be read.", _FORM) from None
    if view.role not in (roles := role_names(config)):
        raise Refusal(INVALID_ARGUMENT, f"There is no role {shown(view.role)}.", choices_hint(view.role, roles))
    return replace(caller, role=view.role, attributes=view.attributes, admin=False, read_only=True)


def role_names(config: Config) -> list[str]:
    return list(dict.fromkeys(name for database in config.databases.values() for name in database.roles))
