from concurrent.futures import ThreadPoolExecutor

from sqlward.config.models import Config
from sqlward.config.state import hash_key, state_dir


def test_the_hash_key_is_made_once_and_kept_private(tmp_path):
    config = Config(state_dir=tmp_path / "a")
    with ThreadPoolExecutor(8) as pool:
        (key,) = set(pool.map(hash_key, [config] * 8))
    assert key != hash_key(Config(state_dir=tmp_path / "b"))
    folder = state_dir(config)
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600]


def test_a_configured_key_is_used():
    assert hash_key(Config(hash_key="mine")) == "mine"
