import os
import subprocess

import pytest

from mcphub.linux import ENABLED
from mcphub.linux.birth import birth_time


@pytest.mark.skipif(not ENABLED, reason="Compares with GNU stat.")
@pytest.mark.parametrize("name", ["file", "dangling"])
def test_the_birth_time_is_the_one_that_stat_prints(tmp_path, name):
    (tmp_path / "file").touch()
    os.utime(tmp_path / "file", (1, 1))
    (tmp_path / "dangling").symlink_to("absent")
    printed = subprocess.check_output(["stat", "-c", "%W", tmp_path / name])
    assert (birth_time(str(tmp_path / name)) or 0) == pytest.approx(int(printed), abs=1)


def test_a_missing_file_has_none(tmp_path):
    assert birth_time(str(tmp_path / "absent")) is None
