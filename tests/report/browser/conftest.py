"""Reports in headless Chromium and Firefox, which open local files and nothing else."""

import os
import shutil
from functools import cache

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from graphfill.report import Report

CHROMIUM_FLAGS = (
    "--headless",
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}
RECORD_COMPLAINTS = """() => {
  window.complaints = [];
  addEventListener("error", (event) => complaints.push(event.message));
  addEventListener("unhandledrejection", (event) => complaints.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => complaints.push(event.blockedURI));
}"""
rendered = cache(Report.to_html)
AFTER_TWO_FRAMES = "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"


def start_chromium(downloads):
    binary = shutil.which("chromium") or shutil.which("google-chrome")
    driver = shutil.which("chromedriver")
    if not binary or not driver:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.enable_bidi = True
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    preferences = {
        "download.default_directory": str(downloads),
        "profile.default_content_setting_values.automatic_downloads": 1,
    }
    options.add_experimental_option("prefs", preferences)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def start_firefox(downloads):
    binary = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver")
    if not binary or not driver:
        pytest.skip("Firefox and geckodriver are not both on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = binary
    options.enable_bidi = True
    options.add_argument("-headless")
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    options.set_preference("browser.download.dir", str(downloads))
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


class Page:
    """What a user can see and do. Elements are named by CSS selectors."""

    def __init__(self, driver, downloads):
        self.driver = driver
        self.downloads = downloads
        driver.script.pin(RECORD_COMPLAINTS)

    def open(self, path, width=1280):
        self.resize(width)
        self.driver.get(path.as_uri())
        self.wait_until(lambda: self.all("body.ready"))

    def reload(self):
        self.check_complaints()
        self.driver.refresh()
        self.wait_until(lambda: self.all("body.ready"))

    def back(self):
        self.driver.execute_async_script("addEventListener('popstate', () => arguments[0]()); history.back()")

    def resize(self, width):
        viewport = {"width": width, "height": 720}
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, viewport=viewport)
        self.driver.execute_async_script(AFTER_TWO_FRAMES)

    def check_complaints(self):
        """No error was raised, and nothing was asked of the network."""
        assert self.run("return window.complaints") == []
        assert self.run("return performance.getEntriesByType('resource').length") == 0

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def wait_until(self, condition):
        return WebDriverWait(self.driver, timeout=120, poll_frequency=0.05).until(lambda _: condition())

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def each(self, selector, expression):
        """A JavaScript expression of `element`, for each element."""
        script = f"return [...document.querySelectorAll(arguments[0])].map((element) => {expression})"
        return self.run(script, selector)

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.each(selector, "element.innerText")]

    def text(self, selector):
        return self.texts(selector)[0]

    def click(self, selector):
        self.one(selector).click()

    def hover(self, selector):
        element = self.one(selector)
        self.run("arguments[0].scrollIntoView({block: 'nearest'})", element)
        self.driver.execute_async_script(AFTER_TWO_FRAMES)
        ActionChains(self.driver, duration=0).move_to_element(element).perform()

    def choose(self, selector, label):
        Select(self.one(selector)).select_by_visible_text(label)

    def focus(self, selector):
        self.run("arguments[0].focus()", self.one(selector))

    def press(self, *keys):
        """Type into whatever has the focus."""
        ActionChains(self.driver).send_keys(*keys).perform()

    def has_focus(self, selector):
        return self.run("return document.activeElement.matches(arguments[0])", selector)

    def download(self, selector, name):
        path = self.downloads / name
        self.click(selector)
        self.wait_until(lambda: list(self.downloads.iterdir()) == [path] and path.stat().st_size)
        content = path.read_bytes()
        path.unlink()
        return content


@pytest.fixture(scope="session", params=[start_chromium, start_firefox], ids=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with request.param(downloads) as driver:
        yield Page(driver, downloads)


@pytest.fixture
def opened(browser, tmp_path):
    """Open a report. The test fails afterwards if the page complained."""

    def open_report(report, width=1280):
        path = tmp_path / f"report{id(report)}.html"
        path.write_text(rendered(report), encoding="utf-8")
        browser.open(path, width)
        return browser

    yield open_report
    browser.check_complaints()
    browser.run("localStorage.clear()")
