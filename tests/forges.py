"""A real HTTP server on loopback that answers as a forge does."""

import hashlib
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    status: int


class Forge(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.replies = {}
        self.is_closing = threading.Event()

    def answer(self, path, body=None, status=200, headers=None):
        """Answer `path` with bytes, with a value as JSON, or by calling `body` with the stream."""
        if not (isinstance(body, bytes) or callable(body)):
            body = json.dumps(body).encode()
        self.replies[path] = (status, body, headers or {})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, headers = self.server.replies.get(self.path, (404, b"{}", {}))
        if status == 200 and not callable(body):
            headers = {"ETag": f'W/"{hashlib.sha1(body).hexdigest()}"', **headers}
            if self.headers["If-None-Match"] == headers["ETag"]:
                status, body = 304, b""
        self.server.requests.append(Request(self.path, self.headers, status))
        with suppress(ConnectionError):
            if callable(body):
                body(self.wfile)
                return
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@contextmanager
def serving():
    with Forge() as forge:
        threading.Thread(target=forge.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield forge
        finally:
            forge.is_closing.set()
            forge.shutdown()
