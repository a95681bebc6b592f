import base64
import contextlib
import socket
import time

import pytest
from harness import wait_until
from web import Served

OPEN = ["/metrics", "/healthz", "/readyz"]
FILES = ["/", "/dashboard.js"]
GUARDED = ["/api/fleet", "/api/pool", "/api/jobs", "/api/causes", "/api/runs", "/api/schedules"]


def test_ready_needs_the_store_and_ends_at_shutdown(site):
    site.configure(lease="2s")
    served = Served(site)
    site.redis.kill()
    served.wait_status("/readyz", 503)
    assert served.status("/healthz") == 200
    site.redis.start()
    served.wait_status("/readyz", 200)
    site.push({"gate": "go"})
    site.wait_runs(1)
    served.supervisor.process.terminate()
    wait_until(lambda: served.request("/readyz")[1] == "shutting down\n")
    assert (served.status("/readyz"), served.status("/healthz")) == (503, 200)
    site.open_gate("go")
    assert served.supervisor.wait() == 0


def test_on_loopback_what_needs_no_token_needs_a_local_host_header(site, redis):
    served = Served(site)
    assert "url=http://127.0.0.1:" in served.supervisor.log()
    for host in ["localhost", "LOCALHOST:80", "127.0.0.1:8080", "[::1]", "[::1]:9090"]:
        assert {served.status(path, Host=host) for path in OPEN} == {200}
    for host in ["example.com", "localhost.example.com:80", "127.0.0.1.example.com", "10.0.0.1"]:
        assert {served.status(path, Host=host) for path in OPEN} == {403}


def test_beyond_loopback_job_data_needs_the_token(site, redis):
    served = Served(site, listen=":0", env={"QUEUE_HTTP_TOKEN": "s3:cret\n"})
    guarded = [*GUARDED, f"/api/job?id={site.push()}"]
    assert {served.status(path, Host="pool.example.com") for path in OPEN} == {200}
    for wrong in ["", "Bearer", "Bearer s3:cre", "Bearer s3:cret2", "Basic !!!", "s3:cret"]:
        assert {served.status(path, Authorization=wrong) for path in guarded} == {401}
    for right in ["Bearer s3:cret", "bearer s3:cret", "Basic " + base64.b64encode(b"me:s3:cret").decode()]:
        assert {served.status(path, Authorization=right) for path in guarded} == {200}
    assert served.request("/api/pool")[0].getheader("WWW-Authenticate").startswith("Bearer")
    assert "s3:cret" not in served.supervisor.log()


def test_beyond_loopback_an_empty_token_opens_nothing(site, redis):
    served = Served(site, listen="0.0.0.0:0", env={"QUEUE_HTTP_TOKEN": ""})
    assert {served.status(path, Authorization="Bearer ") for path in FILES + GUARDED} == {403}
    assert {served.status(path) for path in OPEN} == {200}
    served.supervisor.wait_log("QUEUE_HTTP_TOKEN is not set")


@pytest.mark.parametrize("address", ["", "http", "localhost", "65536", "127.0.0.1:", "::1:80", "80x"])
def test_a_bad_address_is_refused(site, address):
    site.configure(private=True)
    assert "is not an address" in site.run("work", "--listen", address, status=2).stderr


def test_a_port_in_use_is_refused(site, redis):
    assert "already in use" in site.run("work", "--listen", redis.port, status=2).stderr


def test_odd_requests_get_plain_answers(site, redis):
    served = Served(site)
    assert served.request("/api/fleet", "PUT")[0].status == served.request("/metrics", "POST")[0].status == 405
    assert served.status("/nowhere") == 404
    for path, status in [("job?id=%00%ff", 400), ("job", 400), ("job?id=abc", 404), ("jobs?state=odd", 400),
                         ("jobs?since=then", 400), ("jobs?after=x", 400), ("run?id=abc", 404), ("pause", 404)]:
        assert served.api(path, status)["error"]
    response, body = served.request("/", "HEAD")
    assert (response.status, body) == (200, "")
    assert "default-src 'none'" in response.getheader("Content-Security-Policy")
    with socket.create_connection(("127.0.0.1", served.port)) as client:
        client.sendall(b"hello\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 400")


def test_a_large_payload_is_cut_for_its_page(site, redis):
    served = Served(site)
    id = site.run("push", "absent", "-", stdin=b"\xff" + "é".encode() * 100_000).stdout.strip()
    payload = served.api(f"job?id={id}")["payload"]
    assert payload == {"text": "\ufffd" + "é" * 32_767, "bytes": 200_001, "is_cut": True}


def test_stuck_clients_hold_up_neither_jobs_nor_probes_nor_shutdown(site, redis):
    served = Served(site)
    with contextlib.ExitStack() as clients:
        for request in [b"GET /metr", b"", b"GET /uplot.js HTTP/1.1\r\n\r\n" * 500] * 30:
            clients.enter_context(socket.create_connection(("127.0.0.1", served.port))).sendall(request)
        site.wait_state(site.push(), "succeeded")
        assert {served.status(path) for path in OPEN} == {200}
        served.supervisor.stop()


def test_scrapes_share_their_readings(site, redis):
    served = Served(site)
    began = time.monotonic()
    with redis.client.monitor() as monitor:
        for _ in range(100):
            served.metrics()
        redis.call("ECHO", "done")
        commands = iter(lambda: monitor.next_command()["command"], "ECHO done")
        readings = sum(command.startswith("FCALL queue_2_status ") for command in commands)
    assert 1 <= readings <= 1 + (time.monotonic() - began) / 0.25
