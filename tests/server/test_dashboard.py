"""The dashboard in real Chromium, and what its cookie lets a browser do."""

import http.client
import itertools
import re
import signal
import zipfile
from urllib.parse import quote, urlsplit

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
STORED = [
    ("twin", {"A": [Made(3)]}),
    ("twin", {"A": [Made(3)]}),
    ("100% é", {"A": [Made(3)]}),
    ("many", {f"T{k}": [Made(3, 0.6 + k / 100, 3)] for k in range(26)}),
    ("negative", {"A": [Made(10, -300_000, 10, start=-700_000)]}),
    ("millions", {"A": [Made(10, 123_456_789.5, 10, start=123_456_788)]}),
    ("close", {f"T{k}": [Made(10, f, 2, start=f)] for k, f in enumerate([100.1991, 100.1976])}),
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A coordinator with one worker, and one stored study of hostile texts."""
    with Cluster(tmp_path_factory.mktemp("dashboard")) as cluster:
        cluster.state.mkdir()
        made = {HOSTILE: [Made(), Made(status="failed", error=ERROR)], "B": [Made(since=9)] * 2}
        cluster.stored = write_study(cluster.state, made, name=HOSTILE)
        cluster.others = {
            name: write_study(cluster.state, made, name=name) for name, made in STORED
        }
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


def open_study(cluster, tab, id):
    tab.page.goto(cluster.client.dashboard())
    tab.page.click(f"a[href='#{id}']")
    return tab.page


def test_the_printed_link_works_once_and_its_cookie_is_hidden_from_scripts(served, tab):
    assert "cladon dashboard --connect" in served.log()
    link = command("dashboard", "--connect", served.state, "--no-browser").stdout.strip()
    assert tab.page.goto(served.url).status == 401
    tab.page.goto(link)
    expect(tab.page).to_have_url(re.compile(f"{served.url}/#[0-9a-f]+$"))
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


@pytest.mark.parametrize("name", ["negative", "millions"])
def test_ticks_are_whole_distinct_and_in_order(served, tab, name):
    page = open_study(served, tab, served.others[name])
    expect(page.locator("#champion")).to_contain_text("after 10 generations")
    expect(page.locator("h1:visible")).to_have_text(name)
    for chart in (page.locator("#charts svg").first, page.locator("#front svg").first):
        frame = chart.bounding_box()
        for anchor in ("end", "middle"):
            labels = chart.locator(f"text[text-anchor={anchor}]", has_text=re.compile(r"\d")).all()
            values = [float(label.text_content().replace(",", "")) for label in labels]
            assert len(values) > 1
            assert values == sorted(set(values))
            boxes = [label.bounding_box() for label in labels]
            ends = [(box["x"], box["x"] + box["width"]) for box in boxes]
            assert all(frame["x"] <= a and b <= frame["x"] + frame["width"] for a, b in ends)
            if anchor == "middle":
                assert all(one[1] < next[0] for one, next in itertools.pairwise(ends))


def test_close_numbers_are_told_apart_in_the_table_the_readout_and_the_caption(served, tab):
    page = open_study(served, tab, served.others["close"])
    expect(page.locator("#treatments td:nth-child(4)")).to_have_text(["100.199", "100.198"])
    expect(page.locator("#champion")).to_contain_text("fitness 100.199,")
    page.locator("#charts .chart").first.hover()
    expect(page.locator(".tip").first.locator("b")).to_have_text(["100.199", "100.198"])
    script = """async () => {
        const { number, numberFormat } = await import("/static/numbers.js");
        return [number(0.9999994), number(499.996), number(-0), numberFormat([], [0.95])(0.949999)];
    }"""
    assert page.evaluate(script) == ["0.999999", "499.996", "0", "0.949999"]


def test_the_champion_of_all_treatments_may_be_one_that_isnt_drawn(served, tab):
    page = open_study(served, tab, served.others["many"])
    expect(page.locator("#champion")).to_contain_text("T25. Replicate 0")
    expect(page.locator("#shown option")).to_have_count(27)
    expect(page.locator("#legend span")).to_have_count(24)
    expect(page.locator("#caveats")).to_contain_text("the first 24 treatments")


def test_a_study_that_was_extended_while_its_tab_was_hidden_shows_its_new_results(served, tab):
    study = served.client.submit(ENDLESS, stop={"generations": 1}).wait(timeout=200)
    page = open_study(served, tab, study.id)
    expect(page.locator("#champion")).to_contain_text("after 1 generation:")
    hide = "value => Object.defineProperty(document, 'hidden', { value, configurable: true })"
    page.evaluate(f"value => void ({hide})(value)", True)
    study.extend(generations=2).wait(timeout=200)
    page.evaluate(f"value => void ({hide})(value)", False)
    expect(page.locator("#champion")).to_contain_text("after 2 generations:")


def test_an_address_shows_its_own_study_or_none(served, tab):
    page, heading = tab.page, tab.page.locator("h1:visible")
    study = served.client.submit(ENDLESS, name="first", task={"name": "Sleepy"})
    page.goto(served.client.dashboard())
    expect(page).to_have_url(f"{served.url}/#{study.id}")
    page.click("#pause")
    expect(page.locator("#phase")).to_have_text("paused")
    later = served.client.submit(ENDLESS)
    page.reload()
    expect(heading).to_have_text("first")
    study.delete()
    expect(heading).to_have_text("No such study")
    for address, title in (("twin", "Which study?"), (study.id, "No such study")):
        page.goto(f"{served.url}/#{address}")
        expect(heading).to_have_text(title)
        assert page.locator("button:visible, #cancel:enabled, [aria-current=true]").count() == 0
    later.delete()
    page.goto(f"{served.url}/#{quote('100% é')}")
    expect(heading).to_have_text("100% é")
    expect(page).to_have_url(f"{served.url}/#{served.others['100% é']}")


def test_a_link_from_another_site_signs_in_and_ends_at_its_study(served, tab):
    def follow(link):
        page.goto(served.url.replace("127.0.0.1", "localhost") + "/healthz")
        with page.expect_response(lambda r: r.url == f"{served.url}/") as arrival:
            page.evaluate("link => { location.href = link }", link)
        assert arrival.value.status == 401  # the browser withheld its cookie

    page, address = tab.page, f"{served.url}/#{served.stored}"
    follow(address)
    expect(page.locator("body")).to_contain_text("isn't signed in")
    for link in (served.client.dashboard(), f"{served.url}/#key=wrong", address):
        follow(link)
        expect(page.locator("#study")).to_be_visible()
    expect(page.locator("h1:visible")).to_have_text(HOSTILE)
    expect(page).to_have_url(address)


def test_a_frozen_coordinator_is_noticed_wherever_the_page_is_scrolled(served, tab):
    study = served.client.submit(ENDLESS)
    page = open_study(served, tab, study.id)
    page.set_viewport_size({"width": 800, "height": 300})
    expect(page.locator("#rate")).to_have_text(re.compile("[1-9]"))
    page.locator("#workers").scroll_into_view_if_needed()
    served.coordinator.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#trouble")).to_contain_text("doesn't answer", timeout=10_000)
        assert page.evaluate("scrollY") > 0
        expect(page.locator("#trouble")).to_be_in_viewport(ratio=0.9)
        assert (page.text_content("#rate"), page.text_content("#phase")) == ("-", "unknown")
        assert "Sleepy" not in page.text_content("#workers")
    finally:
        served.coordinator.send_signal(signal.SIGCONT)
    expect(page.locator("#trouble")).to_be_hidden()
    expect(page.locator("#phase")).to_have_text("running")
    study.delete()


def test_requests_that_are_never_answered_are_given_up_and_made_again(served, tab):
    tab.page.clock.install()
    page, held = open_study(served, tab, served.stored), []
    page.route("**/api/workers?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/workers?*"):
        page.clock.run_for(1000)
    page.clock.run_for(4000)
    expect(page.locator("#trouble")).to_contain_text("doesn't answer")
    page.clock.run_for(5000)
    expect(page.locator("#trouble")).to_be_hidden()
    assert len(held) == 1


def test_what_a_study_waits_for_is_shown_as_text_and_marked_in_the_list(served, tab):
    def add_reasons(route):
        answer = route.fetch()
        studies = [s | {"waiting": reasons * (s["id"] == served.stored)} for s in answer.json()]
        route.fulfill(response=answer, json=studies)

    reasons = ["Waiting for a worker that offers climb.", ERROR]
    tab.page.route("**/api/studies?*", add_reasons)
    page = open_study(served, tab, served.stored)
    expect(page.locator("#waiting p")).to_have_text(reasons)
    expect(page.locator("#studies a:has(.waiting)")).to_have_attribute("href", f"#{served.stored}")
    page.unroute_all(behavior="wait")
    expect(page.locator("#waiting")).to_be_hidden()
    assert page.locator("#studies .waiting").count() == 0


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
