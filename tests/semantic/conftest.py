import json
import re
import threading
import zlib
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.needs import missing
from tests.support.servers import postgresql


@pytest.fixture(scope="session")
def pgvector():
    """A PostgreSQL that has the extension: `.ci/run` installs conda-forge's."""
    binaries = Path(__file__).parents[2] / ".tools/pgvector/bin"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(postgresql, "find_binaries", lambda: binaries if binaries.is_dir() else missing("pgvector"))
        server = postgresql.Server()
    with closing(server):
        yield server


def counted_words(text):
    vector = [0.0] * 256
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 256] += 1
    return vector


@pytest.fixture
def endpoint():
    """An OpenAI-compatible API on loopback, whose vectors count words. `texts` is all that it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            server.texts += filter(None, texts)
            data = [{"index": at, "embedding": counted_words(text)} for at, text in enumerate(texts)]
            is_right = (self.path, self.headers["authorization"]) == ("/v1/embeddings", "Bearer key-1234")
            self.send_response(server.statuses.pop() if server.statuses else 200 if is_right else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data[::-1]}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.texts, server.statuses = [], []
        server.settings = {"url": f"http://127.0.0.1:{server.server_port}/v1", "model": "words", "api_key": "key-1234"}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
