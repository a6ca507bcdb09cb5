"""The front end's lint and format check."""

import shutil
import subprocess

from tests.support import REPOSITORY, need

BIOME = "@biomejs/biome@2.6.12"


def test_the_front_end_passes_its_linter():
    need(npm := shutil.which("npm"), "npm")
    folder = REPOSITORY / ".tools" / BIOME.rpartition("/")[2]
    program = folder / "node_modules/.bin/biome"
    if not program.exists():
        install = [npm, "install", "--prefix", folder, "--no-package-lock", BIOME]
        need(subprocess.run(install).returncode == 0, f"{BIOME} from npm")
    check = [program, "ci", "--error-on-warnings", "--colors=off"]
    done = subprocess.run(check, cwd=REPOSITORY / "mcphub/console", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
