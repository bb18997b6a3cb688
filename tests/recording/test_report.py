"""Reports, opened and used in headless Chromium."""

from contextlib import closing, contextmanager

import pytest

import perilune
from browser import CHROMIUM, Browser
from perilune._report.logbook import Span, phase_spans
from perilune._report.matrix import write_matrix_report
from perilune.matrix import Flight, cases

_PICTURE = "document.getElementById('{}').toDataURL()"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    with closing(Browser(tmp_path_factory.mktemp("chromium"))) as browser:
        yield browser


@contextmanager
def opened(browser, page, fragment=""):
    """Whatever is done with it, the page asks for nothing but itself, and its console stays empty."""
    browser.open(page, fragment)
    yield
    assert browser.complaints == []
    assert [url for url in browser.requests if not url.startswith("data:")] == [page.as_uri()]


def page_of(folder, scenario):
    result = perilune.run(scenario, record=folder / "flight.mcap")
    perilune.open_recording(folder / "flight.mcap").report(folder / "flight.html")
    return folder / "flight.html", result


def test_the_browser_notices_a_request_and_an_error(browser, tmp_path):
    (page := tmp_path / "bad.html").write_text('<img src="missing.png"><script>undefined.x</script>')
    browser.open(page)
    assert (tmp_path / "missing.png").as_uri() in browser.requests and "TypeError" in str(browser.complaints)


def test_a_flight_can_be_looked_through(browser, medley, tmp_path):
    perilune.open_recording(medley.path).report(page := tmp_path / "medley.html")
    truth = perilune.run({**medley.scenario, "world": {"duration": 900}}).ships["riser"]
    with opened(browser, page, "#t=900&ship=riser"):
        assert "meteor" in browser.text("table") and "crashed" in browser.text("table")
        assert browser.text("#views").split() == ["Earth", "Luna", "Mars"]
        assert "ascend: gravity turn" in browser.text("#doing")
        figures = browser.text("#readout").replace(",", "").splitlines()
        assert float(figures[figures.index("Fuel") + 1].split()[0]) == pytest.approx(truth.fuel, abs=1.0)
        assert f"{truth.lat:.2f}°N" in browser.text("#readout")

        for pictures, gesture in (
            (["globe", "map"], ("#slider", 0.6)),
            (["globe"], ("#globe", 0.4, 0.6)),
            (["charts", "globe", "map"], ("#charts", 0.2, 0.3)),
            (["charts"], ("#whole",)),
            (["globe"], ("#views button",)),
        ):
            before = [browser.value(_PICTURE.format(name)) for name in pictures]
            browser.drag(*gesture)
            assert all(browser.value(_PICTURE.format(name)) not in before for name in pictures), gesture

        browser.drag("#slider", 0.0001)
        browser.drag("#forth")
        assert "T+0:05:33" in browser.text("#clock")
        browser.drag("#play")
        browser.value("(async () => { for (let k = 0; k < 5; k++) await new Promise(requestAnimationFrame); })()")
        browser.drag("#play")
        assert "T+0:05:33" not in browser.text("#clock")
        browser.drag(".logbook:not([hidden]) tr:last-child .chip:last-of-type")
        assert "landed on Luna" in browser.text("#doing")
        for index in range(8):
            browser.value(f"ship.selectedIndex = {index}; ship.dispatchEvent(new Event('change'))")
            assert "NaN" not in browser.text("body")


def test_names_stay_text(browser, tmp_path):
    names = ["<script>", "</script><img src=x onerror=alert(1)>", "<!--", '" onclick="x', "=1+1", "__proto__"]
    orders = [{"type": "wait", "duration": 10, "id": "<b>"}, {"type": "rendezvous", "target": "<i>nobody"}]
    ships = [{"name": name, "orbit": {"body": "Earth", "altitude": 5e5}, "orders": orders} for name in names]
    page, _ = page_of(tmp_path, {"ships": ships})
    with opened(browser, page):
        assert sorted(browser.value("[...ship.options].map((option) => option.textContent)")) == sorted(names)
        assert all(name in browser.text("table") for name in [*names, "<i>nobody"])
        assert browser.value("document.querySelectorAll('script, img, td i, [onclick]').length") == 2


def test_ten_thousand_ships_open_on_a_summary_and_the_failures(browser, tmp_path):
    fleet = {"name": "probe", "count": 10_000, "orbit": {"body": "Luna", "altitude": {"min": 1e5, "max": 2e5}}}
    fleet |= {"fuel": {"min": 0, "max": 100}, "orders": [{"type": "burn", "delta_v": 20}]}
    page, result = page_of(tmp_path, {"fleets": [fleet]})
    assert 50 < len(result.failures) < 500 and page.stat().st_size < 500e3
    with opened(browser, page):
        assert f"{10_000 - len(result.failures):,} completed" in browser.text(".totals")
        listed = browser.value("[...document.querySelector('tbody').rows].map((row) => row.cells[0].innerText)")
        assert listed == result.failures
        browser.drag("tbody tr:nth-child(3) button")
        assert browser.text("#who") == result.failures[2]


@pytest.mark.parametrize("ships", [[], [{"name": "a", "landed": {"body": "Luna", "lat": 90, "lon": 0}}]])
def test_a_flight_of_no_length_has_a_page(browser, tmp_path, ships):
    with opened(browser, page_of(tmp_path, {"ships": ships})[0]):
        assert "No orders" in browser.text("h1") and "NaN" not in browser.text("body")


def test_ships_that_come_and_go(browser, lively, tmp_path):
    perilune.open_recording(lively.path).report(page := tmp_path / "lively.html")
    with opened(browser, page, "#ship=sat-2"):
        assert "not in the world" in browser.text("#doing")


def test_the_matrix_shows_each_case(browser, tmp_path):
    flights = [
        Flight(*vars(case).values(), "completed" if k else "aborted", "<b>", 600.0 * k, 1, ["coast"], 99.0 * k, 1, 2, 0)
        for k, case in enumerate(cases())
    ]
    write_matrix_report(flights, page := tmp_path / "matrix.html")
    with opened(browser, page):
        assert "239 of 240" in browser.text("header") and "<b>" in browser.text("table")
        assert browser.value("document.querySelectorAll('.case').length") == 239


def test_a_phase_ends_with_its_order_or_the_next_phase():
    events = [
        {"time": 0.0, "kind": "phase", "order": "a", "phase": "one"},
        {"time": 1.0, "kind": "order", "order": "never begun"},
        {"time": 2.0, "kind": "phase", "order": "a", "phase": "two"},
        {"time": 3.0, "kind": "order", "order": "a"},
        {"time": 5.0, "kind": "phase", "order": "b", "phase": "one"},
    ]
    assert phase_spans(events, 9.0) == [Span("a", "one", 0, 2), Span("a", "two", 2, 3), Span("b", "one", 5, 9)]
