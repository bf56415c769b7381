"""Callers that an identity provider vouches for."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from sqlward.config.http import JwtConfig
from tests.support.serving import MODERN, HttpServer, StdioServer, query, wait_until, write_config

ISSUER, AUDIENCE = "https://id.example.com/", "https://db.example.com/mcp"
KEYS = {
    "RS256": rsa.generate_private_key(65_537, 2_048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate(),
}
SHARED_SECRET = "s" * 32
LABELS = query(1, "SELECT label FROM fruit ORDER BY id", MODERN)


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), KeysHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/keys"
        self.fetches = 0
        self.is_down = False
        self.keys = [{**jwt.get_algorithm_by_name("HS256").to_jwk(SHARED_SECRET, as_dict=True), "kid": "HS256"}]
        for algorithm, key in KEYS.items():
            self.publish(algorithm, algorithm, key)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def publish(self, key_id, algorithm, key):
        self.keys.append({**jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True), "kid": key_id})

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)


class KeysHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetches += 1
        self.send_response(500 if self.server.is_down else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"keys": self.server.keys}).encode())


def token(algorithm="RS256", key=None, kid="", **changes):
    claims = {"iss": ISSUER, "aud": AUDIENCE, "exp": time.time() + 600, "sub": "ana", "scope": "openid db:read"}
    claims |= {"realm": {"roles": ["offline", "picker"]}, "https://example.com/me": {"fruit": [3, 4]}} | changes
    claims = {name: value for name, value in claims.items() if value is not None}
    headers = {} if kid is None else {"kid": kid or algorithm}
    signing_key = None if algorithm == "none" else jwt.Key.load(key or KEYS[algorithm], algorithm)
    return jwt.encode(claims, signing_key, algorithm, headers)


def config_for(fruit, provider, **changes):
    roles = {"picker": {"rows": {"fruit": "id IN (:fruit)"}}, "owner": {}}
    settings = {"issuer": ISSUER, "audience": AUDIENCE, "jwks_url": provider.url, "scopes": ["db:read"]}
    settings |= {"role_claim": "realm.roles", "attributes": {"fruit": "https://example.com/me.fruit"}} | changes
    return {"databases": {"shop": {"url": fruit, "roles": roles}}, "jwt": settings}


def text_for(server, bearer):
    return server.post(LABELS, token=bearer).json()["result"]["content"][0]["text"]


@pytest.fixture(scope="module")
def server(fruit, tmp_path_factory):
    with Provider() as provider:
        config = config_for(fruit, provider) | {"callers": {"ana": {"role": "owner", "token": "ana-0123456789abcdef"}}}
        with HttpServer("--config", write_config(tmp_path_factory.mktemp("jwt") / "sqlward.yaml", config)) as server:
            yield server


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def path(fruit, provider, tmp_path):
    return write_config(tmp_path / "sqlward.yaml", config_for(fruit, provider))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"algorithm": "ES256"},
        {"algorithm": "EdDSA"},
        {"algorithm": "ES256", "kid": None},
        {"aud": ["other", AUDIENCE]},
        {"realm": {"roles": "picker"}},
        {"scope": None, "scp": ["db:read"]},
    ],
)
def test_claims_give_the_role_and_attributes(server, changes):
    assert text_for(server, token(**changes)) == "label\nlime\npear"


@pytest.mark.parametrize(
    ("changes", "status", "reason"),
    [
        ({"exp": 1}, 401, "expired"),
        ({"exp": time.time() - 1}, 401, "expired"),
        ({"exp": None}, 401, "lacks"),
        ({"exp": "soon"}, 401, "not valid"),
        ({"nbf": 2**33}, 401, "not valid yet"),
        ({"aud": "other"}, 401, "another audience"),
        ({"aud": None}, 401, "lacks"),
        ({"iss": "https://id.example.com"}, 401, "another issuer"),
        ({"iss": None}, 401, "lacks"),
        ({"sub": None}, 401, "`sub`"),
        ({"algorithm": "none", "kid": "RS256"}, 401, "not valid"),
        ({"algorithm": "HS256", "key": SHARED_SECRET}, 401, "not valid"),
        ({"kid": "HS256"}, 401, "not valid"),
        ({"algorithm": "ES256", "kid": "RS256"}, 401, "not valid"),
        ({"algorithm": "ES256", "key": ec.generate_private_key(ec.SECP256R1())}, 401, "not valid"),
        ({"scope": "openid db:reader"}, 403, "scope db:read"),
        ({"realm": None}, 403, "no role"),
        ({"realm": {"roles": ["offline", {}]}}, 403, "no role"),
        ({"realm": {"roles": ["picker", "owner"]}}, 403, "several roles"),
    ],
)
def test_refuses_a_token(server, changes, status, reason):
    response = server.post(LABELS, token=token(**changes))
    assert response.status_code == status
    assert reason in response.json()["error"]["message"]


@pytest.mark.parametrize(
    "bearer", ["a.b.c", "..", "e30.e30.", "eyJhbGciOltdfQ.e30.", "W10.e30.", "W1tb" * 3_000 + ".e30."], ids=range(6)
)
def test_refuses_what_is_no_token(server, bearer):
    assert server.post(LABELS, token=bearer).json()["error"]["code"] == "unauthenticated"


@pytest.mark.parametrize("me", [None, {"fruit": None}, {"fruit": {"id": 1}}, {"fruit": [1, None]}])
def test_a_missing_attribute_refuses_the_call(server, me):
    assert "missing_attribute" in text_for(server, token(**{"https://example.com/me": me}))


def test_a_client_can_find_out_how_to_get_a_token(server):
    challenge = server.post(LABELS).headers["www-authenticate"]
    assert 'scope="db:read"' in challenge
    metadata = server.http.get(challenge.split('resource_metadata="')[1].rstrip('"')).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (server.url, [ISSUER])
    assert metadata["scopes_supported"] == ["db:read"]
    assert 'error="insufficient_scope"' in server.post(LABELS, token=token(scope="")).headers["www-authenticate"]


def test_a_subject_is_not_the_configured_caller_of_that_name(server):
    session = server.open(token="ana-0123456789abcdef")
    assert server.post(query(1, "SELECT 1"), token=token(sub="ana"), headers=session).status_code == 404


def test_a_session_outlives_its_first_token(server):
    session = server.open(token=token(jti="first"))
    assert server.post(query(1, "SELECT 1"), token=token(jti="second"), headers=session).status_code == 200


def test_a_verified_token_still_expires(server):
    expiry = time.time() + 3
    bearer = token(exp=expiry)
    assert server.post(LABELS, token=bearer).status_code == 200
    wait_until(lambda: time.time() > expiry)
    assert "expired" in server.post(LABELS, token=bearer).json()["error"]["message"]


def test_a_new_key_is_fetched_but_made_up_ones_cause_no_flood(path, provider):
    with HttpServer("--config", path) as server:
        assert [server.post(LABELS, token=token(jti=str(n))).status_code for n in range(3)] == [200] * 3
        assert provider.fetches == 1
        provider.publish("next", "ES256", new_key := ec.generate_private_key(ec.SECP256R1()))
        assert server.post(LABELS, token=token("ES256", new_key, "next")).status_code == 200
        assert {server.post(LABELS, token=token("ES256", kid=f"k{n}")).status_code for n in range(30)} == {401}
        assert provider.fetches < 5


def test_without_keys_it_says_so_and_recovers(path, provider):
    provider.is_down = True
    with HttpServer("--config", path) as server:
        response = server.post(LABELS, token=token())
        assert (response.status_code, response.json()["error"]["code"]) == (503, "identity_provider_unavailable")
        provider.is_down = False
        wait_until(lambda: server.post(LABELS, token=token()).status_code == 200)
        assert provider.fetches == 2


def test_settings_follow_a_reload(path, fruit, provider):
    bearer = token(realm={"roles": ["staff", "board"]})
    with HttpServer("--config", path) as server:
        server.reload(
            path, config_for(fruit, provider, roles={"board": "owner", "staff": "picker"}, calls_per_minute=2)
        )
        assert "plum" in text_for(server, bearer)
        assert "rate_limited" in [text_for(server, bearer) for _ in range(3)][-1]
        assert "lime" in text_for(server, token(sub="ben", realm={"roles": ["staff"]}))
        server.reload(path, config_for(fruit, provider, audience="another"))
        assert server.post(LABELS, token=bearer).status_code == 401


def test_stdio_has_no_anonymous_caller_either(path):
    with StdioServer("--config", path) as server:
        assert server.exit_code() == 1
        assert "caller" in server.log


def test_keys_are_not_fetched_in_the_clear():
    with pytest.raises(ValueError, match="must start with https://"):
        JwtConfig(issuer=ISSUER, audience=AUDIENCE, jwks_url="http://id.example.com/keys")
