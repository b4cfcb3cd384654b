"""The pages, in a real browser."""

import base64
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from support import pdf_text, succeeds, write, write_task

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


def find(browser, selector):
    return WebDriverWait(browser, 30).until(lambda _: browser.find_elements(By.CSS_SELECTOR, selector))


def shows(browser, selector, text):
    wait = WebDriverWait(browser, 30, 0.05, [StaleElementReferenceException])
    return wait.until(lambda _: text in find(browser, selector)[0].text)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    root = tmp_path_factory.mktemp("pages")
    data = write_task(root / "data", "<i>task", {HOSTILE: [HOSTILE, "a, b"], "depth": [1, 2], "rate": [1, 2]})
    succeeds("run", "--data", data, "--out", root / "run", "--jobs", 1, figures=True)
    succeeds("score", data, root / "run", "--out", root / "scored")
    write(root / "$x_1$/<i>task.predict", {n: 10.0**n for n in range(8)})
    succeeds("compare", root / "run", root / "$x_1$", "--data", data, "--out", root / "compared", figures=True)
    return root


def test_a_point_tells_of_its_model_and_leads_to_it(browser, pages):
    browser.get((pages / "run/report.html").as_uri())
    points = find(browser, ".scatterlayer .point")
    assert len(points) == 8 and HOSTILE[:15] in find(browser, ".legendtext")[0].text
    webdriver.ActionChains(browser).move_to_element(points[-1]).perform()
    assert shows(browser, ".hovertext", f"{HOSTILE}: a, b")
    model = find(browser, ".hovertext")[0].text[: len("model_0")]
    webdriver.ActionChains(browser).click().perform()
    assert shows(browser, "tr:target", f"{model} a, b")
    Select(find(browser, "select")[0]).select_by_visible_text("depth")
    assert shows(browser, ".legendtext", "1")
    text = find(browser, "body")[0].text
    assert all(part in text for part in ["<i>task", "Held fixed", "Kendall", "p-value", "flip+saturation", "median"])


def test_the_leaderboard_leads_to_a_measures_plot(browser, pages):
    browser.get((pages / "compared/report.html").as_uri())
    assert shows(browser, ".verdict", "score") and shows(browser, ".legendtext", "chance")
    assert "Negated for tau and the sign error, as larger means a smaller gap: run" in find(browser, "body")[0].text
    browser.find_element(By.LINK_TEXT, "$x_1$").click()
    assert shows(browser, "h2:target", "$x_1$")
    axis = "return document.querySelector('h2:target ~ figure .chart').layout.yaxis.type"
    find(browser, "h2:target ~ figure .point")
    assert browser.execute_script(axis) == "log"
    find(browser, "h2:target ~ figure input")[0].click()
    assert browser.execute_script(axis) == "linear"


@pytest.mark.parametrize("page", ["run/report.html", "scored/detailed_results.html", "compared/report.html"])
def test_a_page_is_offline_fits_a_phone_and_keeps_names_as_text(browser, pages, page):
    phone = {"width": 360, "height": 3000, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    browser.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    )
    try:
        browser.get((pages / page).as_uri())
        body = find(browser, "body")[0]
        if "report" in page:
            assert all(area.rect["width"] > 150 and area.rect["height"] > 30 for area in find(browser, ".nsewdrag"))
        assert HOSTILE in body.text and not browser.find_elements(By.CSS_SELECTOR, "img, i")
        assert body.value_of_css_property("background-color") == "rgba(20, 23, 29, 1)"
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
        assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
        files = [link.get_dom_attribute("href") for link in browser.find_elements(By.CSS_SELECTOR, ".files a")]
        assert all((pages / page).parent.joinpath(file).is_file() for file in files)
        assert {Path(file).suffix for file in files} == (
            {".csv", ".tex", ".svg", ".pdf"} if "report" in page else set()
        )
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


def test_printing_draws_every_plot_whole(browser, pages, tmp_path):
    browser.get((pages / "compared/report.html").as_uri())
    (tmp_path / "page.pdf").write_bytes(base64.b64decode(browser.print_page()))
    sheets = pdf_text(tmp_path / "page.pdf").split("\f")
    tops, bottoms = ([sheet.count(words) for sheet in sheets] for words in ("Colour by", "Generalization gap"))
    assert tops == bottoms and sum(tops) == 2
