import json
import socket
import time
from types import SimpleNamespace

import pytest
from django.urls import get_resolver, resolve
from waitress import wasyncore

from webapp.listening import admission
from webapp.listening.listener import SILENT_SECONDS, Listener
from webapp.listening.refusal import Refusal

MB = 2**20


def test_every_route_that_takes_files_may_have_a_large_body(api):
    schema = api.get("/api/v1/schema/?format=json").json()
    taking = set()
    for path, operations in schema["paths"].items():
        forms = operations.get("post", {}).get("requestBody", {}).get("content", {})
        name = forms.get("multipart/form-data", {}).get("schema", {}).get("$ref", "").split("/")[-1]
        if '"binary"' in json.dumps(schema["components"]["schemas"].get(name)):
            taking.add(resolve(path.replace("{id}", "1")).view_name)
    assert taking == {name for name in admission.TAKES_FILES if name.startswith("api-")}
    assert all(name in get_resolver().reverse_dict for name in admission.TAKES_FILES)


@pytest.mark.parametrize(
    ("free", "size", "in_hand", "is_taken"),
    [
        (3000, 400, 0, True),
        (3000, 400, 500, False),
        (1000, 40, 0, False),
        (1000, 30, 0, True),
        (1000, 30, 300, False),
        (50, 30, 0, False),
    ],
)
def test_the_bodies_in_hand_share_the_disk(free, size, in_hand, is_taken, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free * MB))
    try:
        admission.check_room(size * MB, 0, in_hand * MB)
    except Refusal as refusal:
        assert not is_taken and refusal.code == 413
    else:
        assert is_taken


def test_a_client_that_stops_reading_a_long_answer_is_dropped():
    ended = []

    def endless(_, start_response):
        start_response("200 OK", [])
        try:
            while True:
                yield bytes(MB)
        finally:
            ended.append(True)

    def serve_until(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline
            wasyncore.poll2(0.02, listener._map)

    listening = socket.create_server(("127.0.0.1", 0))
    listener = Listener(endless, listening, "http")
    with socket.create_connection(listening.getsockname()) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        channels, most = listener.active_channels, listener.adj.outbuf_high_watermark
        serve_until(lambda: any(each.total_outbufs_len > most for each in channels.values()))
        listener.maintenance(time.time())
        assert channels
        listener.maintenance(time.time() + SILENT_SECONDS + 1)
        serve_until(lambda: ended)
    assert not channels
    listener.task_dispatcher.shutdown()
    listener.close()
