"""The pages, in a real browser."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from support import succeeds, write_task

HOSTILE = "</script><img src=x onerror=alert(1)><b>"


@pytest.fixture(scope="module")
def browser():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not binary or not driver:
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    flags = [
        "headless",
        "disable-gpu",
        "disable-background-networking",
        "disable-component-update",
        "window-size=1200,1400",
    ]
    for flag in [
        *flags,
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def test_the_report_draws_offline_and_names_stay_text(browser, tmp_path):
    data = write_task(tmp_path / "data", "<i>task", {HOSTILE: [HOSTILE, "plain"], "depth": [1, 2], "rate": [1, 2]})
    succeeds("run", "--data", data, "--out", tmp_path / "out", "--jobs", 1)
    browser.get((tmp_path / "out/report.html").as_uri())

    def find(selector):
        return WebDriverWait(browser, 30).until(lambda _: browser.find_elements(By.CSS_SELECTOR, selector))

    points = find(".scatterlayer .point")
    assert len(points) == 8 and find(".legendtext")[0].text == f"{HOSTILE} = {HOSTILE}"
    webdriver.ActionChains(browser).move_to_element(points[0]).perform()
    assert find(".hovertext")[0].text.startswith("model_")
    find(".updatemenu-header")[0].click()
    WebDriverWait(browser, 30, ignored_exceptions=[Exception]).until(
        lambda _: find(".updatemenu-dropdown-button")[1].click() or True
    )
    WebDriverWait(browser, 30, ignored_exceptions=[Exception]).until(
        lambda _: find(".legendtext")[0].text == "depth = 1"
    )
    text = find("body")[0].text
    assert all(part in text for part in ["<i>task", "(limiting)", "Kendall", "p-value", "flip+saturation", "median"])

    succeeds("score", data, tmp_path / "out", "--out", tmp_path / "scored")
    succeeds("compare", tmp_path / "out", "--data", data, "--out", tmp_path / "compared")
    for page in ["out/report.html", "scored/detailed_results.html", "compared/report.html"]:
        browser.get((tmp_path / page).as_uri())
        assert HOSTILE in find("body")[0].text and not browser.find_elements(By.CSS_SELECTOR, "img, i")
        assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
