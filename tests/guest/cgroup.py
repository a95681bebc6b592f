"""A memory cgroup of the guest's, under v2 or v1."""
import subprocess
from pathlib import Path

MIB = 1 << 20
ROOT = Path("/sys/fs/cgroup")
IS_V2 = (ROOT / "cgroup.controllers").exists()


class Cgroup:
    def __init__(self, name: str) -> None:
        assert Path("/.guest").exists(), "this makes cgroups, so it runs only under ./dev test-guest"
        self.folder = (ROOT if IS_V2 else ROOT / "memory") / name
        self.folder.mkdir()
        # Before a command, these words run it inside.
        self.enter = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(self.folder / "cgroup.procs")]

    def limit(self, mib: int) -> None:
        (self.folder / ("memory.max" if IS_V2 else "memory.limit_in_bytes")).write_text(str(mib * MIB))

    def usage_mib(self) -> float:
        return int((self.folder / ("memory.current" if IS_V2 else "memory.usage_in_bytes")).read_text()) / MIB

    def anonymous_mib(self) -> float:
        words = (self.folder / "memory.stat").read_text().split()
        return int(words[words.index("anon" if IS_V2 else "total_rss") + 1]) / MIB

    def oom_kills(self) -> int:
        words = (self.folder / ("memory.events" if IS_V2 else "memory.oom_control")).read_text().split()
        return int(words[words.index("oom_kill") + 1])

    def run(self, script: str) -> None:
        subprocess.run([*self.enter, "sh", "-ec", script], check=True)

    def fill_page_cache(self, file: Path, mib: int) -> None:
        """What is read twice goes on the active list, which a naive reading takes for memory in use."""
        read = f"dd if={file} of=/dev/null bs=1M status=none"
        self.run(f"truncate -s {mib}M {file}; {read}; {read} skip={mib // 2}")
