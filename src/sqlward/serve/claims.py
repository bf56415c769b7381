"""From a JWT to a caller: its signature, then its claims."""

import time
from collections.abc import Mapping
from typing import Any

import jwt

from sqlward.config.http import JwtConfig
from sqlward.config.models import Config
from sqlward.errors import FORBIDDEN, UNAUTHENTICATED, Code, Refusal
from sqlward.policy.callers import Caller, as_list
from sqlward.serve.keys import KeySet

INSUFFICIENT_SCOPE = Code("insufficient_scope", 403, "The token lacks an OAuth scope that the server requires.")

_ASYMMETRIC = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 30  # for a token that is fresh from a provider whose clock is ahead; expiry gets none
_FAULTS = {
    jwt.ExpiredSignatureError: "The token has expired.",
    jwt.ImmatureSignatureError: "The token is not valid yet.",
    jwt.InvalidAudienceError: "The token is meant for another audience.",
    jwt.InvalidIssuerError: "The token comes from another issuer.",
    jwt.MissingRequiredClaimError: "The token lacks an issuer, an audience or an expiry.",
}


def invalid_token(message: str = "The token is not valid.") -> Refusal:
    return Refusal(UNAUTHENTICATED, message, "Sign in again, or ask the server's administrator for a token.")


async def verified_claims(token: bytes, config: JwtConfig, keys: KeySet) -> dict[str, Any]:
    try:
        header = jwt.get_unverified_header(token)
        if header.get("alg") not in _ASYMMETRIC:
            raise invalid_token()
        for key in await keys.find(header.get("kid")):
            try:
                return _decode(token, key, config)
            except jwt.InvalidSignatureError, jwt.InvalidAlgorithmError:
                continue
    except jwt.PyJWTError as error:
        raise (invalid_token(_FAULTS[type(error)]) if type(error) in _FAULTS else invalid_token()) from None
    raise invalid_token()


def _decode(token: bytes, key: jwt.PyJWK, config: JwtConfig) -> dict[str, Any]:
    claims = jwt.decode(
        token,
        key,
        algorithms=_ASYMMETRIC,
        issuer=config.issuer,
        audience=config.audience,
        leeway=_CLOCK_SKEW_SECONDS,
        options={"require": ["exp", "iss", "aud"]},
    )
    if int(claims["exp"]) <= time.time():
        raise jwt.ExpiredSignatureError
    return claims


def caller_from(claims: Mapping[str, Any], settings: JwtConfig, config: Config) -> Caller:
    subject = _claim(claims, settings.name_claim)
    # Rate limits, sessions and the audit log go by name, so the provider must not be able to pick a configured one.
    name = f"jwt:{subject}"
    if type(subject) not in (str, int) or subject == "" or name in config.callers:
        raise invalid_token(f"The token has no usable `{settings.name_claim}` claim.")
    granted = {word for key in ("scope", "scp") for item in as_list(claims.get(key)) for word in str(item).split()}
    if missing := [scope for scope in settings.scopes if scope not in granted]:
        raise Refusal(INSUFFICIENT_SCOPE, f"The token lacks the scope {missing[0]}.", "Sign in again, asking for it.")
    role = _role(claims, settings, config)
    found = {attribute: _claim(claims, path) for attribute, path in settings.attributes.items()}
    # What is left out here refuses the calls that need it.
    attributes = {attribute: value for attribute, value in found.items() if _is_attribute(value)}
    return Caller(
        name, role, attributes, role in settings.admin_roles, settings.calls_per_minute, settings.concurrent_calls
    )


def _role(claims: Mapping[str, Any], settings: JwtConfig, config: Config) -> str:
    held = {value for value in as_list(_claim(claims, settings.role_claim)) if isinstance(value, str)}
    if settings.roles:
        roles = [role for value, role in settings.roles.items() if value in held][:1]
    else:
        known = {role for database in config.databases.values() for role in database.roles}
        roles = sorted(held & known.union(settings.admin_roles))
    if len(roles) > 1:
        message = f"The token holds several roles: {', '.join(roles)}."
        raise Refusal(FORBIDDEN, message, "Ask the server's administrator to rank them under `jwt.roles`.")
    if not roles:
        message = f"The token's `{settings.role_claim}` claim gives no role on this server."
        raise Refusal(FORBIDDEN, message, "Ask the server's administrator for access.")
    return roles[0]


def _claim(claims: Any, path: str) -> Any:
    """A dot in the path leads into a nested claim, unless it is part of a name, as in `https://example.com/roles`."""
    if not isinstance(claims, Mapping):
        return None
    if path in claims:
        return claims[path]
    nested = (_claim(claims[name], path[len(name) + 1 :]) for name in claims if path.startswith(f"{name}."))
    return next((value for value in nested if value is not None), None)


def _is_attribute(value: Any) -> bool:
    return value is not None and all(isinstance(item, str | int | float) for item in as_list(value))
