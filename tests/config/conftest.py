import pytest

from sqlward.config.loading import load_config


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads text or bytes as a config in a folder that is not the current one."""
    (tmp_path / "etc").mkdir()
    monkeypatch.chdir(tmp_path)

    def load(content, *databases):
        path = tmp_path / "etc" / "sqlward.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path, databases)

    return load
