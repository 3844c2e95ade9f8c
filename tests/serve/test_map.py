"""The page, driven in headless Chromium."""

import os
import shutil
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from pathrank.db import scalar
from tests.serve.conftest import ENDS, MARKUP

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("no chromium is on the PATH")
    with sync_playwright() as playwright:
        # WebGL without a GPU.
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--enable-unsafe-swiftshader", "--disable-quic"]
        )


@pytest.fixture
def page(browser, url):
    """Its test fails if it asks anything of another server or logs an error, as a blocked request does."""
    context = browser.new_context(viewport={"width": 900, "height": 620}, reduced_motion="reduce")
    requests, errors = [], []
    context.on("request", lambda request: requests.append(request.url))
    page = context.new_page()
    page.on("pageerror", errors.append)
    page.on(
        "console",
        lambda log: log.type == "error" and "status of 400" not in log.text and errors.append(log.text),
    )
    yield page
    context.close()
    assert errors == []
    assert any("/tiles/" in request for request in requests)
    assert [request for request in requests if not request.startswith((f"{url}/", "data:"))] == []


def state(page):
    return dict(parse_qsl(urlsplit(page.url).fragment))


def wait_until_drawn(page):
    expect(page.locator("#content")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#map[data-drawn]")).to_be_attached()


def test_two_clicks_give_routes_and_the_url_holds_them(page, url, http):
    page.goto(url)
    wait_until_drawn(page)
    page.mouse.click(540, 420)
    page.mouse.click(760, 200)
    expect(page.locator(".card.fastest")).to_be_visible()
    ends = {end: state(page)[end] for end in ("from", "to")}
    routes = [route["properties"] for route in http.get("/api/routes", params=ends).json()["features"]]
    assert len(routes) > 1
    expect(page.locator(".route .score b")).to_have_text([f"{route['score']:.2f}" for route in routes])

    page.locator(".route .head").nth(1).click()
    expect(page.locator(".route").nth(1)).to_contain_text("Feels like")
    shown = page.locator("#content").text_content()
    page.reload()
    expect(page.locator("#content")).to_have_text(shown)

    wait_until_drawn(page)
    page.locator("#map .end.to").hover()
    page.mouse.down()
    page.mouse.move(560, 220, steps=3)
    page.mouse.up()
    expect(page.locator("#content")).not_to_have_text(shown)
    assert (state(page)["from"], state(page)["to"] != ends["to"]) == (ends["from"], True)
    page.go_back()
    expect(page.locator("#content")).to_have_text(shown)

    page.get_by_label("To", exact=True).fill("10,50")
    page.keyboard.press("Enter")
    expect(page.locator(".problem")).to_contain_text("over 500 m from any road")


def test_every_view_keeps_names_as_text(page, url, served):
    page.goto(f"{url}/#from={ENDS['from']}&to={ENDS['to']}&at=2024-03-05T08:15")
    page.get_by_label("Driver", exact=True).fill(MARKUP)
    with page.expect_request(
        lambda request: dict(parse_qsl(urlsplit(request.url).query)).get("driver") == MARKUP
    ):
        page.keyboard.press("Enter")
    expect(page.locator(".road").first).to_contain_text(MARKUP)
    assert MARKUP in page.locator("#drivers option").all_text_contents()
    assert state(page)["driver"] == MARKUP

    page.get_by_label("Roads that drivers favour or avoid").check()
    page.get_by_role("button", name="Trips").click()
    page.locator(".trip").first.click()
    expect(page.locator("h2")).to_have_text(MARKUP)
    expect(page.locator(".byline")).to_contain_text(MARKUP)
    expect(page.locator(".candidates .chosen .badge")).to_have_text("1")
    assert page.locator("body script, #content img").count() == 0

    # A trip starts on a road, so the layer has something to say just beside its marker.
    wait_until_drawn(page)
    start = page.locator("#map .end.from").bounding_box()
    page.mouse.move(start["x"] + start["width"] / 2, start["y"] + start["height"] / 2)
    expect(page.locator("#tip")).to_contain_text(MARKUP)

    page.get_by_role("button", name="Model").click()
    figures = scalar(served, "SELECT figures FROM model WHERE name = 'default'")
    for name, top1 in (
        ("default", figures["test"]["top1"]),
        ("fastest", figures["baselines"]["fastest"]["test"]),
    ):
        expect(page.locator(".plot").first.locator("div", has_text=name)).to_contain_text(f"{top1:.2f}")
    assert page.title() == "PathRank"
