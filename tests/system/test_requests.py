"""No request, and no crowd of connections, keeps a real server from answering."""

import json
import socket
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest
import requests

from nas_engine.core.files import DRAFT_PREFIX
from tests.system.support import MEDNAS, Server, wait_for
from webapp.listening.listener import MOST_CONNECTIONS, THREADS, _allow_more_files

MEMORY_CAP = 2**30
HUGE = 20 * 10**9
UPLOADS = "/api/v1/uploads/1/files/"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, command = tmp_path_factory.mktemp("requests"), ("serve", "--no-workers")
    server = Server(folder, command, {"MEDNAS_MAX_UPLOAD_BYTES": str(50 * 10**6)})
    server.sign_in_link = server.add_user()
    server.api("uploads/", json={})
    server.process.rlimit(psutil.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    yield server
    server.stop()
    assert "Traceback" not in server.log.read_text()


def connect(server):
    return socket.create_connection(("127.0.0.1", int(server.link.rpartition(":")[2])), 20)


def is_healthy(server):
    return requests.get(f"{server.link}/healthz", timeout=20).ok


def refusal(reply):
    body = json.load(reply)
    assert body.keys() == {"detail", "errors"}
    return reply.status, body["detail"]


def spooled(server):
    """The sizes of the nameless files in which the server keeps bodies."""
    links = Path(f"/proc/{server.process.pid}/fd").iterdir()
    return [link.stat().st_size for link in links if "/uploading/" in str(link.resolve())]


@pytest.mark.parametrize(
    ("path", "headers", "status", "cause"),
    [
        ("/healthz", {"Authorization": ""}, 413, "256 KB"),
        ("/sign-in/", {"Authorization": ""}, 413, "256 KB"),
        ("/nowhere", {}, 404, "no such route"),
        ("/api/v1/runs/", {}, 413, "256 KB"),
        ("/api/v1/datasets/", {"Content-Type": "application/json"}, 413, "multipart"),
        ("/api/v1/datasets/", {"Authorization": ""}, 401, "Sign in"),
        ("/api/v1/datasets/", {"Authorization": "Token wrong"}, 401, "Invalid token"),
        ("/datasets/new/", {"Authorization": "", "Cookie": "mednas_session=wrong"}, 401, "Sign in"),
        ("/api/v1/datasets/", {}, 413, "MEDNAS_MAX_UPLOAD_BYTES"),
        ("/api/v1/datasets/1/sheets/", {}, 413, "MEDNAS_MAX_SHEET_BYTES"),
        ("/api/v1/datasets/", {"Content-Length": "many"}, 400, "Content-Length"),
    ],
)
def test_a_large_body_is_refused_from_its_headers(server, path, headers, status, cause):
    with closing(server.announce(path, HUGE, **headers)) as connection:
        found, detail = refusal(connection.getresponse())
    assert found == status and cause in detail


def test_unfinished_bodies_from_strangers_leave_nothing_on_disk(server):
    with ExitStack() as stack:
        for _ in range(11):
            connection = server.announce(UPLOADS, 30 * 10**6, Authorization="")
            stack.enter_context(closing(connection)).send(bytes(3 * 10**6))
        assert is_healthy(server) and not spooled(server)


def test_a_client_that_sends_everything_first_still_learns_why(server):
    reply = requests.post(server.link + UPLOADS, files={"file": bytes(30 * 10**6)}, timeout=20)
    assert reply.status_code == 401 and "Sign in" in reply.json()["detail"]


@pytest.mark.parametrize(("is_signed_in", "status"), [(False, 401), (True, 413)])
def test_a_body_in_chunks_is_held_to_the_same_limits(server, is_signed_in, status):
    client = server.session if is_signed_in else requests
    chunks, form = (bytes(10**6) for _ in range(60)), "multipart/form-data; boundary=x"
    reply = client.post(server.link + UPLOADS, chunks, headers={"Content-Type": form}, timeout=20)
    assert reply.status_code == status and not spooled(server)


@pytest.mark.parametrize(("token", "status"), [(None, b"100"), ("", b"401")])
def test_a_client_is_told_to_continue_only_once_it_is_admitted(server, token, status):
    headers = {"Expect": "100-continue"} | ({} if token is None else {"Authorization": token})
    with closing(server.announce(UPLOADS, 10**6, **headers)) as connection:
        assert connection.sock.recv(100).split()[1] == status


def test_files_are_taken_with_a_token_or_a_session(server):
    browser = requests.Session()
    browser.get(server.sign_in_link, timeout=20)
    token = {"csrfmiddlewaretoken": browser.cookies["mednas_csrf"]}
    browser.post(server.sign_in_link, token, timeout=20)
    browser.headers["X-CSRFToken"] = browser.cookies["mednas_csrf"]
    for client in (server.session, browser):
        reply = client.post(server.link + UPLOADS, files={"file": bytes(5 * 10**6)}, timeout=20)
        assert reply.json() == {"id": 1, "files": 1, "size": 5 * 10**6}


def test_a_write_that_fails_in_mid_upload_is_a_clear_refusal(server):
    limits = server.process.rlimit(psutil.RLIMIT_FSIZE)
    server.process.rlimit(psutil.RLIMIT_FSIZE, (300_000, limits[1]))
    try:
        # The first is held in memory until Django writes it, and the second is not.
        replies = [
            server.session.post(server.link + UPLOADS, files={"file": bytes(size)}, timeout=20)
            for size in (400_000, 5 * 10**6)
        ]
    finally:
        server.process.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert [reply.status_code for reply in replies] == [503, 413]
    assert all("disk" in reply.json()["detail"] for reply in replies)


def test_idle_connections_give_way_and_an_upload_goes_on(server):
    _allow_more_files()
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="file"\r\n\r\n'
    body = head + bytes(10**6) + b"\r\n--x--\r\n"
    with ExitStack() as stack:
        upload = stack.enter_context(closing(server.announce(UPLOADS, len(body))))
        upload.send(body[:-100])
        wait_for(lambda: spooled(server), 20)
        idle = [stack.enter_context(connect(server)) for _ in range(MOST_CONNECTIONS + 50)]
        for half_a_request in idle[100::2]:
            half_a_request.sendall(b"GET /healthz HTTP/1.1\r\nHost: loc")
        assert is_healthy(server) and idle[0].recv(1) == b""
        upload.send(body[-100:])
        assert upload.getresponse().status == 200


def test_clients_that_never_read_their_answers_hold_no_thread(server):
    request = b"GET /static/plotly/plotly.min.js HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with ExitStack() as stack:
        for _ in range(THREADS + 1):
            connection = stack.enter_context(connect(server))
            connection.sendall(request * 50)
            assert b"Connection: close" in connection.recv(2000)
        assert is_healthy(server)


def test_a_second_server_on_the_same_home_is_refused(server):
    command = [*MEDNAS, "serve", "--no-workers", "--port", "0"]
    second = subprocess.run(command, env=server.environment, capture_output=True, timeout=60)
    assert second.returncode == 1 and f"at {server.link}." in second.stderr.decode()
    assert (server.home / "address").read_text() == server.link


def test_the_next_backup_removes_what_a_killed_one_left(server, tmp_path):
    (ledger := server.home / "ledger").mkdir(exist_ok=True)
    with (ledger / "sparse").open("wb") as file:
        file.truncate(2 * 10**9)
    command = [*MEDNAS, "backup", tmp_path / "monday" / "lab.tar"]
    with subprocess.Popen(command, env=server.environment) as backup:
        wait_for(lambda: any(file.stat().st_size for file in tmp_path.rglob("lab.tar")), 60)
        backup.kill()
    (ledger / "sparse").unlink()
    assert list(tmp_path.glob(f"monday/{DRAFT_PREFIX}*/lab.tar"))
    server.mednas("backup", whole := tmp_path / "tuesday" / "lab.tar")
    assert list(tmp_path.glob("*/*")) == [whole]
