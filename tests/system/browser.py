"""A headless browser on the dashboard: Chromium, or with BROWSER_UNDER_TEST=firefox, Firefox and geckodriver."""
import os
from pathlib import Path
from typing import Any

from harness import wait_until
from selenium import webdriver
from selenium.webdriver.common.keys import Keys

ROWS = """
const card = document.querySelector(`main [data-key="${arguments[0]}"]`);
return [...card?.querySelectorAll('.rows > *') ?? []].map(
  row => [...row.children].map(cell => cell.textContent.replace(/\\s+/g, ' ').trim()));
"""
FIND = """
return [...document.querySelectorAll(arguments[0])].find(each => each.textContent.trim() === arguments[1]);
"""


def start_driver(folder: Path) -> Any:
    if os.environ.get("BROWSER_UNDER_TEST") == "firefox":
        firefox = webdriver.FirefoxOptions()
        firefox.add_argument("-headless")
        service = webdriver.firefox.service.Service("geckodriver", log_path=str(folder / "gecko.log"))
        return webdriver.Firefox(service=service, options=firefox)
    options = webdriver.ChromeOptions()
    for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "disable-dev-shm-usage", "hide-scrollbars",
                 f"user-data-dir={folder}/browser", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(service=webdriver.chrome.service.Service("chromedriver"), options=options)


class Browser:
    def __init__(self, folder: Path) -> None:
        self.driver = start_driver(folder)
        self.is_chromium = self.driver.name != "firefox"
        self.resize(1300, 900)

    def js(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def resize(self, width: int, height: int) -> None:
        if self.is_chromium:  # whose window cannot be as narrow as a phone
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                        {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        else:
            self.driver.set_window_size(width, height)

    def go(self, place: str, *parts: str) -> None:
        self.driver.execute_async_script("""
            const [hash, done] = arguments;
            if (location.hash === hash) return done();
            addEventListener('hashchange', () => done(), { once: true });
            location.hash = hash;""", f"#/{place}")
        wait_until(lambda: self.js("return !document.querySelector('[data-key=loading]')"))
        self.wait_text(*parts)

    def text(self) -> str:
        return " ".join(self.js("return document.body.innerText").split())

    def wait_text(self, *parts: str) -> None:
        def missing() -> tuple[list[str], str]:
            text = self.text()
            return [part for part in parts if part not in text], text

        wait_until(missing, lambda seen: not seen[0])
        assert self.js("return document.querySelector(':is(main, dialog) :is(img, b)')") is None

    def rows(self, card: str) -> list[list[str]]:
        return self.js(ROWS, card)

    def tiles(self) -> dict[str, str]:
        return self.js("return Object.fromEntries([...document.querySelectorAll('.tile')].map("
                       "tile => [tile.children[0].textContent, tile.children[1].textContent]))")

    def press(self, *keys: str) -> None:
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def use(self, label: str, within: str = "main") -> None:
        """A link or a button, by keyboard."""
        wait_until(lambda: self.js(FIND, f"{within} :is(a, button)", label)).send_keys(Keys.ENTER)

    def confirm(self, question: str, verb: str, told: str, typed: str = "") -> None:
        self.wait_text(question)
        if typed:
            self.press(typed)
        self.use(verb, "dialog")
        self.wait_text(told)

    def fits(self) -> bool:
        return self.js("return document.documentElement.scrollWidth <= innerWidth")

    def photograph(self, path: Path, width: int) -> None:
        """The whole page."""
        self.resize(width, 600)
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        self.resize(width, self.js("return document.documentElement.scrollHeight"))
        self.driver.save_screenshot(str(path))
