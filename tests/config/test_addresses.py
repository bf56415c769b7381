import pytest

from sqlward.config.addresses import name_for, without_secrets


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("data/My Shop.sqlite3", "My_Shop"),
        ("year=2026/shop.db", "shop"),
        ("postgresql://app:a/b@db:5432/shop?sslmode=require", "shop"),
        ("postgresql://app:hunter2@db", "postgresql"),
        ("postgresql:///?host=/run/postgresql&dbname=shop", "shop"),
        ("host=db dbname='shop' password=x", "shop"),
        ("sqlite:///taken.db", "taken_2"),
    ],
)
def test_names(address, name):
    assert name_for(address, {"taken"}) == name


@pytest.mark.parametrize(
    ("address", "left"),
    [
        ("postgresql://app:hunter2@db:5432/shop", "postgresql://app@db:5432/shop"),
        ("postgresql://app:a@b#c/d%?e@db/shop", "postgresql://app@db/shop"),
        (
            "postgresql://me@corp:hunter2@db/shop?application_name=a@b",
            "postgresql://me@corp@db/shop?application_name=a@b",
        ),
        ("postgresql://db:5432/shop?user=me@corp", "postgresql://db:5432/shop?user=me@corp"),
        ("postgresql://app@a:1,b:2/shop?user=me@corp", "postgresql://app@a:1,b:2/shop?user=me@corp"),
        ("postgresql://[::1]:5432/shop?password=a@b&sslmode=require", "postgresql://[::1]:5432/shop?sslmode=require"),
        ("postgresql://db/shop?sslpassword=x&pass%77ord=y", "postgresql://db/shop?sslpassword=SSLPASSWORD"),
        ("postgresql://app:${PW}@db/shop", "postgresql://app:${PW}@db/shop"),
        (r"host=db password = 'a \' b' passfile=/x", "host=db  passfile=/x"),
        ("password=a://b dbname=shop", "dbname=shop"),
        ("a:b@c.db", "a:b@c.db"),
    ],
)
def test_secrets_are_taken_out(address, left):
    assert without_secrets(address, str.upper)[0] == left
