"""The dashboard in real Chromium, and what its cookie lets a browser do."""

import http.client
import zipfile
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from cladon.protocol import limits
from cladon.protocol.connection import ClientFile
from cladon.server.http import sessions
from tests.browser import Tab, chromium
from tests.cluster import Cluster, alive, command, until
from tests.stores import HOSTILE, Made, write_study

ERROR = "<script>alert(1)</script>"
ENDLESS = {
    "name": "endless",
    "task": {"name": "Sleepy", "seconds": 0.005},
    "objectives": ["q-modularity"],
    "algorithm": {"population": 20},
    "stop": {"generations": 10**6},
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A coordinator with one worker, and one stored study of hostile texts."""
    with Cluster(tmp_path_factory.mktemp("dashboard")) as cluster:
        cluster.state.mkdir()
        made = {HOSTILE: [Made(), Made(status="failed", error=ERROR)], "B": [Made(since=9)] * 2}
        cluster.stored = write_study(cluster.state, made, name=HOSTILE)
        cluster.serve()
        cluster.add_worker(tasks=Cluster.TEST_TASKS)
        cluster.url = ClientFile.read(cluster.state).url
        yield cluster


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    tab = Tab(browser)
    yield tab
    tab.close()


def ask(url, method="GET", **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request(method, url.partition(parts.netloc)[2], headers=headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def sign_in(cluster):
    """The cookie, and the query that goes with it."""
    headers = ask(cluster.client.dashboard()).headers
    return headers["Set-Cookie"].partition(";")[0], "?" + headers["Location"].partition("#")[2]


def test_the_printed_link_works_once_and_its_cookie_is_hidden_from_scripts(served, tab):
    assert "cladon dashboard --connect" in served.log()
    link = command("dashboard", "--connect", served.state, "--no-browser").stdout.strip()
    assert tab.page.goto(served.url).status == 401
    tab.page.goto(link)
    expect(tab.page).to_have_url(f"{served.url}/")
    (cookie,) = tab.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
    assert ClientFile.read(served.state).token not in link + cookie["value"]
    again = ask(link)
    assert (again.status, again.headers["Set-Cookie"]) == (401, None)
    assert b"cladon dashboard" in again.body


def test_a_stored_study_is_drawn_with_its_texts_as_text_and_can_be_downloaded(served, tab):
    page = tab.page
    policy = page.goto(served.client.dashboard()).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    page.click(f"a[href='#{served.stored}']")
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator("#treatments tbody th")).to_have_text([HOSTILE, "B"])
    expect(page.locator("#errors")).to_have_text(ERROR)
    expect(page.locator("#charts .median")).to_have_count(12)
    expect(page.locator("#champion")).to_contain_text("B. Replicate 0")
    page.select_option("#shown", HOSTILE)
    expect(page.locator("#champion")).to_contain_text(HOSTILE)
    expect(page.locator("#champion circle")).to_have_count(9)
    page.locator("#charts .chart").first.hover()
    expect(page.locator(".tip").first).to_contain_text("B 1 n=2")
    assert page.locator("main script, [onerror]").count() == 0

    with page.expect_download() as download:
        page.click("#download")
    names = zipfile.ZipFile(download.value.path()).namelist()
    for name in ("report.html", "figures/fitness.pdf", "data/runs.csv"):
        assert f"report-{served.stored}/{name}" in names
    with page.expect_popup() as popup:
        page.click("#report")
    expect(popup.value.locator("h1")).to_have_text(HOSTILE)
    assert all(url.startswith((served.url, "data:", "blob:")) for url in tab.requests)
    assert not tab.complaints
    loaded = " ".join(part.path for part in psutil.Process(served.coordinator.pid).memory_maps())
    assert "numpy" in loaded
    assert "matplotlib" not in loaded


def test_a_running_study_moves_and_the_buttons_steer_it(served, tab):
    page, study = tab.page, served.client.submit(ENDLESS)
    page.goto(served.client.dashboard())
    page.click(f"a[href='#{study.id}']")
    expect(page.locator("h1")).to_have_text("endless")
    expect(page.locator("#workers")).to_contain_text("Sleepy")
    expect(page.locator("#rate")).not_to_have_text("0")
    expect(page.locator("#front circle").first).to_be_attached()
    expect(page.locator("#champion")).not_to_have_text(page.text_content("#champion"))
    page.on("dialog", lambda dialog: dialog.accept())
    for button, phase in (("pause", "paused"), ("resume", "running"), ("cancel", "cancelled")):
        page.click(f"#{button}")
        expect(page.locator("#phase")).to_have_text(phase)
        assert study.refresh().status == phase
    expect(page.locator("#caveats")).to_contain_text("1 of 1 run cancelled")
    expect(page.locator("#cancel")).to_be_disabled()
    assert not tab.complaints


def test_the_cookie_reads_and_steers_but_only_from_our_own_page(served):
    (cookie, key), study = sign_in(served), f"{served.url}/api/studies/{served.stored}"
    ours = {"Cookie": cookie, "Origin": served.url}
    assert ask(study + key, Cookie=cookie).status == 200
    assert ask(f"{served.url}/api/studies/none/pause{key}", "POST", **ours).status == 404
    for foreign in ({}, {"Origin": "http://127.0.0.1:1"}):
        assert ask(f"{study}/pause{key}", "POST", Cookie=cookie, **foreign).status == 403
    assert ask(study + key, "DELETE", **ours).status == 403
    for path in ("/api/studies", "/api/dashboard", f"/api/studies/{served.stored}/extend"):
        assert ask(served.url + path + key, "POST", **ours).status == 403
    for url in (study + key, f"{served.url}/"):  # the page takes no key, so the signature decides
        assert ask(url, Cookie=cookie.replace("=1", "=9", 1)).status == 401
    assert ask(f"{served.url}/static/..%2fdesk.py", Cookie=cookie).status == 404
    for path in ("view", "report.html", "report.zip"):
        assert ask(f"{study}/{path}{key}").status == 401


def test_the_cookie_that_other_ports_also_get_opens_no_data(served):
    cookie, study = sign_in(served)[0], f"/api/studies/{served.stored}"
    ours = {"Cookie": cookie, "Origin": served.url}
    assert ask(f"{served.url}/", **ours).status == 200
    for path in ("/api/studies", "/metrics", f"{study}/report.html", f"{study}?key=%C3%A9"):
        assert ask(served.url + path, **ours).status == 401
    assert ask(f"{served.url}{study}/cancel", "POST", **ours).status == 401


def test_the_page_outlasts_a_restart_and_no_analyst_outlasts_the_coordinator(served, tab):
    page = tab.page
    page.goto(served.client.dashboard())
    page.click(f"a[href='#{served.stored}']")
    expect(page.locator("#errors")).to_have_text(ERROR)
    analysts = psutil.Process(served.coordinator.pid).children()
    assert analysts
    served.coordinator.kill()
    served.coordinator.wait()
    expect(page.locator("#trouble")).to_contain_text("doesn't answer")
    until(lambda: not any(map(alive, analysts)))
    served.serve()
    expect(page.locator("#trouble")).to_be_hidden()


def test_links_and_cookies_expire_and_a_new_token_signs_everyone_out(monkeypatch):
    door, now = sessions.Sessions("token"), sessions.time.time()
    late, cookie = door.invite(), door.redeem(door.invite())
    assert sessions.Sessions("token").admits(cookie)
    assert not sessions.Sessions("other").admits(cookie)
    assert not any(map(door.admits, ["", ".", "é.é"]))
    monkeypatch.setattr(sessions.time, "time", lambda: now + limits.LINK_SECONDS + 60)
    assert (door.redeem(late), door.admits(cookie)) == (None, True)
    monkeypatch.setattr(sessions.time, "time", lambda: now + limits.SESSION_SECONDS + 60)
    assert not door.admits(cookie)
