"""The pages, in a real browser."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=document.title='ran'>"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program,
            chromium_sandbox=os.name == "nt" or os.geteuid() != 0,
            args=["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
        )


@pytest.fixture
def show(browser, run, tmp_path):
    """Opens the page of a command. It must raise no error and ask for no other file."""
    address, problems, pages = (tmp_path / "page.html").as_uri(), [], []

    def open_page(*command, viewport=DESKTOP, **options):
        ran = run(*command, "--html=page.html")
        assert ran.exit_code == 0, ran.output
        pages.append(page := browser.new_page(viewport=viewport, **options))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda sent: sent.url == address or problems.append(sent.url))
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "incident.jsonl"
    script = Path(__file__).parents[2] / "examples/git_incident/make_log.py"
    subprocess.run([sys.executable, "-B", script, path], check=True)
    return path


def heading(page):
    return page.get_by_role("heading", level=1)


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def fits_the_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_healthy_log_says_so(show, log, body, reply):
    path = log(
        {"timestamp": 1.7e9 + 9 * n, "request": body(n), "response": reply(2600 * bool(n), 60)}
        for n in range(6)
    )
    page = show("analyze", path)
    expect(heading(page)).to_have_text("Nothing is wrong")
    expect(page.get_by_text("What to change")).to_have_count(0)
    expect(page.locator(".caveats")).to_have_count(0)
    expect(page.get_by_role("img", name="Hit rate for each 10 seconds")).to_be_visible()


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_the_first_screen_has_the_answers_even_without_scripts(show, incident, viewport):
    page = show("analyze", incident, viewport=viewport, java_script_enabled=False)
    expect(heading(page)).to_have_text("Your code made 9 of 40 requests miss the cache")
    for answer in (
        page.locator(".number", has_text="$0.14"),
        page.locator(".blame"),
        page.get_by_role("link", name="The system prompt changes").first,
    ):
        box = answer.bounding_box()
        assert box["y"] + box["height"] <= viewport["height"]


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_a_fix_leads_to_the_changed_characters_and_back(show, incident, viewport):
    page = show("analyze", incident, viewport=viewport)
    headings = [heading(page).inner_text()]
    for link, title in (
        ("The system prompt changes", "The system prompt changes"),
        ("#0", "Conversation #0"),
        ("Request 5", "Request 5 of 40"),
    ):
        assert fits_the_width(page)
        follow(page, link)
        expect(heading(page)).to_have_text(title)
        headings.append(title)
    page.reload()
    expect(page.locator("#view mark")).to_have_text(["clean", "dirty"])
    expect(page.locator("#view .source")).to_have_text(f"{incident}:5")
    assert fits_the_width(page)
    for title in reversed(headings[:-1]):
        page.go_back()
        expect(heading(page)).to_have_text(title)


def test_a_return_to_an_earlier_prompt_shows_the_change_behind_it(show, incident):
    page = show("analyze", incident)
    follow(page, "The system prompt changes")
    expect(page.get_by_text("8 requests in which it flips back")).to_be_visible()
    follow(page, "#0")
    follow(page, "Request 9")
    expect(page.locator("#view mark")).to_have_text(["clean", "dirty"])


def test_the_keyboard_reaches_a_fix_and_its_mended_code(show, incident):
    page = show("analyze", incident)
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(heading(page)).to_have_text("The system prompt changes")
    expect(heading(page)).to_be_focused()
    expect(page.locator("pre")).to_contain_text("history.append")


def test_dark_mode_is_dark(show, incident):
    page = show("analyze", incident, color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 27)")
    expect(page.locator("figure text").first).to_have_css("fill", "rgb(160, 170, 184)")


def test_3000_conversations_come_in_pages_dearest_first(show, log, body, reply):
    path = log(
        {
            "timestamp": 1.7e9 + 28 * number + turn,
            "conversation_id": f"ticket-{number}",
            "request": body(turn, f"shift {number * turn}", topic=number),
            "response": reply(0, 2600 + number) if turn else reply(2600),
        }
        for number in range(1, 3001)
        for turn in range(2)
    )
    page = show("analyze", path)
    assert page.evaluate("document.body.scrollHeight") < 3000
    assert page.locator("figure").first.locator(".columns").first.locator("rect").count() <= 51
    follow(page, "The system prompt changes")
    expect(page.get_by_text("3,000 requests like this")).to_be_visible()
    expect(page.locator("#view tbody tr")).to_have_count(25)
    last = page.get_by_role("link", name="Next")
    last.click()
    expect(page.get_by_text("26 to 50 of 3,000")).to_be_visible()
    page.go_back()
    expect(last).to_be_in_viewport()
    follow(page, "Conversations")
    page.get_by_role("searchbox").fill("ticket-1234")
    page.keyboard.press("Enter")
    expect(page.locator("#view tbody a")).to_have_text(["ticket-1234"])


def test_conversations_are_ranked_by_dollars(show, log, body, reply):
    path = log(
        {
            "conversation_id": name,
            "request": body(turn, turn, topic=name, model=model),
            "response": reply(0, tokens),
        }
        for name, model, tokens in (
            ("cheap", "claude-haiku-4-5", 5000),
            ("dear", "claude-opus-4-5", 4500),
        )
        for turn in range(2)
    )
    page = show("analyze", path)
    follow(page, "The system prompt changes")
    expect(page.locator("#view tbody a")).to_have_text(["dear", "cheap"])


def test_what_is_unknown_stands_beside_the_totals(show, log, body):
    path = log(body(n, n, model="house-model") for n in range(3))
    path.write_text(path.read_text() + "{damaged\n")
    page = show("analyze", path)
    for caveat in ("Estimated", "No price: 3 requests (house-model)", "Skipped 1 record: "):
        expect(page.locator(".caveats").get_by_text(caveat)).to_be_in_viewport()
    expect(page.locator(".number").first).to_have_text("no price")
    expect(page.locator(".blame dd").last).to_have_text("the log cannot show")
    follow(page, "The system prompt changes")
    expect(page.locator("#view tbody td").last).to_have_text("no price")


def test_a_replayed_fix_shows_its_saving(show, log, body, reply):
    path = log(
        {"timestamp": 1.7e9 + 600 * n, "request": body(n), "response": reply(0, 2600 + 60 * n)}
        for n in range(8)
    )
    page = show("analyze", path)
    expect(heading(page)).to_contain_text("Pauses")
    expect(page.locator(".first")).to_contain_text("saves about $")
    follow(page, "Keep the cache for an hour")
    expect(page.locator("pre")).to_contain_text('"ttl": "1h"')
    expect(page.locator("#view tbody td").last).to_contain_text("about $")


def test_text_from_the_log_stays_text(show, log, body):
    tools = [{"name": MARKUP, "input_schema": {}}]
    path = log(
        {"conversation_id": MARKUP, "request": body(n, MARKUP * (n > 2), tools=tools, model=MARKUP)}
        for n in range(6)
    )
    page = show("analyze", path, viewport=PHONE)
    for link in ("The system prompt changes", MARKUP, "Request 4", "Overview"):
        follow(page, link)
        expect(page.get_by_text(MARKUP).locator("visible=true").first).to_be_visible()
        expect(page.locator("img")).to_have_count(0)
        assert fits_the_width(page)


def test_an_address_that_the_report_lacks_says_so(show, incident):
    page = show("analyze", incident)
    page.goto(f"{page.url}#request/999")
    expect(heading(page)).to_have_text("This report has no such page")


@pytest.mark.parametrize(
    ("command", "curves"),
    [
        ("ephemeral --messages=30", 2),
        ("ephemeral --messages=1", 4),
        ("editing", 8),
        ("editing --turns=2000", 8),
    ],
)
def test_a_simulation_gives_its_verdict_and_draws_its_curves(show, run, command, curves):
    page = show("simulate", *command.split(), viewport=PHONE)
    assert heading(page).inner_text() in run("simulate", *command.split()).stdout
    expect(page.locator(".lines path")).to_have_count(curves)
    assert fits_the_width(page)
