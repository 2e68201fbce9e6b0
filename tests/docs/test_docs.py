import re

import pytest

from tests.docs.references import DOCS, PAGES

MANUAL = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
CHANGELOG = DOCS.parent / "CHANGELOG.md"


@pytest.mark.parametrize("page", PAGES)
def test_a_reference_page_matches_the_code(page):
    assert (DOCS / page).read_text() == PAGES[page](), "run `make docs`"


@pytest.mark.parametrize("page", [*MANUAL, CHANGELOG], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", [*MANUAL, CHANGELOG], ids=lambda page: page.name)
def test_links_lead_to_a_heading(page):
    def anchors(name):
        text = (page.parent / name if name else page).read_text()
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        return [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text())
    assert [link for link in links if link[1] not in anchors(link[0])] == []


def test_the_readme_lists_every_page():
    readme = MANUAL[0].read_text()
    assert [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in readme] == []
