import pytest

from tests.changes.desk import Desk


@pytest.fixture
def desk(memory):
    return Desk(memory / "home", memory / "root")
