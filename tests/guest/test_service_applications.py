"""The installed package runs each framework's application within the sandbox of its unit."""
# guest: --systemd
# before: ./dev package
import shutil
from pathlib import Path

import pytest
from applications import FRAMEWORKS, Application, task
from harness import Site
from test_systemd import DROP_IN, install, run, unit


@pytest.fixture(scope="module", autouse=True)
def package():
    install()
    DROP_IN.parent.mkdir()


@pytest.fixture(autouse=True)
def log_for_a_failure():
    yield
    print(run("journalctl", "--unit=queue", "--lines=30", "--output=cat"))


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_service_runs_an_application(framework):
    site = Site(Path("/srv", framework))
    site.folder.mkdir(parents=True)
    site.program = "/usr/bin/queue"
    application = Application(site, framework)
    application.configure()
    (id,) = application.enqueue(task("a"))
    for path in (site.folder, *site.folder.rglob("*")):
        shutil.chown(path, "queue")
    DROP_IN.write_text(f"[Service]\nEnvironment=QUEUE_CONFIG={site.folder}/queue.toml REDIS_URL={site.redis.url}\n"
                       f"ReadWritePaths={site.folder}\n")
    run("systemctl", "daemon-reload")
    run("systemctl", "restart", "queue")
    site.wait_counts(succeeded=1)
    assert [each.id for each in site.runs()] == [id]
    assert list(Path(f"/proc/{unit('MainPID')}/root/tmp").glob("queue-shim-*"))
