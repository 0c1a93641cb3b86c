import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import recs
from tests.servers import PATIENCE, serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = '<img src=x onerror="document.title=1">'

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def server(model, shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    model.save(folder / "model")
    catalog = shop.catalog.assign(title=[MARKUP, *shop.catalog.title[1:]])
    catalog.to_parquet(folder / "catalog.parquet")
    with serving(folder, "--model", "model", "--catalog", "catalog.parquet") as server:
        yield server


@pytest.fixture
def page(browser, server):
    page, urls, errors = browser.new_page(), [], []
    page.set_default_timeout(PATIENCE * 1000)
    page.on("request", lambda request: urls.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
    assert all(url.startswith((server.url, "data:")) for url in urls)


def expect_list(page, recommendations):
    for place, entry in enumerate(recommendations):
        expect(page.locator("#list > li").nth(place)).to_have_attribute("data-item", entry.item)
    expect(page.locator("#list > li")).to_have_count(len(recommendations))


def test_clicking_builds_a_history_and_titles_stay_text(page, server, model, shop):
    page.goto(server.link)
    expect_list(page, model.recommend())
    page.fill("#search", "onerror")
    expect(page.locator("#found .name")).to_have_text([MARKUP])
    page.click("#found button")
    first = model.recommend(history=[shop.catalog.item[0]])
    expect_list(page, first)
    expect(page.locator("#list .reason .name").first).to_have_text(MARKUP)
    assert page.locator("#list .track i").first.bounding_box()["width"] > 0
    assert page.locator("img").count() == 0

    page.locator("#list .offer").first.click()
    expect_list(page, model.recommend(history=[shop.catalog.item[0], first[0].item]))
    page.locator("#history button").first.click()
    expect_list(page, model.recommend(history=[first[0].item]))


def test_a_stored_user_and_a_filter(page, server, model, shop):
    user, category = model.users[4], shop.catalog.category[0]
    page.goto(server.link)
    page.fill("#user", user)
    page.press("#user", "Enter")
    expect_list(page, model.recommend(user=user))
    expect(page.locator("#user-note")).to_contain_text(f"of {len(model.history(user))} stored")
    page.get_by_label("category").select_option(category)
    allow = list(shop.catalog.item[shop.catalog.category == category])
    expect_list(page, model.recommend(user=user, allow=allow))


def test_without_the_token_only_visits_work(page, server, model):
    page.goto(server.url)
    expect(page.locator("#user")).to_be_disabled()
    expect_list(page, model.recommend())


def test_the_openapi_page_draws_itself(page, server):
    page.goto(server.link)
    page.click("#api")
    expect(page.locator(".opblock-summary-path").first).to_have_text("/recommend")
    expect(page.get_by_text(recs.__version__)).to_be_visible()
