"""The trace's page in headless Chromium."""

import shutil

import pytest
from helpers import DATA, cli, scripted

from reflectfsm import checks
from reflectfsm.testing import rejection

pytestmark = pytest.mark.services


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        yield browser.new_page(offline=True)
        browser.close()


def open_trace(page, trace, tmp_path):
    seen = []
    for event in ("request", "pageerror", "console", "dialog"):
        page.on(event, lambda what, event=event: seen.append(event))
    cli("trace", "html", trace, "-o", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    return seen


def test_stepping_by_keyboard_in_light_and_dark(page, tmp_path):
    seen = open_trace(page, DATA / "trace-v1.jsonl", tmp_path)
    step = page.locator("section:visible")
    assert "Where is order 1042?" in step.inner_text()
    for key in ("End", "ArrowLeft"):
        page.keyboard.press(key)
    assert "Looks good to me!" in step.inner_text()
    marked = page.locator("svg .now").evaluate_all("shapes => shapes.map(shape => shape.id)")
    assert marked == ["Evaluate-ParseError", "ParseError-Evaluate", "Evaluate"]
    for key in "kkkj":
        page.keyboard.press(key)
    assert step.locator("ins").last.inner_text().strip() == "on Friday."
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (len(colours), seen) == (2, ["request"])


def test_markup_from_a_model_stays_text(page, tmp_path):
    markup = '</pre></script><img src=x onerror="alert(1)"><script>alert(2)</script>'
    agent, _ = scripted(
        markup, rejection(markup), f"{markup} 2", markup, markup, agent={"name": markup}
    )
    agent.invoke(markup, metadata={markup: markup}).trace.save(tmp_path / "t.jsonl")
    seen = open_trace(page, tmp_path / "t.jsonl", tmp_path)
    assert markup in page.locator("section:visible").inner_text()
    assert (page.locator("img").count(), page.locator("script").count(), seen) == (
        0,
        1,
        ["request"],
    )


def test_choosing_a_sentence_shows_the_words_that_support_it(page, tmp_path):
    source = "Rugs are red. Lamps `<b>ship</b>` on Friday."
    judge = checks.supported(lambda pairs: [float("Friday" in claim) for _, claim in pairs])
    agent, _ = scripted("Lamps ship on Friday. Rugs are blue.", checks=[judge], max_iterations=1)
    agent.invoke("Go.", sources={"faq": source}).trace.save(tmp_path / "t.jsonl")
    open_trace(page, tmp_path / "t.jsonl", tmp_path)
    page.keyboard.press("End")
    shown = page.locator("blockquote:visible")
    assert shown.count() == 0
    page.locator(".claim").first.click()
    assert "[faq]" in shown.inner_text() and "Lamps `<b>ship</b>` on Friday." in shown.inner_text()
    page.keyboard.press("Tab")
    assert "Not supported" in shown.inner_text() and "Rugs are red." in shown.inner_text()
