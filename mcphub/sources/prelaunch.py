"""Starting the launcher's process. This imports little, so that it can come first in a run."""

import os
import socket
import subprocess
import sys
import tempfile

from mcphub.installation import import_path

_PASSED_ON = (
    *("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "LD_LIBRARY_PATH", "SSL_CERT_FILE"),
    *("SSL_CERT_DIR", "PYTHONDONTWRITEBYTECODE", "MCPHUB_PORTABLE"),
)
_PROGRAM = (
    "import sys; descriptor, temp, *sys.path = sys.argv[1:]; del sys.argv[1:]; "
    "from mcphub.worker.launcher import main; main(int(descriptor), temp)"
)


def allowed_environment() -> dict[str, str]:
    """The few variables that a child may see. The hub's others may hold secrets."""
    return {name: os.environ[name] for name in _PASSED_ON if name in os.environ}


class LauncherProcess:
    """It ends, taking every worker and `temp` with it, when `socket` closes."""

    def __init__(self) -> None:
        self.temp = os.path.realpath(tempfile.mkdtemp(prefix="mcphub-"))
        self.socket, theirs = socket.socketpair()
        with theirs:
            arguments = [str(theirs.fileno()), self.temp, *import_path()]
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-X", "utf8", "-c", _PROGRAM, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd=self.temp,
                env=allowed_environment(),
                start_new_session=True,
            )
