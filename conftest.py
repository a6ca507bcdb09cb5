"""Fixtures for the core's tests and the plugins'."""

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support import Site  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def site(tmp_path_factory):
    """A home and a root for one test. Hubs that it starts end with the test."""
    made = Site(tmp_path_factory.mktemp("site"))
    yield made
    made.close()


@pytest.fixture(scope="module")
def module_site(tmp_path_factory):
    """The same, for tests that can share one hub."""
    made = Site(tmp_path_factory.mktemp("site"))
    yield made
    made.close()
