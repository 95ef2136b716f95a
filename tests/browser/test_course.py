"""Every lesson runs from top to bottom in Chromium. It takes minutes, so it runs only with `-m browser_course`."""

from pathlib import Path

import pytest

LESSONS = sorted(path.name for path in (Path(__file__).parents[2] / "lessons").glob("*.ipynb"))
TOO_WIDE = "labs => labs.filter(lab => lab.scrollWidth > lab.clientWidth + 2).map(lab => lab.innerText.slice(0, 60))"


@pytest.mark.browser_course
@pytest.mark.parametrize("lesson", LESSONS)
def test_it_runs_with_no_error_and_fits_the_page(browser, jupyterlab, lesson):
    page, errors, address = jupyterlab
    errors.clear()
    try:
        assert browser.run_all(page, address(lesson)) == []
        for words in ("Error displaying widget", "The lab's own code failed", "Failed to load"):
            assert page.locator(".jp-OutputArea-output", has_text=words).count() == 0
        assert page.locator(".gl").evaluate_all(TOO_WIDE) == []
        assert errors == []
    finally:
        browser.shut_down(page)
