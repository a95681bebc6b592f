"""The manual's examples work, and its links lead somewhere."""
import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def with_handlers(example):
    """An example of a workflow leaves out the handlers of its steps."""
    config = tomllib.loads(example)
    used = {table[key] for workflow in config.get("workflows", {}).values() for table in (workflow, *workflow["steps"])
            for key in ("handler", "compensate", "on_failure") if key in table}
    return example + "".join(f'\n[handlers.{name}]\ncommand = ["true"]\n'
                             for name in used - config.get("handlers", {}).keys())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("example", [pytest.param(example, id=f"{page.stem}-{number}") for page in PAGES
                                     for number, example in enumerate(blocks(page, "toml"), 1)])
def test_every_toml_example_is_valid(site, example):
    report = site.json("check", site.write("example.toml", with_handlers(example)))
    assert (report["errors"], report["warnings"]) == ([], [])


def test_the_first_steps_of_the_readme_run_a_job(site):
    commands = [shlex.split(line, comments=True) for line in blocks(ROOT / "README.md", "sh")[0].splitlines()]
    for words in commands:
        if words[:1] == ["queue"]:
            site.run(*words[1:])
    (job,) = json.loads(site.run("jobs", "--json").stdout)
    assert site.job(job["id"])["result"] == "hello, world\n"


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text())]
    assert links
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []
