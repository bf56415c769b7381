import subprocess
import sys

import pytest

from sqlward.config.models import DatabaseConfig
from sqlward.engines.registry import engine_name, open_engine
from sqlward.errors import Refusal


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("postgresql:///shop", "postgresql"),
        ("postgres://u@127.0.0.1/shop", "postgresql"),
        ("PostgreSQL+psycopg://u@127.0.0.1/shop", "postgresql"),
        ("dbname=shop sslmode=require", "postgresql"),
        ("sslmode=require host = 127.0.0.1", "postgresql"),
        ("sqlite:///shop.db", "sqlite"),
        ("file:shop.db", "sqlite"),
        ("exports/host=a/shop.db", "sqlite"),
        (r"C:\data\shop.db", "sqlite"),
    ],
)
def test_engine_name(url, name):
    assert engine_name(url) == name


def test_an_unknown_scheme_is_named_without_its_password():
    with pytest.raises(Refusal, match="oracle://") as caught:
        open_engine("shop", DatabaseConfig(url="oracle://u:hunter2@127.0.0.1/shop"))
    assert caught.value.code == "invalid_config"
    assert "hunter2" not in caught.value.message + caught.value.hint


def test_only_the_engine_in_use_is_imported():
    program = (
        "import sys; from sqlward.engines.registry import *; open_engine('a', DatabaseConfig(url='a.db'));"
        "print('psycopg' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
