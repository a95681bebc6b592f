import pytest

pytest.register_assert_rewrite("harness")

from flows import Flows  # noqa: E402
from harness import Relay, Site, processes  # noqa: E402


@pytest.fixture
def site(tmp_path):
    """An empty folder to run `queue` in. Whatever the test starts is ended afterwards."""
    processes.adopt_orphans()
    site = Site(tmp_path)
    yield site
    processes.end_descendants()
    for started in site.started:  # pytest shows this only for a test that failed
        print(f"--- stderr of {started.process.args[1:]}\n{started.log()[-4000:]}")


@pytest.fixture
def redis(site):
    """The site's server, with a config that names it and has the handler `job`."""
    site.configure()
    return site.redis


@pytest.fixture
def relay(site):
    """Like `redis`, but the config names a relay in front of the server."""
    relay = Relay(site.redis)
    site.configure(url=relay.url)
    yield relay
    relay.close()


@pytest.fixture
def flows(site):
    return Flows(site)
