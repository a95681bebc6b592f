"""What `cmake --install` and the Debian package put in place, and the files to deploy with."""
import os
import re
import shutil
import subprocess
from http.client import HTTPConnection

import pytest
import yaml
from applications import FRAMEWORKS, Application, task
from harness import free_port
from harness.site import PROGRAM, PROJECT

BUILD = PROGRAM.parents[1]
PACKAGING = PROJECT / "packaging"


def output_of(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="module")
def commands():
    """Each command's flags, as --help lists them."""
    listed = output_of(PROGRAM, "--help").split("Commands:\n")[1].split("\n\n")[0]
    names = re.findall(r"^  ([a-z]+(?: [a-z]+)?)(?:  |$)", listed, re.M)
    assert {"work", "sizing calc"} <= set(names)
    return {name: set(re.findall(r"^  (--[a-z-]+)", output_of(PROGRAM, *name.split(), "--help"), re.M))
            for name in names}


def test_the_installed_program_runs_the_main_job_with_nothing_of_the_checkout(site, prefix):
    site.program = str(prefix / "bin/queue")
    assert str(PROJECT) not in output_of("readelf", "--dynamic", site.program)
    site.run("init")
    id = site.run("push", "hello", "world").stdout.strip()
    site.drain()
    assert site.job(id)["result"] == "hello, world\n"
    assert f"ExecStart={prefix}/bin/queue work" in (prefix / "lib/systemd/system/queue.service").read_text()


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_installed_program_brings_each_shim_with_it(site, prefix, framework):
    site.program = str(prefix / "bin/queue")
    application = Application(site, framework)
    application.configure()
    ids = application.enqueue(task("a"))
    awkward = site.write("temp: files/kept").parent
    supervisor = site.work("--workers", 1, env={"TMPDIR": str(awkward)})
    site.wait_counts(succeeded=1)
    assert [run.id for run in site.runs()] == ids
    supervisor.stop()


def test_the_man_page_has_every_command_with_its_flags(prefix, commands):
    page = output_of("groff", "-man", "-ww", "-Tutf8", "-P-cbou", prefix / "share/man/man1/queue.1")
    head, *parts = re.split(r"^   queue ([a-z]+(?: [a-z]+)?)", page, flags=re.M)
    sections = dict(zip(parts[::2], parts[1::2]))
    assert sections.keys() == commands.keys()
    for name, flags in commands.items():
        assert flags <= flags_in(head + sections[name])


def test_bash_completes_commands_flags_and_values(site, prefix, commands):
    def complete(line):
        script = 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _queue; printf "%s\\n" "${COMPREPLY[@]}"'
        words = ["queue", *line.split(" ")]
        file = prefix / "share/bash-completion/completions/queue"
        return set(output_of("bash", "-c", script, file, *words, cwd=site.folder).splitlines()) - {""}

    site.write("my queue.toml")
    assert complete("") == {name.split()[0] for name in commands}
    for name, flags in commands.items():
        assert complete(f"{name} --") == flags
    assert complete("--namespace work sizing c") == {"calc"}
    assert complete("work --log-format ") == complete("work --log-format =") == {"text", "json"}
    assert complete("check m") == complete("status --config = m") == {"my queue.toml"}
    assert complete("push --queue ") == set()


def test_zsh_is_offered_each_commands_flags(prefix, commands):
    script = '_arguments() { print -l -- "$@" }; source $0 >/dev/null; for name; do print %%; _queue_$name; done'
    names = [name.replace(" ", "_") for name in commands]
    specs = output_of("zsh", "-fc", script, prefix / "share/zsh/site-functions/_queue", *names).split("%%\n")[1:]
    assert [set(re.findall(r"^--[a-z-]+", each, re.M)) for each in specs] == list(commands.values())


def test_the_package_has_its_files_and_dependencies(tmp_path):
    subprocess.run([PACKAGING / "debian/pack.sh", BUILD, tmp_path], check=True,
                   env=os.environ | {"DEBEMAIL": "ann@example.org", "DEBFULLNAME": "Ann O'Neil & Co"})
    [package] = tmp_path.glob("*.deb")
    assert output_of("dpkg-deb", "-f", package, "Maintainer") == "Ann O'Neil & Co <ann@example.org>\n"
    files = {line.split()[-1][1:] for line in output_of("dpkg-deb", "--contents", package).splitlines()}
    assert files >= {"/usr/bin/queue", "/etc/queue/queue.toml", "/usr/lib/systemd/system/queue.service",
                     "/usr/share/man/man1/queue.1.gz", "/usr/share/bash-completion/completions/queue",
                     "/usr/share/zsh/vendor-completions/_queue"}
    assert output_of("dpkg-deb", "--info", package, "conffiles") == "/etc/queue/queue.toml\n"
    assert {"libsystemd0", "redis-server"} <= set(re.split("[ ,]", output_of("dpkg-deb", "-f", package, "Depends")))


GIT_USER = "[user]\nname = Gil\nemail = gil@example.org\n"


@pytest.mark.parametrize("variables, git_config, maintainer", [
    ({"DEBEMAIL": "Ann Lee <ann@example.org>"}, GIT_USER, "Ann Lee <ann@example.org>"),
    ({"DEBEMAIL": "Ann Lee <ann@example.org>", "DEBFULLNAME": "Zoë"}, "", "Zoë <ann@example.org>"),
    ({"DEBEMAIL": "ann@example.org"}, GIT_USER, "Gil <ann@example.org>"),
    ({}, GIT_USER, "Gil <gil@example.org>"),
    ({}, "", None),
    ({"DEBEMAIL": "ann@example.org"}, "", None),
    ({"DEBEMAIL": "Ann"}, GIT_USER, None),
    ({"DEBEMAIL": "ann@example.org", "DEBFULLNAME": "Ann\nDepends: more"}, "", None)])
def test_the_packages_maintainer_is_whoever_builds_it(tmp_path, variables, git_config, maintainer):
    # A copy, since the checkout may have a git identity of its own.
    script = shutil.copy(PACKAGING / "debian/maintainer.sh", tmp_path)
    (tmp_path / ".gitconfig").write_text(git_config)
    alone = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1",
             "GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    done = subprocess.run([script], env=alone | variables, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == ((0, maintainer + "\n") if maintainer else (2, ""))
    assert ("Set DEBEMAIL" in done.stderr) == (maintainer is None)


def test_the_libraries_and_the_changelog_have_the_programs_version():
    version = output_of(PROGRAM, "--version").split()[1]
    assert f'\nversion = "{version}"\n' in (PROJECT / "clients/python/pyproject.toml").read_text()
    assert f'"version": "{version}"' in (PROJECT / "clients/node/package.json").read_text()
    assert f"\n## {version}\n" in (PROJECT / "CHANGELOG.md").read_text()


def seconds_of_grace(config):
    return int(re.findall(r'^shutdown_grace = "(\d+)s"', config, re.M)[0])


def manifest(path):
    return yaml.safe_load((PACKAGING / path).read_text())


def autoscaler_trigger():
    return manifest("kubernetes/autoscaler.yaml")["spec"]["triggers"][0]["metadata"]


def test_the_autoscaler_counts_its_own_fleet_once_and_takes_no_figure_for_an_error(site):
    def series(namespace, pod, claimable, running):
        labels = f'{{namespace="{namespace}",pod="{pod}",queue="default"}}'
        return [{"series": "queue_claimable" + labels, "values": str(claimable)},
                {"series": "queue_running" + labels, "values": str(running)}]

    def case(inputs, samples):
        return {"interval": "1m", "input_series": inputs,
                "promql_expr_test": [{"expr": autoscaler_trigger()["query"], "exp_samples": samples}]}

    ours = series("default", "queue-5d9c7b-aaaaa", 7, 3) + series("default", "queue-5d9c7b-bbbbb", 7, 3)
    others = series("staging", "queue-5d9c7b-aaaaa", 500, 40) + series("default", "queue-mail-6f7d8c-aaaaa", 90, 20)
    cases = [case(ours + others, [{"labels": "{}", "value": 10}]), case(others, [])]
    output_of("promtool", "test", "rules", site.write("query.yml", yaml.safe_dump({"tests": cases})))
    assert autoscaler_trigger()["ignoreNullValues"] == "false"


def test_the_image_names_its_stop_signal_so_that_a_hup_is_no_stop():
    last_stage = (PACKAGING / "Dockerfile").read_text().rsplit("\nFROM ", 1)[1]
    assert "\nSTOPSIGNAL SIGTERM\n" in last_stage


@pytest.mark.skipif(shutil.which("systemd-analyze") is None, reason="this needs systemd's lists of system calls")
def test_the_units_filter_allows_each_system_call_that_the_program_makes_by_number():
    def calls_in(name):
        if not name.startswith("@"):
            return {name}
        members = re.findall(r"^ +([@\w-]+)$", output_of("systemd-analyze", "syscall-filter", name), re.M)
        return set().union(*map(calls_in, members))

    [names] = re.findall(r"^SystemCallFilter=(.*)", (PACKAGING / "queue.service").read_text(), re.M)
    sources = (path for folder in PROJECT.glob("*/CMakeLists.txt") for path in folder.parent.rglob("*.cpp"))
    made = {call for path in sources for call in re.findall(r"\bSYS_(\w+)", path.read_text())}
    assert "process_mrelease" in made
    assert made <= set().union(*map(calls_in, names.split()))


def test_compose_waits_longer_than_its_config_drains(site, redis):
    config = PACKAGING / "queue.toml"
    site.run("push", "hello", "--config", config, "--redis", redis.url)
    site.drain("--config", config, "--redis", redis.url)
    site.wait_counts(succeeded=1)
    grace = manifest("compose.yaml")["services"]["worker"]["stop_grace_period"]
    assert grace == f"{seconds_of_grace(config.read_text()) + 10}s"


def test_the_pods_config_and_flags_work_and_their_probes_answer(site, redis):
    config = manifest("kubernetes/config.yaml")["data"]["queue.toml"]
    pod = manifest("kubernetes/workers.yaml")["spec"]["template"]["spec"]
    assert pod["terminationGracePeriodSeconds"] == seconds_of_grace(config) + 10
    [container] = pod["containers"]
    site.write("queue.toml", config)
    site.env["QUEUE_REDIS_URL"] = redis.url
    address = f"127.0.0.1:{free_port()}"
    site.start(*(address if word == f":{container['ports'][0]['containerPort']}" else word
                 for word in container["args"]))
    assert site.run("push", "hello", "pod", "--wait").stdout == "hello, pod\n"

    def get(path):
        connection = HTTPConnection(address)
        connection.request("GET", path)
        reply = connection.getresponse()
        assert reply.status == 200
        return reply.read().decode()

    for probe in ("livenessProbe", "readinessProbe"):
        get(container[probe]["httpGet"]["path"])
    for metric in re.findall(r"queue_\w+", autoscaler_trigger()["query"]):
        assert f'\n{metric}{{queue="default"}} ' in get("/metrics")
