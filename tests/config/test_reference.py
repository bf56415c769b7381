import re

from scripts.settings_reference import PAGE, page


def test_the_reference_is_up_to_date():
    assert PAGE.read_text("utf-8") == page(), "run `make docs`"


def test_the_example_loads(load, monkeypatch):
    monkeypatch.setenv("SHOP_URL", "shop.db")
    monkeypatch.setenv("ANA_TOKEN", "token")
    config = load(re.search(r"```yaml\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1])
    assert config.callers["ana"].attributes == {"region": "north"}
