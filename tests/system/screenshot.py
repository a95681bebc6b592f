"""screenshot.py FILE [FOLDER]: the overview of a busy pool, and into FOLDER every page, wide and narrow."""
import math
import sys
import tempfile
import time
from pathlib import Path

from browser import Browser
from harness import Site, processes
from incident import CONFIG, stage_incident
from web import Served

BUSY_SECONDS = 64  # the charts' shortest span


def photograph(site: Site, picture: Path, folder: Path | None) -> None:
    site.configure(CONFIG)
    served = Served(site, "--max-workers", 6)
    incident = stage_incident(site)
    browser = Browser(site.folder)
    browser.driver.get(served.sign_in["url"])
    places = {"overview": "", "jobs": "jobs?group=tenant:acme&since=1h", "dead": "dead", "tenants": "tenants",
              "dead-job": f"job/{incident.dead[0]}", "waiting-job": f"job/{incident.blocked[0]}",
              "running-job": f"job/{incident.export}", "tenant": "tenant/tenant:acme", "queue": "queue/default",
              "runs": "runs?workflow=publish", "run": f"run/{incident.review}",
              "failed-run": f"run/{incident.tripped}", "schedules": "schedules"}
    for name, place in places.items() if folder else []:
        browser.go(place)
        for width in (1300, 360):
            browser.photograph(Path(folder or "", f"{name}-{width}.png"), width)
    browser.go("")
    for second in range(BUSY_SECONDS):
        job = {"handler": "summarize", "queue": "llm", "payload": {"sleep": 0.25}}
        site.push_many([job] * round(22 + 12 * math.sin(second / 6)))
        time.sleep(1)
    browser.resize(1300, 960)
    time.sleep(0.5)
    browser.driver.save_screenshot(str(picture))
    browser.driver.quit()


if __name__ == "__main__":
    processes.adopt_orphans()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            photograph(Site(Path(scratch)), Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else None)
        finally:
            processes.end_descendants()
