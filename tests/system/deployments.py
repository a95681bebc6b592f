"""Redis as it is really run, on loopback: with TLS, replicas, Sentinel or Cluster."""
import contextlib
import socket
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from harness import RedisServer, free_port, wait_until
from redis import ConnectionError as RedisConnectionError
from redis import Redis


def plain_call(server: RedisServer, command: str, *words: object) -> object:
    """The reply as Redis sent it: redis-py reshapes those of the commands that it knows."""
    connection = server.client.connection_pool.get_connection(command)
    try:
        connection.send_command(command, *words)
        return connection.read_response()
    finally:
        server.client.connection_pool.release(connection)


class Authority:
    """A certificate authority whose files are NAME.pem and NAME.key."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        self.pem = self._make(name)

    def issue(self, name: str, alternative_names: str) -> Path:
        return self._make(name, "-CA", f"{self.name}.pem", "-CAkey", f"{self.name}.key",
                          "-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={alternative_names}")

    def _make(self, name: str, *options: str) -> Path:
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options],
                       cwd=self.folder, check=True, capture_output=True)
        return self.folder / f"{name}.pem"


def tls_options(port: int, authority: Authority, certificate: Path) -> list[str]:
    return ["--tls-port", str(port), "--tls-ca-cert-file", str(authority.pem),
            "--tls-cert-file", str(certificate), "--tls-key-file", str(certificate.with_suffix(".key"))]


def start_replica(primary: RedisServer, folder: Path, password: str | None = None) -> RedisServer:
    primary.call("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    login = ["--masterauth", password] if password else []
    replica = RedisServer(folder, "--replicaof", "127.0.0.1", str(primary.port), "--repl-diskless-sync-delay", "0",
                          *login, password=password)
    wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up")
    return replica


class Sentinel:
    """Watches the service `jobs`, and is its own quorum."""

    def __init__(self, folder: Path, primary_port: int, *options: str, primary_password: str | None = None,
                 password: str | None = None) -> None:
        folder.mkdir()
        self.port = free_port()
        lines = ["bind 127.0.0.1", f"port {self.port}", f"sentinel monitor jobs 127.0.0.1 {primary_port} 1",
                 "sentinel down-after-milliseconds jobs 1000", "sentinel failover-timeout jobs 2000"]
        lines += [f"sentinel auth-pass jobs {primary_password}"] if primary_password else []
        lines += [f"requirepass {password}"] if password else []
        (folder / "sentinel.conf").write_text("\n".join(lines))
        self.process = subprocess.Popen(["redis-server", "sentinel.conf", "--sentinel", "--logfile", "log", *options],
                                        cwd=folder)
        self.client = Redis("127.0.0.1", self.port, password=password, decode_responses=True)
        wait_until(self._answers)

    def _answers(self) -> bool:
        try:
            return bool(self.client.ping())
        except RedisConnectionError:
            return False

    def wait_for_replica(self) -> None:
        wait_until(lambda: [replica for replica in self.client.sentinel_slaves("jobs")
                            if replica["flags"] == "slave" and replica["master-link-status"] == "ok"])


class Cluster:
    """Nodes of which the first has every slot."""

    def __init__(self, folder: Path, size: int) -> None:
        bus_ports = [free_port() for _ in range(size)]
        self.nodes = [RedisServer(folder / f"node-{index}", "--cluster-enabled", "yes", "--cluster-port", str(port),
                                  "--repl-diskless-sync-delay", "0")
                      for index, port in enumerate(bus_ports)]
        self.ids = {node: plain_call(node, "CLUSTER", "MYID") for node in self.nodes}
        plain_call(self.nodes[0], "CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        for epoch, node in enumerate(self.nodes, 1):
            plain_call(node, "CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for index, node in enumerate(self.nodes):
            for other, port in zip(self.nodes[:index], bus_ports, strict=False):
                plain_call(node, "CLUSTER", "MEET", "127.0.0.1", other.port, port)
        wait_until(lambda: all(self._is_ready(node) for node in self.nodes))
        self.slot = plain_call(self.nodes[0], "CLUSTER", "KEYSLOT", "{queue}")

    def _is_ready(self, node: RedisServer) -> bool:
        known = str(plain_call(node, "CLUSTER", "NODES"))
        return ("cluster_state:ok" in str(plain_call(node, "CLUSTER", "INFO"))
                and all(str(id) in known for id in self.ids.values()))

    def begin_migration(self, source: RedisServer, target: RedisServer) -> None:
        plain_call(target, "CLUSTER", "SETSLOT", self.slot, "IMPORTING", self.ids[source])
        plain_call(source, "CLUSTER", "SETSLOT", self.slot, "MIGRATING", self.ids[target])

    def move_keys(self, source: RedisServer, target: RedisServer, keys: list[str]) -> None:
        plain_call(source, "MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys)

    def finish_migration(self, source: RedisServer, target: RedisServer) -> None:
        self.move_keys(source, target, source.client.keys())
        for node in [target, *(node for node in self.nodes if node is not target)]:
            plain_call(node, "CLUSTER", "SETSLOT", self.slot, "NODE", self.ids[target])


@contextlib.contextmanager
def impostor(answer: bytes) -> Iterator[str]:
    """The URL of a server that says this to whoever speaks to it, and hangs up."""
    def serve() -> None:
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    client.recv(1 << 16)
                    client.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"redis://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)
