import os
import tempfile
from pathlib import Path

import pytest

from tests.changes.desk import Desk
from tests.support import need


@pytest.fixture
def memory(tmp_path):
    """A scratch folder on another file system than `tmp_path`, where syncing costs nothing."""
    need(os.path.isdir("/dev/shm"), "/dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder).resolve()


@pytest.fixture
def desk(memory):
    return Desk(memory / "home", memory / "root")
