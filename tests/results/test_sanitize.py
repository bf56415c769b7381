import json
import random
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlward.catalog.model import Kind
from sqlward.results.budget import CUT_MARK
from sqlward.results.model import ResultColumn, Rows, Window
from sqlward.results.reply import Reply
from sqlward.results.sanitize import redact_string, redact_text

CARD = "4111111111111111"
FILL = "a1B2c3D4e5"
SECRETS = [
    CARD,
    "4111 1111 1111 1111",
    "5555-5555-5555-4444",
    "2223003122003222",
    "378282246310005",
    "3782 822463 10005",
    "6011111111111117",
    "6200000000000005",
    "4222222222222",
    "078-05-1120",
    "11010519491231002X",
    "AKIA" + "IOSFODNN7EXAMPLE",
    "AIza" + FILL * 3 + "abcde",
    "ghp_" + FILL * 4,
    "github_pat_" + FILL * 4,
    "glpat-" + FILL * 2,
    "sk_live_" + FILL * 3,
    "sk-proj-" + FILL * 4,
    "sk-" + FILL * 4,
    "xoxb-1234-5678-" + FILL,
    f"SG.{FILL * 3}.{FILL * 4}",
    "hf_" + FILL * 4,
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln",
    "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIE\nabc=\n-----END RSA PRIVATE KEY-----",
]


def sanitized(cell, kind="text", element=None, skip=frozenset(), window=None):
    rows = Rows([ResultColumn("note", kind, Kind(kind), element and Kind(element))], [(None,), (cell,)], window=window)
    redact_text(rows, skip)
    return rows


@pytest.mark.parametrize("frame", ["{}", "paid with {}.", "卡号{}，谢谢", "x:{}\ny", "({})", "a - {} - b"])
@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:12])
def test_secrets_are_redacted(secret, frame):
    rows = sanitized(frame.format(secret))
    assert rows.rows[1] == (frame.format("[REDACTED]"),)
    assert [note.code for note in rows.notes] == ["redacted"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4111 1111 1111 1111 123", "[REDACTED] 123"),
        ("4111 1111 1111 1111 12/27", "[REDACTED] 12/27"),
        ("4111 1111 1111 1111 12.50 paid", "[REDACTED] 12.50 paid"),
        ("4111 1111 1111 1111 2024-01-05", "[REDACTED] 2024-01-05"),
        ("4111 1111 1111 1111 1500.00", "[REDACTED] 1500.00"),
        ("in 2024 4111 1111 1111 1111 5555 5555 5555 4444", "in 2024 [REDACTED] [REDACTED]"),
        ("ref 1234 4111 1111 1111 1111", "ref 1234 [REDACTED]"),
        (f"card-{CARD}", "card-[REDACTED]"),
        (f"12/27/{CARD}/123", "12/27/[REDACTED]/123"),
        ("postgres://app:p@ss@db/shop", "postgres://app:[REDACTED]@db/shop"),
        ("redis://:hunter2@db", "redis://:[REDACTED]@db"),
    ],
)
def test_only_the_secret_goes(text, expected):
    assert redact_string(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "gift card, password reset, sk-learn",
        "4111111111111112",
        "1234567812345670",
        f"ORD-{CARD}",
        f"0.{CARD}",
        f"1Z{CARD}",
        f"{CARD}000000",
        "9400 4111 1111 1111 1111 22",
        "41111111-1111-1111-1111-111111111111",
        "00000000-4111-1111-1111-111111111111",
        "000-12-3456, 555-123-4567, PO-123-45-6789, 2024-01-05",
        "110105194912310021",
        "https://example.com:8080/a@b and https://example.com:80?to=a@b",
        "task-a1B2c3D4e5a1B2c3D4e5a1B2c3D4e5",
        '{"password_changed_at": "2024-01-05", "password": null, "n": 1}',
    ],
)
def test_ordinary_text_is_untouched(text):
    rows = sanitized(text)
    assert (rows.rows[1], rows.notes) == ((text,), [])


def test_random_uuids_and_hashes_are_untouched():
    generator = random.Random(1)
    text = " ".join(
        f"{uuid.UUID(int=generator.getrandbits(128))} {generator.randbytes(32).hex()}" for _ in range(5_000)
    )
    assert redact_string(text) == text


@pytest.mark.parametrize("kind", ["json", "text", "other"])
@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (f'{{"n": {CARD}, "m": 1.10}}', '{"n": "[REDACTED]", "m": 1.10}'),
        (f'["a\\n{CARD}"]', '["a\\n[REDACTED]"]'),
        ('{"apiKey": "x", "b": "y"}', '{"apiKey": "[REDACTED]", "b": "y"}'),
        ('{"password": {"a": [1, "x"]}, "b": 2}', '{"password": {"a": ["[REDACTED]", "[REDACTED]"]}, "b": 2}'),
        ('{"password": true, "b": {"password": 5}}', '{"password": true, "b": {"password": "[REDACTED]"}}'),
        (r'{"a": "{\"password\": \"x\"}"}', r'{"a": "{\"password\": \"[REDACTED]\"}"}'),
        ('{"password": "cut sho', '{"password": "[REDACTED]"'),
    ],
)
def test_json_cells(cell, expected, kind):
    assert sanitized(cell, kind).rows[1] == (expected,)


documents = st.recursive(
    st.sampled_from([*SECRETS, int(CARD), None, True, "x://a:b@c"])
    | st.text(max_size=5)
    | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["password", "a", CARD]), inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(documents, st.sampled_from([None, 1]))
def test_json_stays_valid(document, indent):
    (cell,) = sanitized(json.dumps(document, indent=indent), "json").rows[1]
    shown = str(json.loads(cell))
    assert not [secret for secret in SECRETS if secret[:20] in shown]


def test_arrays():
    rows = sanitized(f'{{a,{CARD},"x {CARD}",NULL}}', "array", "text")
    assert Reply(rows).data[1] == {"note": ["a", "[REDACTED]", "x [REDACTED]", None]}
    assert sanitized(f"{{{CARD}}}", "array", "integer").notes == []


def test_numbers_and_skipped_columns_are_not_scanned():
    assert sanitized(CARD, "integer").rows[1] == sanitized(CARD, skip=frozenset({0})).rows[1] == (CARD,)


def test_a_cell_that_the_engine_cut_is_still_marked_when_redaction_shrinks_it():
    text = Reply(sanitized((f"{CARD} " * 100)[:1_001], window=Window(100, 1_000))).text
    assert CUT_MARK in text
    assert "4111" not in text


@pytest.mark.parametrize(
    "unit", ["1", "1111 ", "1111-", "eyJ", "eyJaaaaaaaaa.", "://a:", "sk-", '"a', '{"password":', "\\", "-----BEGIN "]
)
@pytest.mark.timeout(60)
def test_long_repetitions_finish(unit):
    assert sanitized(f'["{CARD}", ' + unit * 100_000 + "x @").rows[1][0].startswith('["[REDACTED]"')
