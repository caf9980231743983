"""The system's Chromium, without a window."""

import shutil
from typing import Any

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

from .environment import wait_until

_FLAGS = (
    "--headless=new",
    "--no-sandbox",  # It cannot have one as root, or in most containers.
    "--disable-dev-shm-usage",
    "--disable-gpu",  # Emulating one costs more than drawing without.
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)


class Browser:
    def __init__(self) -> None:
        chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if chromium is None or driver is None:
            pytest.skip("Chromium is not installed; `make interop` installs it")
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in _FLAGS:
            options.add_argument(flag)
        self.driver = webdriver.Chrome(options, Service(driver))

    def screen(self, width: int = 1280, height: int = 900, dark: bool = False) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})

    def find(self, selector: str) -> WebElement:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def run(self, script: str, *arguments: Any) -> Any:
        return self.driver.execute_script(script, *arguments)

    def value(self, selector: str) -> str:
        return str(self.find(selector).get_property("value"))

    def text(self, selector: str) -> str:
        """What the first such element shows; nothing if there is none, or it is hidden."""
        script = (
            "const found = document.querySelector(arguments[0]);"
            "return found?.checkVisibility() ? found.innerText : ''"
        )
        return str(self.driver.execute_script(script, selector))

    def wait_text(self, selector: str, text: str) -> None:
        try:
            wait_until(lambda: text in self.text(selector))
        except AssertionError:
            shown = self.text(selector)
            raise AssertionError(f"{text!r} not in {shown!r}; {self.complaints()}") from None

    def complaints(self) -> list[str]:
        """Script errors, breaches of the content security policy and failed loads, each once."""
        entries = self.driver.get_log("browser")  # type: ignore[no-untyped-call]
        return [entry["message"] for entry in entries]
