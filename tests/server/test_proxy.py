"""A coordinator behind a real nginx, with nothing set but `proxy_pass`."""

import json
import shutil
import socket
import subprocess
import urllib.error
import urllib.request

import pytest
from aiohttp.test_utils import make_mocked_request
from playwright.sync_api import expect

from cladon.protocol.connection import ClientFile
from cladon.server.http.door import Door, respond
from tests.browser import Tab, chromium
from tests.cluster import Cluster, until

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    server {
        listen 127.0.0.1:OUTER;
        location / { proxy_pass http://127.0.0.1:INNER; }
    }
}
"""
QUEUED = {"task": "retina"}  # there is no worker


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    if shutil.which("nginx") is None:
        pytest.skip("nginx isn't on PATH. On Debian: apt-get install nginx-light")
    folder = tmp_path_factory.mktemp("proxy")
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        outer, inner = a.getsockname()[1], b.getsockname()[1]
    settings = NGINX.replace("OUTER", str(outer)).replace("INNER", str(inner))
    (folder / "nginx.conf").write_text(settings)
    nginx = subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
    try:
        until(lambda: is_listening(outer) or nginx.poll() is not None)
        assert nginx.poll() is None
        with Cluster(folder) as cluster:
            cluster.url = f"http://127.0.0.1:{outer}"
            cluster.serve("--port", inner, "--url", cluster.url)
            yield cluster
    finally:
        nginx.kill()
        nginx.wait()


def get(cluster, path, **headers):
    headers["Authorization"] = f"Bearer {ClientFile.read(cluster.state).token}"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(urllib.request.Request(cluster.url + path, headers=headers), timeout=10)


def test_an_event_arrives_while_its_stream_is_still_open(proxied):
    study = proxied.client.submit(QUEUED)
    with get(proxied, f"/api/studies/{study.id}/events") as stream:
        assert json.loads(stream.readline().removeprefix(b"data: "))["id"] == study.id


def test_a_page_on_another_port_of_the_proxys_host_is_refused(proxied):
    with pytest.raises(urllib.error.HTTPError, match="403") as refused:
        get(proxied, "/api/studies", Origin="http://127.0.0.1:1")
    refused.value.close()


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("https://cladon.example.org", 200),
        ("http://cladon.example.org", 403),
        ("https://cladon.example.org:8443", 403),
        ("https://other.cladon.example.org", 403),
    ],
)
async def test_only_the_proxys_exact_origin_is_accepted(origin, status):
    async def handler(request):
        return respond({})

    door = Door("token", {"cladon.example.org"}, "https://Cladon.example.org:443/")
    request = make_mocked_request("GET", "/healthz", {"Host": "127.0.0.1:8000", "Origin": origin})
    assert (await door.guard(request, handler)).status == status


def test_the_dashboards_commands_work_and_the_proxys_error_page_means_no_answer(proxied):
    study = proxied.client.submit(QUEUED)
    with chromium() as browser:
        page = Tab(browser).page
        page.goto(proxied.client.dashboard())
        page.click(f"a[href='#{study.id}']")
        assert page.url.startswith(proxied.url)
        with page.expect_response("**/pause?*") as answer:
            page.click("#pause")
        assert answer.value.status == 200
        expect(page.locator("#phase")).to_have_text("paused")
        proxied.coordinator.kill()
        expect(page.locator("#trouble")).to_contain_text("doesn't answer")
