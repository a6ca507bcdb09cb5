"""The front end's lint and format check."""

import shutil
import subprocess

import pytest

from tests.support import REPOSITORY, need

BIOME = "@biomejs/biome@2.6.12"
CONSOLE = REPOSITORY / "mcphub" / "console"


@pytest.fixture(scope="module")
def lint():
    need(npm := shutil.which("npm"), "npm")
    folder = REPOSITORY / ".tools" / BIOME.rpartition("/")[2]
    program = folder / "node_modules/.bin/biome"
    if not program.exists():
        install = [npm, "install", "--prefix", folder, "--no-package-lock", BIOME]
        need(subprocess.run(install).returncode == 0, f"{BIOME} from npm")
    check = [program, "ci", "--error-on-warnings", "--colors=off"]
    return lambda within: subprocess.run(check, cwd=within, capture_output=True, text=True)


def test_the_front_end_passes_its_linter(lint):
    done = lint(CONSOLE)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_linter_finds_mistakes_in_scripts_and_styles(lint, tmp_path):
    copy = shutil.copytree(CONSOLE, tmp_path / "console")
    (copy / "static/pages/new.js").write_text('import { no } from "../api.js";\n\nno(unknown);\n')
    (copy / "static/styles/pages/new.css").write_text("a {\n  colour: red;\n}\n")
    done = lint(copy)
    assert done.returncode == 1
    for rule in ("noUnresolvedImports", "noUndeclaredVariables", "noUnknownProperty"):
        assert rule in done.stderr
