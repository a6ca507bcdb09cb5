"""Imports point one way, and plugins use only the public names."""

import ast
import re

import mcphub
import mcphub.files
from tests.support import REPOSITORY


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_down_the_architecture_guides_list():
    rows = re.findall(r"^\| (`.*?) \|", (REPOSITORY / "docs/architecture.md").read_text(), re.M)
    level = {name: at for at, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    for file in (REPOSITORY / "mcphub").rglob("*.py"):
        own = file.relative_to(REPOSITORY / "mcphub").parts[0].removesuffix(".py")
        for name in imports(file):
            if name.startswith("mcphub.") and not own.startswith("__"):
                above = level.get(name.split(".")[1], level["files"]) < level.get(
                    own, level["files"]
                )
                assert not above, f"{file.name} in {own} imports {name}"


def test_plugins_import_only_public_names():
    public = {f"{each.__name__}.{name}" for each in (mcphub, mcphub.files) for name in each.__all__}
    used = {name for file in REPOSITORY.glob("plugins/*/ums_*/*.py") for name in imports(file)}
    assert {name for name in used if name.startswith("mcphub")} <= public


def test_linux_only_calls_stay_behind_their_seam():
    pattern = re.compile(r"landlockpy|ctypes|os\.\w+xattr|\bO_(PATH|TMPFILE)|/proc/|memfd|pidfd")
    for file in [*(REPOSITORY / "mcphub").rglob("*.py"), *REPOSITORY.glob("plugins/*/ums_*/*.py")]:
        assert file.parent.name == "linux" or not pattern.search(file.read_text()), file
