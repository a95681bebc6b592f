"""The fixtures of every scenario: those of tests/system, and `show`."""
import pytest
from conftest import redis, relay, site

__all__ = ["redis", "relay", "show", "site"]


@pytest.fixture
def show(request, capsys):
    """Prints a test's figures, whether it passes or not."""
    def show(**figures):
        with capsys.disabled():
            print(f"\n{request.node.name}:", *(f"{name}={value}" for name, value in figures.items()), end=" ")
    return show
