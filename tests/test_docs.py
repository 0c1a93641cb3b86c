"""The manual's examples run, and its links lead somewhere."""

import re

import pytest

from tests.manual import FLOW_PAGES, PAGES, examples, run_examples

LIBRARY_PAGES = [page for page in PAGES if examples(page) and page not in FLOW_PAGES]


@pytest.mark.parametrize("page", LIBRARY_PAGES, ids=lambda page: page.name)
def test_library_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_examples(page)
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ]


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])
