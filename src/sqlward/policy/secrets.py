"""Column names that plainly mean a secret."""

import re
from functools import lru_cache

_WORD_EDGE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+")
_SECRET = re.compile(
    r"""(?:^|_)(?:
        [a-z]*(?:password|passwd) | pass_?(?:word|phrase|code) | pwd | (?:user|admin|db)_?pass
      | ^pass(?=_?hash) | pw(?=_?hash)
      | (?:client|app|api)?_?secret(?:_?(?:key|answer))? | ^credentials? | security_answer
      | (?:api|access|private|priv|signing|encryption|master|auth)_?key
      | (?:api|access|refresh|auth|oauth|bearer|session|id|reset|remember|csrf|jwt|verification|confirmation|invite
          |invitation|secret|security|login|recovery|activation|unlock|authentication|bot|github|slack|user)_?token
      | ^token | jwt | (?:otp|totp|mfa)_?(?:seed|key) | (?:recovery|backup)_codes
      | (?<!gift_)(?<!loyalty_)(?<!library_)(?<!member_)(?<!membership_)
        (?:credit_?|debit_?|bank_?)?card_?(?:number|num|no|pan)
      | ^(?:credit|debit)_?card | cc_?(?:number|num|no) | cvv2? | cvc2? | card_security_code
      | ssn | social_?security(?:_?(?:number|num|no))? | national_?(?:id|identity|insurance)(?:_?(?:number|num|no))?
      | passport_?(?:number|num|no) | id_?card(?:_?(?:number|num|no))? | aadhaa?r(?:_(?:number|no))?
      | \w*(?:密码|密钥|私钥|身份证号?码?|银行卡号)
    )(?:_?(?:hash|hashed|digest|salt|encrypted|enc|crypt|plain|plaintext|text|value|pem|raw|md5|sha\d*|bcrypt|old|new|\d+))*$""",
    re.VERBOSE,
)
_ABOUT_ONE = re.compile(r"(?:is|has|have|needs?|requires?|must|should|can|use|uses|force|allow|show|num|count)_")


@lru_cache(maxsize=65_536)
def is_secret_name(column_name: str) -> bool:
    """True for `password_hash` and `apiKey`; False for names about a secret, such as `password_changed_at`."""
    name = "_".join(filter(None, _WORD_EDGE.split(column_name[:256]))).lower()
    return bool(_SECRET.search(name)) and not _ABOUT_ONE.match(name)
