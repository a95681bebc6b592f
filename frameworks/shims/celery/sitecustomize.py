"""The entry of the shim. Every Python process under the handler's command runs it, so it only lies in wait."""
from __future__ import annotations

import os
import stat
import sys

TYPE_CHECKING = False  # The module `typing` is slow to import.
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(__file__)


def is_pipe(descriptor: int) -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    except OSError:
        return False


# Later on, the application may have opened others under these numbers.
HAS_PIPES = is_pipe(3) and is_pipe(4)


def load_shim() -> Any:
    sys.path.insert(0, FOLDER)
    try:
        import _queue_celery_worker
    except ImportError as error:
        sys.exit(f"queue: this Celery cannot be run ({error}); 5.2 to 5.6 work")
    finally:
        sys.path.remove(FOLDER)
    return _queue_celery_worker


def hook_worker(module: Any) -> None:
    stock: Any = getattr(module.WorkController, "setup_instance", None)
    if stock is None:
        return load_shim().refuse_version("WorkController.setup_instance")

    def setup_instance(worker: Any, **options: Any) -> None:
        # Any further worker is one that a task has started.
        module.WorkController.setup_instance = stock
        stock(worker, **load_shim().take_over(worker, options, HAS_PIPES))

    module.WorkController.setup_instance = setup_instance


def hook_command(module: Any) -> None:
    module.detach = lambda *_, **__: sys.exit("queue: a Celery worker must stay in the foreground; remove --detach")


class ImportWatcher:
    """Calls a hook with a module of Celery's once that has been imported. Celery is not imported any sooner than it
    would be, since gevent and eventlet must patch the standard library first."""

    def __init__(self) -> None:
        self.hooks = {"celery.worker.worker": hook_worker, "celery.bin.worker": hook_command}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.hooks:
            return None
        from importlib.util import find_spec
        hook = self.hooks.pop(name)
        try:
            spec = find_spec(name)
        finally:
            self.hooks[name] = hook
        if spec is not None:
            spec.loader = HookedLoader(spec.loader, hook)  # type: ignore[assignment]
        return spec


class HookedLoader:
    def __init__(self, loader: Any, hook: Any) -> None:
        self.loader, self.hook = loader, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        self.loader.exec_module(module)
        self.hook(module)


def stay_first_through_exec() -> None:
    """A launcher such as opentelemetry-instrument puts its own sitecustomize ahead, which would hide this one."""
    stock = os.execv

    def execv(path: Any, arguments: Any) -> Any:
        if "QUEUE_SHIM" in os.environ:
            others = [entry for entry in os.environ.get("PYTHONPATH", "").split(":") if entry and entry != FOLDER]
            os.environ["PYTHONPATH"] = ":".join([FOLDER, *others])
        stock(path, arguments)

    os.execv = execv


def run_hidden_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if "QUEUE_SHIM" in os.environ:
    sys.meta_path.insert(0, ImportWatcher())
    stay_first_through_exec()
run_hidden_sitecustomize()
