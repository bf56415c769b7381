"""Finding card numbers, national ids and keys in plain text, in linear time."""

import re
import string

REDACTED = "[REDACTED]"

# Issuer prefixes, each with the lengths that its cards have.
_ISSUED = re.compile(
    r"""4(?:\d{12}|\d{15}|\d{18})                                           # Visa
      | (?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}    # Mastercard
      | 220[0-4]\d{12}                                                      # Mir
      | 3[47]\d{13}                                                         # American Express
      | 3(?:0[0-5]|[689]\d)(?:\d{11}|\d{13})                                # Diners Club
      | 35(?:2[89]|[3-8]\d)\d{12}                                           # JCB
      | 6(?:011|4[4-9]\d|5\d\d)\d{12}                                       # Discover
      | 62\d{14,17}                                                         # UnionPay
    """,
    re.VERBOSE,
)
# A whole run of digits, so that a part of a longer number, a fraction or a code such as ORD-... is not taken for one.
_NUMBER = re.compile(
    r"""(?=\d)(?:(?<![\w-])(?<!\d\.)|(?<=[^\w-]-)|(?<=^-)|(?<=--)|(?<=card-)|(?<=visa-)|(?<=\bcc-)|(?<=ssn-))
        (?: (?P<ssn>(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4})(?!-?\w|\.\d)
          | (?P<unbroken>\d{13,19}+x?)(?!\w|\.\d|-\d{5})
          | (?P<grouped>\d{4}(?:[ -]\d{4,6}+(?!\w))++(?:[ -]\d{1,3}(?!\w))?)
        )""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_PARCEL = re.compile(r"(?:9[1-6]|61)\d{18,20}|420\d{27,31}")  # USPS and FedEx print these in groups of four too
_GROUP = re.compile(r"\d+")
_CHINESE_ID = re.compile(r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])\d{3}[\dXx]")
_KEY = re.compile(
    r"""(?<![\w-])(?:
          (?:AKIA|ASIA)[A-Z0-9]{16}(?!\w)                                   # AWS
        | AIza[\w-]{35,}+ | ya29\.[\w-]{30,}+                               # Google
        | gh[pousr]_[A-Za-z0-9]{30,}+ | github_pat_\w{30,}+ | glpat-[\w-]{20,}+
        | [sr]k_(?:live|test)_[A-Za-z0-9]{16,}+ | whsec_[A-Za-z0-9]{24,}+   # Stripe
        | sk-(?:proj|ant|svcacct|admin|live|test)-[\w-]{16,}+ | sk-[A-Za-z0-9]{20,}+
        | xox[abeprs]-[A-Za-z0-9-]{15,}+                                    # Slack
        | SG\.[\w-]{20,}+\.[\w-]{20,}+                                      # SendGrid
        | (?:npm|hf)_[A-Za-z0-9]{30,}+ | pypi-AgE[\w-]{30,}+ | shp(?:at|ss)_[0-9a-f]{32}
        | eyJ[\w-]{8,}+\.[\w-]{3,}+\.[\w-]*+                                # JWT
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z0-9 ]{1,40}-----|\Z)", re.DOTALL
)
_URL_PASSWORD = re.compile(r"""(://[^\s:/?#"\\]*+:)[^\s/?#"\\]+(?=@)""")

_DIGITS = bytes.maketrans(string.digits.encode(), b"0" * 10)
_KEY_CHARACTERS = bytes.maketrans((string.ascii_letters + string.digits + "_-").encode(), b"a" * 64)
_SHORTEST_NUMBER = b"0" * 13
_SHORTEST_KEY_RUN = b"a" * 11


def may_hold_secret(text: str) -> bool:
    """A quick look, for a whole column at once. False means that `redact_plain` would change nothing."""
    if len(text) < 6:
        return False
    raw = text.encode(errors="replace")
    if _SHORTEST_NUMBER in raw.translate(_DIGITS, b" -"):
        return True
    if "-" in text and (b"000-00-0000" in raw.translate(_DIGITS) or "-----BEGIN" in text):
        return True
    if "@" in text and "/" in text and "://" in text:
        return True
    if _SHORTEST_KEY_RUN not in raw.translate(_KEY_CHARACTERS):
        return False
    return any(mark in text for letter, marks in _KEY_MARKS if letter in text for mark in marks)


# Every key holds one of these. They are grouped under a rare character, which is far quicker to look for.
_KEY_MARKS = (
    ("I", ("AKIA", "ASIA", "AIza")),
    ("J", ("eyJ",)),
    ("G", ("SG.",)),
    (".", ("ya29.",)),
    ("-", ("sk-", "xox", "glpat-", "pypi-")),
    ("_", ("gh", "github_", "k_live_", "k_test_", "whsec_", "npm_", "hf_", "shp")),
)


def redact_plain(text: str) -> str:
    if not may_hold_secret(text):
        return text
    text = _PRIVATE_KEY.sub(REDACTED, text)
    text = _URL_PASSWORD.sub(rf"\1{REDACTED}", text)
    return _NUMBER.sub(_redact_number, _KEY.sub(REDACTED, text))


def _redact_number(match: re.Match[str]) -> str:
    text = match[0]
    if match["grouped"]:
        return _redact_groups(text)
    return REDACTED if match["ssn"] or _is_card(text) or _is_chinese_id(text) else text


def _redact_groups(text: str) -> str:
    """Cards anywhere in a run of groups: a year, a security code or another card may stand next to one."""
    groups = list(_GROUP.finditer(text))
    digits = [group[0] for group in groups]
    if _PARCEL.fullmatch("".join(digits)):
        return text
    parts: list[str] = []
    first = done = 0
    while first < len(groups):
        ends = (end for end in (first + 4, first + 5, first + 3) if end <= len(groups))
        if end := next((end for end in ends if _is_card("".join(digits[first:end]))), None):
            parts += [text[done : groups[first].start()], REDACTED]
            done = groups[end - 1].end()
        first = end or first + 1
    return "".join(parts) + text[done:]


def _is_card(digits: str) -> bool:
    if not _ISSUED.fullmatch(digits):
        return False
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0


def _is_chinese_id(text: str) -> bool:
    if not _CHINESE_ID.fullmatch(text):
        return False
    values = [10 if character in "Xx" else int(character) for character in text]
    return sum(value << place for place, value in enumerate(reversed(values))) % 11 == 1  # ISO 7064, MOD 11-2
