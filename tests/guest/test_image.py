"""The container image under podman. Its last stage is built from the package that the host has made."""
# guest: --systemd --cpus 2 --memory 1536
# before: DEBEMAIL='Guest test <root@localhost>' ./dev package && tests/guest/base_image.sh
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import wait_until
from harness.site import PROJECT

ENGINE = ["--root", "/mnt/disk/images", "--storage-driver", "overlay"]
RUN = ["run", "--pull=never", "--network=none"]
CONFIG = """
[redis]
state_dir = "/var/lib/queue"
[pool]
min_workers = 2
[handlers.brief]
command = "until [ -e /dev/shm/go ]; do sleep 0.2; done"
[handlers.endless]
command = ["sleep", "1000"]
"""


def podman(*words, status=0):
    done = subprocess.run(["podman", *ENGINE, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    assert Path("/.guest").exists(), "this runs containers, so it runs only under ./dev test-guest"
    os.environ["TMPDIR"] = "/mnt/disk"
    package = tmp_path_factory.mktemp("package")
    shutil.copy(*PROJECT.glob("build/queue_*.deb"), package)
    podman("import", "--change", "ENV PATH=/usr/sbin:/usr/bin", PROJECT / "build/base-image.tar", "localhost/base")
    podman("build", "--pull-never", "--network=none", "--format=docker", "--layers=false", "--tag=localhost/queue",
           "--build-arg=BASE=localhost/base", f"--build-context=package={package}",
           "--file", PROJECT / "packaging/Dockerfile", package)
    return "localhost/queue"


def test_it_refuses_a_store_that_would_be_thrown_away(image):
    assert "/var/lib/queue" in podman(*RUN, image, status=2)


def test_it_sees_its_memory_limit_reports_its_health_and_drains_when_stopped(image, site):
    options = ["--memory=256m", "--read-only", "--cap-drop=all", "--volume=jobs:/var/lib/queue",
               f"--volume={site.write('image.toml', CONFIG)}:/etc/queue/queue.toml:ro"]
    podman(*RUN, "--detach", "--name=pool", *options, image, "work", "--shutdown-grace", "8s")
    pid, volume = podman("inspect", "--format", "{{.State.Pid}} {{(index .Mounts 0).Source}}", "pool").split()
    inside = Path(f"/proc/{pid}")
    assert (inside / "cmdline").read_text().startswith("/usr/bin/queue\0work")
    assert "Uid:\t10001\t" in (inside / "status").read_text()

    wait_until(Path(volume, "store/redis.sock").exists)
    brief = podman("exec", "pool", "queue", "push", "brief").strip()
    site.configure(private=True, state_dir=volume)
    endless = site.push(None, "endless")
    site.wait_counts(running=2)
    assert site.status()["supervisors"][0]["memory_limit_bytes"] == 256 << 20

    podman("healthcheck", "run", "pool")
    os.kill(int(pid), signal.SIGSTOP)
    os.utime(inside / "root/dev/shm/queue-heartbeat", (0, 0))
    podman("healthcheck", "run", "pool", status=1)
    os.kill(int(pid), signal.SIGCONT)

    stop = subprocess.Popen(["podman", *ENGINE, "stop", "--time=30", "pool"])
    wait_until(site.status, lambda status: status["supervisors"][0]["draining"])
    (inside / "root/dev/shm/go").touch()
    assert stop.wait() == 0
    assert podman("wait", "pool") == "0\n"
    assert "ready to exit" in Path(volume, "store/redis.log").read_text()
    jobs = {job["id"]: job for job in json.loads(podman(*RUN, *options, image, "jobs", "--json"))}
    assert (jobs[brief]["state"], jobs[brief]["interruptions"]) == ("succeeded", 0)
    assert (jobs[endless]["state"], jobs[endless]["attempts"], jobs[endless]["interruptions"]) == ("waiting", 0, 1)
