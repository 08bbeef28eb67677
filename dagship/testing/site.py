"""A stand-in for a web site or API: a loopback server with files, and faults to order."""

import socket
import struct
import threading
from collections import defaultdict
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dagship.backports import Self

Reply = tuple[int, bytes]


class Site(ThreadingHTTPServer):
    """A server of `files` (path to bytes) that records the bodies of POST requests in `posts`.

    Each entry of `faults[path]` spoils one request. It is a status code, a pair of a status and a
    body, "reset", "short" (half the promised body) or "stall" (half, then silence).
    `absent[prefix]` is the status and body for a missing file below that prefix, instead of 404.
    A path without a query also stands for that path with any query.
    """

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files: dict[str, bytes] = {}
        self.faults: dict[str, list[int | str | Reply]] = defaultdict(list)
        self.absent: dict[str, Reply] = {}
        self.requests: list[tuple[str, Message]] = []
        self.posts: list[bytes] = []
        self.closing = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients that only ask whether a file exists hang up early."""


class _Handler(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        site = self.server
        site.requests.append((self.path, self.headers))
        bare = self.path.partition("?")[0]
        faults = site.faults[self.path] or site.faults[bare]
        fault = faults.pop(0) if faults else None
        body = site.files.get(self.path, site.files.get(bare))
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif isinstance(fault, int):
            self.send_error(fault)
        elif isinstance(fault, tuple):
            self._reply(*fault)
        elif body is None:
            replies = (reply for at, reply in site.absent.items() if self.path.startswith(at))
            self._reply(*next(replies, (404, b"")))
        else:
            self._reply(200, body, sent=len(body) // 2 if fault else None)
            if fault == "stall":
                site.closing.wait(300)

    def _reply(self, status: int, body: bytes, sent: int | None = None) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:sent])

    def do_POST(self) -> None:
        self.server.posts.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass
