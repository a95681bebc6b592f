import shutil
import subprocess

from harness.site import PROJECT


def test_the_demo_runs_every_job(site):
    demo = shutil.copytree(PROJECT / "examples/demo", site.folder / "demo", ignore=shutil.ignore_patterns(".queue"))
    files = [site.write(name, "text " * 500) for name in ("plain", 'a "quoted" name', "$(é)")]
    shown = subprocess.run([demo / "run.sh", *files], env=site.env, check=True, capture_output=True, text=True).stdout
    assert "Compressed 3 files from 7500 bytes" in shown
    assert shown.endswith("6 of 6 jobs succeeded.\n")
