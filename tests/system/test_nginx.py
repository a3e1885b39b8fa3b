"""The nginx block of docs/server.md, in front of a real server."""

import re
import ssl
import subprocess
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path

import pytest
import requests

from tests.system.services import Service, free_port, require
from tests.system.support import wait_for

DOCS = (Path(__file__).parents[2] / "docs" / "server.md").read_text()
BUFFERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def nginx(folder, port, upstream):
    """The documented block, with only its name, its ports and its files changed."""
    block = re.search(r"```nginx\n(.*?)```", DOCS, re.S)[1]
    for documented, here in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "mednas.example.org": "localhost",
        "/etc/ssl": str(folder),
        "http://127.0.0.1:8000": upstream,
    }.items():
        assert documented in block
        block = block.replace(documented, here)
    buffers = "".join(f"{name}_temp_path {folder / name};" for name in BUFFERS)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
        f"http {{ access_log {folder}/access.log; {buffers} {block} }}"
    )
    certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    files = "-addext subjectAltName=DNS:localhost -keyout mednas.key -out mednas.crt"
    subprocess.run([require("openssl"), *certify.split(), *files.split()], cwd=folder, check=True)
    command = [require("nginx", "/usr/sbin"), "-c", folder / "nginx.conf", "-e", "stderr"]
    return Service(f"https://localhost:{port}", command, ["test", "-s", folder / "nginx.pid"])


@pytest.mark.faults
def test_the_documented_block_serves_pages_and_uploads_over_tls(serve, tmp_path):
    port = free_port()
    server = serve("serve", "--no-workers", MEDNAS_URL=f"https://localhost:{port}")
    wait_for(lambda: "mednas is at" in server.log.read_text())
    certificate, browser = str(tmp_path / "mednas.crt"), requests.Session()
    browser.verify, browser.trust_env = certificate, False

    with nginx(tmp_path, port, (server.home / "address").read_text()) as proxy:
        link = re.search(r"https://\S+", server.mednas("adduser", "researcher"))[0]
        browser.get(link)
        token = {"csrfmiddlewaretoken": browser.cookies["mednas_csrf"]}
        page = browser.post(link, token, headers={"Origin": proxy.url})
        assert page.ok and page.url.startswith(proxy.url) and "sign-in" not in page.url
        assert page.headers["Strict-Transport-Security"]
        assert len(browser.cookies) == 2 and all(cookie.secure for cookie in browser.cookies)
        assert browser.get(f"{proxy.url}/static/css/site.css").ok
        assert browser.get(page.url, headers={"Host": "elsewhere.test"}).status_code == 400

        browser.headers.update({"X-CSRFToken": browser.cookies["mednas_csrf"], "Origin": proxy.url})
        uploads, files = f"{proxy.url}/api/v1/uploads/", {"file": bytes(40 * 10**6)}
        assert [browser.post(uploads).status_code for _ in range(2)] == [201, 201]
        assert browser.post(f"{uploads}1/files/", files=files).json()["size"] == 40 * 10**6
        assert browser.get(uploads, params={"page_size": 1}).json()["next"].startswith(uploads)

        browser.cookies.clear()
        assert "Sign in" in browser.post(f"{uploads}1/files/", files=files).json()["detail"]
        trust = ssl.create_default_context(cafile=certificate)
        with closing(HTTPSConnection("localhost", port, timeout=20, context=trust)) as stranger:
            stranger.request("POST", "/healthz", b"1", {"Content-Length": str(20 * 10**9)})
            assert stranger.getresponse().status == 413

    assert not any((tmp_path / "client_body").iterdir())
    assert not (tmp_path / "access.log").read_text()
