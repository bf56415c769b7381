import pytest

from sqlward import Gateway
from sqlward.config.models import Config
from sqlward.engines.duckdb.files import library, text


@pytest.fixture
def in_place(monkeypatch):
    """Treat every CSV file as a large one."""
    monkeypatch.setattr(text, "TIDIED_BYTES", 0)
    monkeypatch.setattr(library, "CONVERTED_BYTES", 0)


@pytest.fixture(params=["small", "large"])
def any_size(request):
    if request.param == "large":
        request.getfixturevalue("in_place")


class Served:
    def __init__(self, gateway):
        self.gateway = gateway

    def ask(self, sql, **arguments):
        return self.gateway.call("execute_sql", sql=sql, **arguments)

    def rows(self, sql):
        reply = self.ask(sql)
        assert reply.success, reply.text
        return [tuple(row.values()) for row in reply.data]

    def cells(self, sql):
        """The first column's type, and its values as the engine spells them."""
        reply = self.ask(sql)
        assert reply.success, reply.text
        return reply.result.columns[0].type, [row[0] for row in reply.result.rows]


@pytest.fixture
def serve(tmp_path):
    """`serve({name: content}, **files)` writes those files, and serves their folder."""
    opened = []

    def serve_folder(contents, role=None, **files):
        for name, content in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        database = {"url": str(tmp_path), "files": files, "roles": {"staff": role} if role else {}}
        config = {"databases": {"data": database}, "audit": {"enabled": False}}
        config["callers"] = {"ana": {"role": "staff"}} if role else {}
        opened.append(Gateway(config=Config.model_validate(config), caller="ana" if role else None))
        return Served(opened[-1])

    yield serve_folder
    for gateway in opened:
        gateway.close()
