"""TLS and ACL users."""
import re

import pytest
from deployments import Authority, plain_call, tls_options
from harness import RedisServer, free_port
from harness.site import PROJECT

CLIENT = 'tls = { ca = "ca.pem", cert = "me.pem", key = "me.key" }'


def serve_tls(site, names="DNS:localhost,IP:127.0.0.1"):
    """The TLS port of a server that wants a client certificate."""
    authority = Authority(site.folder, "ca")
    authority.issue("me", "DNS:me")
    port = free_port()
    site.redis = RedisServer(site.folder / "redis", *tls_options(port, authority, authority.issue("server", names)))
    return port


def test_jobs_run_over_tls_with_a_client_certificate(site):
    site.configure(CLIENT, url=f"rediss://localhost:{serve_tls(site)}")
    site.work()
    payload = {"filler": "x" * 3_000_000, "result": "done"}
    assert site.wait_state(site.push(payload), "succeeded")["result"] == "done"


@pytest.mark.parametrize(("names", "host", "matches"), [
    ("DNS:localhost", "localhost", True), ("IP:127.0.0.1", "127.0.0.1", True),
    ("DNS:localhost", "127.0.0.1", False), ("IP:127.0.0.1", "localhost", False),
    ("DNS:127.0.0.1", "127.0.0.1", False), ("DNS:other.example", "localhost", False)])
def test_the_certificate_must_be_for_the_host_in_the_url(site, names, host, matches):
    site.configure(CLIENT, url=f"rediss://{host}:{serve_tls(site, names)}")
    outcome = site.run("push", "job", status=0 if matches else 3)
    assert ("not for this host" in outcome.stderr) != matches


@pytest.mark.parametrize(("name", "status"), [("redis.internal", 0), ("other.internal", 3), ("localhost", 3)])
def test_server_name_is_verified_in_place_of_the_host(site, name, status):
    port = serve_tls(site, "DNS:redis.internal,IP:127.0.0.1")
    site.configure(CLIENT.replace(" }", f', server_name = "{name}" }}'), url=f"rediss://127.0.0.1:{port}")
    said = site.run("push", "job", status=status).stderr
    if status == 0:
        site.drain()
        site.wait_counts(succeeded=1)
    else:
        assert f'"{name}", but for "redis.internal"' in said


@pytest.mark.parametrize(("ca", "status"), [('ca = "server.pem",', 0), ('ca = "me.pem",', 3), ("", 3)])
def test_the_servers_own_certificate_can_be_trusted_but_a_name_alone_is_not_enough(site, ca, status):
    site.configure(f'tls = {{ {ca} cert = "me.pem", key = "me.key", server_name = "internal" }}',
                   url=f"rediss://127.0.0.1:{serve_tls(site, 'DNS:internal')}")
    assert ("does not verify" in site.run("push", "job", status=status).stderr) == (status == 3)


@pytest.mark.parametrize(("tls", "status", "cause"), [
    ("", 3, "does not verify"),
    ('tls = { ca = "other.pem" }', 3, "does not verify"),
    ('tls = { ca = "ca.pem" }', 3, "cert"),
    ('tls = { ca = "ca.pem", cert = "other.pem", key = "other.key" }', 3, "cert"),
    ('tls = { ca = "gone.pem" }', 2, "gone.pem"),
    ('tls = { ca = "queue.toml" }', 2, "must be PEM"),
    ('tls = { ca = "ca.pem", cert = "me.pem", key = "other.key" }', 2, "other.key")])
def test_a_tls_mistake_is_named(site, tls, status, cause):
    Authority(site.folder, "other")
    site.configure(tls, url=f"rediss://localhost:{serve_tls(site)}")
    assert cause in site.run("push", "job", status=status).stderr
    assert site.redis.client.keys() == []


def test_a_plain_url_for_a_tls_port_gets_a_hint(site):
    site.configure(url=f"redis://localhost:{serve_tls(site)}")
    assert "rediss://" in site.run("status", status=3).stderr


def documented_rules():
    page = (PROJECT / "docs/redis.md").read_text()
    rules = re.search(r"ACL SETUSER queue on '>PASSWORD'(.*?)```", page, re.S)[1]
    return re.findall(r"[+~&][^\s']+", rules)


def log_in_with(site, rules):
    site.redis.call("ACL", "SETUSER", "queue", "on", ">sesame", *rules)
    site.configure(url=f"redis://queue:sesame@127.0.0.1:{site.redis.port}/1")


def test_the_documented_permissions_are_those_that_the_source_uses(site):
    lua = "".join(path.read_text() for path in PROJECT.glob("*/lua/*.lua"))
    cpp = "".join(path.read_text() for folder in ("redis", "migration") for path in PROJECT.glob(f"{folder}/*.cpp"))
    words = set(re.findall(r"""['"]([A-Z]{3,})['"]""", lua) + re.findall(r'encode_command\(\{"([A-Z]+)"', cpp))
    commands = {name.split("|")[0] for name in plain_call(site.redis, "COMMAND", "LIST")}
    # The first needs no permission, the next two are optional, and the last is sent only to the private store.
    used = ({word.lower() for word in words} & commands) - {"auth", "config", "scan", "bgrewriteaof"}
    allowed = {rule[1:].split("|")[0] for rule in documented_rules() if rule.startswith("+")}
    assert used - allowed == set()
    assert allowed - used <= {"del", "hincrby", "zremrangebylex"}  # for the library of 0.1.0, until it is replaced


def test_the_documented_permissions_are_enough(site):
    log_in_with(site, documented_rules())
    supervisor = site.work("--workers", 2)
    site.run("push", "job", "{}", "--wait", "--group", "tenant", "--limit", 1, "--unique", "key")
    site.wait_state(site.push({"exit": 65}), "dead")
    site.run("retry", "--all")
    site.run("cancel", site.push(delay="1h"))
    site.run("jobs")
    site.run("purge", "--state", "cancelled", "--yes")
    supervisor.stop()
    assert site.redis.client.acl_log() == []


@pytest.mark.parametrize("rules", [["+@all", "~other:*"], ["+@all", "~*", "-fcall"], ["+@all", "~*", "-function"],
                                   ["+@all", "~*", "-time"]])
def test_a_missing_permission_is_refused_as_one(site, rules):
    log_in_with(site, rules)
    assert "no access to redis://" in site.run("push", "job", status=3).stderr


def test_a_user_without_info_works_and_is_told_what_goes_unchecked(site):
    log_in_with(site, ["+@all", "-@dangerous", "~*", "&*"])
    assert "may evict" in site.run("push", "job").stderr
    assert "refuses INFO" in site.run("doctor", status=1).stdout  # 1 for the job that no pool runs
