import asyncio

import pytest

from sqlward.config import watch
from sqlward.config.loading import load_config
from sqlward.errors import INVALID_CONFIG, Refusal

pytestmark = pytest.mark.anyio

GOOD = """\
callers: {ana: {role: clerk}}
databases:
  shop:
    url: shop.db
    description: ${NOTE:-first}
    roles:
      clerk:
        rows:
          orders: region = 1 AND shared
"""
SECOND = GOOD.replace("first", "second")


@pytest.fixture
async def after(tmp_path, monkeypatch, capsys):
    """Makes a change to a watched config, and gives what the watcher said and the description then in force."""
    monkeypatch.setattr(watch, "POLL_SECONDS", 0.02)
    path = tmp_path / "sqlward.yaml"
    path.write_text(GOOD.replace("first", "zeroth"))
    applied = [load_config(path)]

    async def apply(config):
        if config.databases["shop"].description == "unfit":
            raise Refusal(INVALID_CONFIG, "No such table.", "")
        applied.append(config)

    async def after(change):
        change(path)
        async with asyncio.timeout(20):
            while not (said := capsys.readouterr().err):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        return said, applied[-1].databases["shop"].description

    task = asyncio.create_task(watch.watch_config(path, (), apply, applied[0]))
    assert (await after(lambda path: path.write_text(GOOD)))[1] == "first"
    yield after
    task.cancel()


def rename_save(path):
    path.with_suffix(".new").write_text(SECOND)
    path.with_suffix(".new").replace(path)


def swap_link(path):
    path.with_name("v2.yaml").write_text(SECOND)
    path.with_name("link").symlink_to("v2.yaml")
    path.with_name("link").replace(path)


@pytest.mark.parametrize(
    "change", [rename_save, swap_link, lambda path: path.with_name(".env").write_text("NOTE=second")]
)
async def test_a_change_is_applied(after, change):
    assert (await after(change))[1] == "second"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda path: path.write_text("databases: ["), "not valid YAML"),
        (lambda path: path.write_text(""), "is empty"),
        (lambda path: path.write_text(GOOD.partition(" AND")[0]), "cut off"),
        (lambda path: path.write_text(SECOND.partition("\n")[2]), "no callers"),
        (lambda path: path.write_text(GOOD.replace("first", "unfit")), "No such table"),
        (lambda path: path.unlink(), "Cannot read"),
    ],
)
async def test_a_bad_file_leaves_the_last_good_one_until_it_is_mended(after, change, reason):
    said, in_force = await after(change)
    assert reason in said
    assert "last good config stays" in said
    assert in_force == "first"
    assert (await after(rename_save))[1] == "second"
