"""A stand-in for the Hugging Face hub, on loopback."""

from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread


class Hub(ThreadingHTTPServer):
    """Serves a folder's weights. Its `mood` is "well", "silent", "stalling" or an HTTP status."""

    def __init__(self, folder, cache, mood):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.mood = folder, mood
        self.has_stalled, self.is_closing = Event(), Event()
        self.environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(cache),
            "HF_HUB_CACHE": str(cache / "hub"),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_ETAG_TIMEOUT": "10",  # the hub's own default, whatever this machine sets
            "MEDNAS_WEIGHTS": str(cache.parent),
            "no_proxy": "127.0.0.1",
        }


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, name = self.server, self.path.split("/")[2]
        file = hub.folder / f"{name}.safetensors"
        if hub.mood == "silent":
            hub.is_closing.wait()
        elif isinstance(hub.mood, int) or not file.exists():
            self.send_error(hub.mood if isinstance(hub.mood, int) else 404)
        else:
            self._send(file.read_bytes())

    do_GET = do_HEAD

    def _send(self, content):
        self.send_response(200)
        self.send_header("ETag", f'"{sha256(content).hexdigest()}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET" and self.server.mood == "stalling":
            self.wfile.write(content[: len(content) * 3 // 4])
            self.server.has_stalled.set()
            self.server.is_closing.wait()
        elif self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        """The tests' output stays quiet."""


@contextmanager
def hub_server(folder, cache, mood):
    with Hub(folder, cache, mood) as hub:
        Thread(target=hub.serve_forever).start()
        try:
            yield hub
        finally:
            hub.is_closing.set()
            hub.shutdown()
