"""The web UI in a real browser: the Why tab, and text copied from the Logs tab."""

import re
import shlex
import shutil
from urllib.parse import quote

import pytest

from dagship.testing import missing, wait_for
from dev.tests.why import fab
from dev.tests.why.asking import DAGS, finished, reach, trigger, unpaused
from dev.tests.why.logs import diagnose


@pytest.fixture(scope="module")
def new_page():
    chromium = shutil.which("chromium") or missing("chromium is not installed")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright is not installed")

    def new_page():
        page = browser.new_page(
            viewport={"width": 1400, "height": 1600},
            locale="en-US",
            timezone_id="Asia/Tokyo",
            permissions=["clipboard-read", "clipboard-write"],
        )
        page.set_default_timeout(120_000)
        return page

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield new_page
        browser.close()


@pytest.fixture(scope="module")
def page(embedded, new_page):
    embedded.add_dags(DAGS / "why_tab")
    page = new_page()
    page.goto(embedded.login_url)
    return page


@pytest.fixture
def visit(embedded, failing, page):
    return lambda dag_id, below="": page.goto(page_of(embedded.url, failing[dag_id]) + below)


def page_of(url, run):
    return f"{url}/dags/{run.dag_id}/runs/{quote(run.run_id, safe='')}"


def open_why(page):
    page.get_by_role("link", name="Why", exact=True).click()
    tab = page.get_by_role("region", name="Why")
    tab.locator("header, [role=alert]").wait_for()
    return tab


def shows(tab, text):
    tab.filter(has_text=text).wait_for()
    return tab.inner_text()


def test_a_run_shows_the_diagnoses_of_the_command_and_a_log_stays_text(page, visit, why, failing):
    visit("why_failures")
    tab = open_why(page)
    titles = tab.locator("h2").all_inner_texts()
    assert [re.sub(r"^(\w+)\[\d]", r"\1", title) for title in titles] == [
        f"{diagnosis['task_id']}: {diagnosis['evidence'][0]}"
        for diagnosis in why.run(failing["why_failures"])
    ]
    text = tab.inner_text()
    assert "<script>document.title = 'taken'</script>" in text
    assert "<img src=x onerror=" in text
    assert tab.locator("img, script").count() == 0
    assert "swordfish" not in text
    assert 'raise ValueError("row 3 has no id")' in text


def test_a_task_instance_shows_only_its_own_and_says_which_and_when(page, visit):
    visit("why_failures", "/tasks/mapped/mapped/3")
    tab = open_why(page)
    assert tab.locator("h2").all_inner_texts() == ["mapped[3]: KeyError: 'another cause'"]
    first = tab.locator("header").inner_text()
    assert re.fullmatch(r"Task mapped\[3], try 1\sfailed\sas of \d\d?:\d\d:\d\d GMT\+9", first)
    wait_for(lambda: tab.locator("header").inner_text() != first, "a later time")


def test_the_tab_follows_a_run_through_its_own_advice(embedded, page, tmp_path):
    run = trigger(embedded.api, "tab_changing", folder=str(tmp_path))
    page.goto(f"{page_of(embedded.url, run)}/tasks/load")
    tab = open_why(page)
    try:
        assert "is paused" in shows(tab, "Turn on the pause switch")
        page.get_by_test_id("toggle-pause").click()
        assert "Nothing is wrong" not in shows(tab, "This task has not ended")
    finally:
        (tmp_path / "released").touch()
    failed = shows(tab, "ValueError: no rows")
    assert "token=***" in tab.locator("h2").inner_text()
    assert "paused" not in failed

    (tmp_path / "repaired").touch()
    assert "Clear load with ↻ or Shift+C" in failed
    page.get_by_role("button", name="Press shift+c to clear").click()
    page.get_by_role("button", name="Confirm").click()
    repaired = shows(tab, "Nothing is wrong with this task.")
    assert repaired.startswith("Task load, try 2\nsuccess")
    assert "ValueError" not in repaired


@pytest.mark.slow
def test_the_steps_of_a_mapped_tasks_card_reach_its_instances_and_no_others(embedded, page):
    embedded.add_dags(DAGS / "why_repairs")
    api = embedded.api
    run = finished(api, trigger(api, "why_parts", "bad_in_the_tab"))
    page.goto(page_of(embedded.url, run))
    tab = open_why(page)

    def pages(error, step):
        links = tab.locator("article", has_text=error).locator("dd.step", has_text=step)
        return links.get_by_role("link").evaluate_all("links => links.map(link => link.href)")

    to_clear, to_mark = pages("part 1 is torn", "Clear"), pages("is negative", "as Success")
    for url in to_clear:
        page.goto(url)
        page.get_by_role("button", name="Press shift+c to clear").click()
        with page.expect_response(lambda r: '"dry_run":false' in (r.request.post_data or "")):
            page.get_by_role("button", name="Confirm").click()
    for url in to_mark:
        page.goto(url)
        page.get_by_role("button", name=re.compile("^Mark .* as")).click()
        page.get_by_role("menuitem", name="Success").click()
        with page.expect_response(lambda r: r.request.method == "PATCH" and "dry_run" not in r.url):
            page.get_by_role("button", name="Confirm").click()
    tasks = [task for task in api.tasks_of(finished(api, run)) if task.task_id == "load"]
    assert {task.map_index: (task.state, task.try_number) for task in tasks} == {
        0: ("success", 1),
        1: ("success", 2),
        2: ("success", 2),
        3: ("success", 1),
        4: ("failed", 1),
    }


def test_the_tab_says_when_it_is_out_of_date(page, visit):
    visit("why_failures", "/tasks/chained")
    tab = open_why(page)
    page.context.set_offline(True)
    try:
        assert "RuntimeError: no zone" in shows(tab, "does not answer")
    finally:
        page.context.set_offline(False)
    tab.get_by_role("alert").wait_for(state="detached")


def test_back_and_forward_move_the_page_and_the_tab_together(page, visit):
    visit("why_failures", "/tasks/chained")
    tab = open_why(page)
    page.locator("a[href*='/tasks/grouped/plugin/why-task']").first.click()
    assert "no zone" not in shows(tab, "two bad rows")
    page.go_back()
    # The grid replaces the history's last entry, so Back leads to the page before the Why tab.
    assert page.url.endswith("/tasks/chained")
    tab.wait_for(state="detached")
    page.go_forward()
    assert "no zone" not in shows(tab, "two bad rows")


def test_the_log_and_the_named_tasks_are_one_click_away(page, visit):
    visit("why_failures", "/tasks/plain")
    tab = open_why(page)
    tab.get_by_role("link", name="Open the log of try 2").click()
    page.get_by_test_id("virtualized-list").get_by_text("Task failed with exception").wait_for()
    assert page.url.endswith("/tasks/plain?try_number=2")
    page.go_back()
    tab.get_by_role("link", name="last", exact=True).click()
    assert shows(open_why(page), "Task last").startswith("Task last\nupstream failed")


def test_the_pool_is_one_click_away(embedded, page):
    embedded.api.post("pools", {"name": "tab & pool", "slots": 0})
    run = reach(embedded.api, trigger(embedded.api, "tab_pooled"), scheduled=1)
    try:
        page.goto(page_of(embedded.url, run))
        open_why(page).get_by_role("link", name="tab & pool").first.click()
        page.get_by_text("tab & pool (0 Slots)").wait_for()
        assert page.get_by_text("default_pool").count() == 0
    finally:
        embedded.api.change_run(run, state="failed")


def test_a_copied_command_works(embedded, page, visit):
    visit("why_failures", "/tasks/plain")
    command = open_why(page).locator(".command", has_text="dagship logs")
    command.get_by_role("button", name="Copy").click()
    command.get_by_text("Copied").wait_for()
    _, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert "read 3 rows" in embedded.dagship(*arguments).stdout


def test_the_tab_follows_the_theme(page, visit):
    visit("why_failures", "/tasks/chained")
    title = open_why(page).locator("h2")

    def colours(theme):
        page.emulate_media(color_scheme=theme)
        page.locator(f"html.{theme}").wait_for()
        parts = [title, title.locator("a"), page.locator("dt.advice")]
        return {part.evaluate("part => getComputedStyle(part).color") for part in parts}

    assert len(colours("dark") | colours("light")) == 6


@pytest.fixture(scope="module")
def fab_url(embedded, failing, tmp_path_factory):
    with fab.serving(embedded, tmp_path_factory.mktemp("fab")) as url:
        yield url


@pytest.fixture
def log_in(fab_url, new_page):
    """A function that logs a role's user in through FAB's form."""
    with new_page() as page:

        def log_in(role):
            page.goto(f"{fab_url}/auth/login/")
            page.locator("#username").fill(role)
            page.locator("#password").fill(fab.PASSWORD)
            with page.expect_request("**/api/v2/plugins*"):
                page.locator("#password").press("Enter")
            return page

        yield log_in


def plugins(page, url):
    return [one["name"] for one in page.request.get(f"{url}/api/v2/plugins").json()["plugins"]]


@pytest.mark.parametrize("role", ["Viewer", "User"])
def test_whoever_is_on_call_has_the_tab_and_no_other_plugin(fab_url, log_in, failing, role):
    page = log_in(role)
    page.goto(page_of(fab_url, failing["why_failures"]) + "/tasks/plain")
    tab = open_why(page)
    assert tab.locator("h2").all_inner_texts() == ["plain: ValueError: row 3 has no id"]
    assert tab.locator("code").last.inner_text().endswith(f" --url {fab_url}")
    assert plugins(page, fab_url) == ["why_tab"]
    tab.get_by_role("link", name="Open the log of try 2").click()
    page.get_by_test_id("virtualized-list").get_by_text("Task failed with exception").wait_for()


def test_the_list_of_plugins_is_as_before_for_an_op_and_for_a_stranger(fab_url, log_in):
    page = log_in("Op")
    assert {"why_tab"} < set(plugins(page, fab_url))
    page.context.clear_cookies()
    for headers in ({}, {"Authorization": "Bearer expired"}):
        assert page.request.get(f"{fab_url}/api/v2/plugins", headers=headers).status in (401, 403)


def test_a_text_that_comes_from_no_diagnosis_is_masked_too(fab_url, log_in, failing):
    page, secret = log_in("Viewer"), "https://ada:open-sesame@airflow.invalid"
    ids = {"dag_id": "why_failures", "run_id": failing["why_failures"].run_id}
    for query in ({"task_id": "plain", "ui_url": secret}, {"task_id": secret}):
        answer = page.request.get(f"{fab_url}/dagship-why/", params=ids | query).text()
        assert "ada:***@" in answer
        assert "open-sesame" not in answer


def test_a_user_who_may_not_read_logs_gets_no_diagnosis(fab_url, log_in, failing):
    page = log_in("NoLogs")
    page.goto(page_of(fab_url, failing["why_failures"]))
    assert open_why(page).inner_text().startswith("The Why tab requires permission")


def test_a_user_of_one_dag_gets_no_diagnosis_of_another(fab_url, log_in, failing):
    page = log_in("OneDag")
    answers = {
        dag_id: page.request.get(
            f"{fab_url}/dagship-why/", params={"dag_id": dag_id, "run_id": run.run_id}
        ).status
        for dag_id, run in failing.items()
    }
    assert answers == {"why_healthy": 200, "why_failures": 403}


@pytest.mark.parametrize(
    ("dag_id", "task_id", "expected"),
    [
        ("why_failures", "chained", [("exception", "chained")]),
        ("why_failures", "unserializable", [("exception", None)]),
        ("why_failures", "killed", [("killed", None)]),
        ("why_healthy", "cries_wolf", []),
    ],
)
def test_text_from_the_logs_tab(page, visit, dag_id, task_id, expected):
    visit(dag_id, f"/tasks/{task_id}")
    shown = page.get_by_test_id("virtualized-list")
    shown.get_by_text("Pre Execute").wait_for()
    if task_id == "unserializable":
        shown.get_by_text("Post Execute").click()
        shown.get_by_text("Task failed with exception").wait_for()
    selected = shown.evaluate(
        "list => { getSelection().selectAllChildren(list); return getSelection().toString() }"
    )
    with page.expect_download() as download:
        page.get_by_test_id("download-logs-button").click()
    for text in (selected, download.value.path().read_text()):
        assert "Pre Execute" in text
        found = [
            (one["cause"], one["frame"] and one["frame"]["function"]) for one in diagnose(text)
        ]
        assert found == expected


def test_the_pages_of_a_dag_and_of_a_mapped_task_have_the_tab(page, embedded, failing):
    page.goto(f"{embedded.url}/dags/why_failures")
    assert "row 3 has no id" in shows(open_why(page), "DAG why_failures")
    page.goto(f"{embedded.url}/dags/why_failures/tasks/mapped")
    text = shows(open_why(page), "Task mapped")
    assert "another cause" in text
    assert "row 3 has no id" not in text


def test_the_critical_path_is_drawn_across_dags_in_both_themes(page, embedded):
    api = embedded.api
    embedded.add_dags(DAGS / "why_late")
    for count in range(1, 5):
        trigger(api, "late_source", seconds=4 if count == 4 else 0)
        wait_for(lambda n=count: api.runs("late_by_asset", state="success").count() == n, "a run")
    page.goto(page_of(embedded.url, api.find_run("late_by_asset")))
    tab = open_why(page)
    source = tab.get_by_role("row").filter(has_text="late_source.work")
    assert re.search(r"\d+ s\s+\d+ s$", source.inner_text().strip()), "its time, and the usual"
    work, after = (
        row.locator("[data-phase=work]").bounding_box()
        for row in (source, tab.get_by_role("row").filter(has_text="late_by_asset.start"))
    )
    assert work["width"] > 30
    assert work["x"] + work["width"] <= after["x"] + 2
    colours = set()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        page.locator(f"html.{scheme}").wait_for(state="attached")
        colours.add(source.get_by_role("link").evaluate("it => getComputedStyle(it).color"))
    assert len(colours) == 2
    source.get_by_role("link").click()
    page.wait_for_url("**/dags/late_source/runs/*/tasks/work*")


def test_the_rest_of_a_long_list_is_a_link(page, embedded):
    embedded.add_dags(DAGS / "why_silent")
    run = finished(embedded.api, unpaused(embedded.api, "many_alike"))
    page.goto(page_of(embedded.url, run))
    tab = open_why(page)
    assert len(re.findall(r"row \d has no price", tab.inner_text())) == 3
    tab.get_by_role("link", name="and 1 more").click()
    page.wait_for_url(lambda url: "plugin" not in url and "/runs/" in url)
