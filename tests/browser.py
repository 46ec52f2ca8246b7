"""Headless Chromium for tests of generated pages. It uses what is installed, and downloads nothing.

Import the fixture into a test file (`from tests.browser import browser  # noqa: F401`) or a conftest.
"""

import os
import shutil
from contextlib import contextmanager

import pytest

FLAGS = [
    "--headless=new",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
    "--window-size=1100,800",
]


@contextmanager
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver", reason="needs selenium")
    binary = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    driver_path = shutil.which("chromedriver")
    if not (binary and driver_path):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses to start as root.
    for flag in FLAGS + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    # With the driver's path given, selenium does not run its own downloader.
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as driver:
        yield driver


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


def open_page(driver, path):
    """Load a local file, and fail if it logs an error or loads anything else."""
    driver.get(path.resolve(strict=True).as_uri())
    assert [entry["message"] for entry in driver.get_log("browser") if entry["level"] == "SEVERE"] == []
    assert driver.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)") == []


def screenshot(driver, path):
    """Save the whole page, however tall, as a PNG."""
    size = driver.get_window_size()
    height = driver.execute_script("return document.documentElement.offsetHeight + outerHeight - innerHeight")
    driver.set_window_size(size["width"], height)
    driver.save_screenshot(str(path))
    driver.set_window_size(**size)
