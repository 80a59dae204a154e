import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlparse

import pytest

from mapkit.sources import fetching, guides, usgs


class Archive(BaseHTTPRequestHandler):
    """Serves `server.pages`: bytes, dicts or functions of the query. `server.faults` spoil the next answers."""

    def do_GET(self):
        url = urlparse(self.path)
        self.server.calls.append((url.path, dict(self.headers), time.monotonic()))
        page, fault = self.server.pages.get(url.path), self.server.faults.pop(0) if self.server.faults else None
        if page is None or isinstance(fault, int):
            return self.send_error(fault or 404)
        page = page(dict(parse_qsl(url.query))) if callable(page) else page
        body = page if isinstance(page, bytes) else json.dumps(page).encode()
        tag = f'"{hash(body)}"'
        start = int(self.headers["Range"][6:-1]) if self.headers["If-Range"] == tag else 0
        self.send_response(206 if start else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", len(body) - start)
        self.end_headers()
        return self.wfile.write(body[start : start + len(body) // 10 if fault == "cut" else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """A local server in the place of every service."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Archive) as server:
        server.pages, server.faults, server.calls, server.url = {}, [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MAPKIT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(fetching, "WAITS", (0, 0))
        monkeypatch.setattr(fetching, "PAUSE", 0)
        for module, name in (
            (usgs, "INVENTORY"),
            (guides, "HYDROGRAPHY"),
            (guides, "TRANSPORTATION"),
            (guides, "OVERPASS"),
        ):
            monkeypatch.setattr(module, name, f"{server.url}/{name.lower()}")
        yield server
        server.shutdown()
