"""Fixtures for the core's tests and the plugins'."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support import Site, need  # noqa: E402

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


@pytest.fixture
def memory():
    """A scratch folder on another file system than `tmp_path`, where syncing costs nothing."""
    need(os.path.isdir("/dev/shm"), "/dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder).resolve()
