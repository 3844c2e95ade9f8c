"""What a user does with the page, and what the tests read from it."""

import math
from urllib.parse import parse_qsl, urlencode, urlsplit

from playwright.sync_api import expect

DESKTOP = {"width": 860, "height": 600}
PHONE = {"width": 375, "height": 700}


def open_link(page, server, **state):
    """Where that server's page is open already, this is a link pasted into it."""
    page.goto(f"{str(server).rstrip('/')}/#{urlencode({'view': 'routes'} | state)}")
    wait_for_answer(page)


def state(page):
    """From the page itself, as Playwright's copy of the URL lags behind a click."""
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).fragment))


def wait_for_answer(page):
    expect(page.locator("#content")).to_have_attribute("aria-busy", "false")


def wait_until_drawn(page):
    wait_for_answer(page)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    expect(page.locator("#map[data-drawn]")).to_be_attached()


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    wait_for_answer(page)


def drag(page, end, x, y):
    page.locator(f"#map .end.{end}").hover()
    page.mouse.down()
    page.mouse.move(x, y, steps=2)
    page.mouse.up()
    wait_for_answer(page)


def pixel(page, lon, lat):
    """Where on the screen a place is, by the camera in the URL."""

    def mercator(lon, lat):
        return complex(lon / 360, -math.asinh(math.tan(math.radians(lat))) / math.tau)

    zoom, *centre = map(float, state(page)["map"].split("/")[:3])
    box = page.locator("#map").bounding_box()
    offset = (mercator(lon, lat) - mercator(*centre)) * 512 * 2**zoom
    return box["x"] + box["width"] / 2 + offset.real, box["y"] + box["height"] / 2 + offset.imag


def ends_are_in_view(page):
    box = page.locator("#map").bounding_box()
    markers = [page.locator(f"#map .end.{end}").bounding_box() for end in ("from", "to")]
    return all(
        0 < marker[start] + marker[size] / 2 - box[start] < box[size]
        for marker in markers
        for start, size in (("x", "width"), ("y", "height"))
    )


def clock(moment, zone):
    return f"{moment.astimezone(zone):%H:%M}"
