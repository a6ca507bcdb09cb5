"""The log file, rotated while several hubs write to it."""

import gzip
import json
import subprocess
import sys

WRITER = """
import pathlib, sys, time
from mcphub.config.settings import Logging
from mcphub.logs import Logs

logs = Logs(pathlib.Path(sys.argv[1]), Logging(max_size_mb=0.005, keep=int(sys.argv[3])))
for number in range(1000):
    logs.log.info("event", writer=sys.argv[2], number=number)
    logs.log.debug("below the level")
    if number % 100 == 0:
        time.sleep(0.03)
logs.close()
"""


def write(home, writers, keep):
    commands = ([sys.executable, "-c", WRITER, home, name, str(keep)] for name in writers)
    assert [process.wait(60) for process in list(map(subprocess.Popen, commands))] == [0] * len(
        writers
    )
    return sorted((home / "log").glob("mcpserver.log*"))


def test_no_line_is_lost_or_torn(tmp_path):
    files = write(tmp_path, "abc", 1000)
    data = b"".join(
        gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files
    )
    events = sorted((each["writer"], each["number"]) for each in map(json.loads, data.splitlines()))
    assert events == [(writer, number) for writer in "abc" for number in range(1000)]
    assert len(files) > 3


def test_only_the_newest_rotated_files_are_kept(tmp_path):
    assert [file.suffix for file in write(tmp_path, "a", 2) if file.suffix != ".log"] == [".gz"] * 2
