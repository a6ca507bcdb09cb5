"""Installing as users do: from wheels and from a git URL, into new environments."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pytest

from tests.support import BIN, REPOSITORY, need

pytestmark = pytest.mark.timeout(600)
UV = shutil.which("uv", path=f"{BIN}{os.pathsep}{os.environ['PATH']}")
PLUGINS = ("ums-calc", "ums-readfile")
BLOCKS = r"```python\n# (\S+)\n(.*?)```|```console\n(.*?)```"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of its own, with the working tree's files."""
    need(UV and shutil.which("git") and (REPOSITORY / ".git").exists(), "uv and a git checkout")
    folder = tmp_path_factory.mktemp("source")
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = run("git", "-c", f"safe.directory={REPOSITORY}", *listing, cwd=REPOSITORY)
    for name in names.split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        run("git", *words, cwd=folder, env=env)
    return folder


class Environment:
    def __init__(self, site):
        self.site, self.bin = site, site.folder / "venv" / "bin"
        run(UV, "venv", "--python", sys.executable, self.bin.parent, cwd=site.folder)

    def install(self, *what):
        run(UV, "pip", "install", "--python", self.bin / "python", *what, cwd=self.site.folder)

    def run(self, program, *words, **options):
        return run(self.bin / program, *words, cwd=self.site.folder, env=self.site.env, **options)

    def tools(self):
        return [tool["name"] for tool in json.loads(self.run("mcphub", "tools", "--json"))]

    def add_one_plugin_at_a_time(self, core, calc, readfile):
        self.install(core, calc)
        assert self.tools() == ["ums-calc"]
        called = self.run("mcphub", "call", "ums-calc", "expression=0.1 + 0.2")
        assert json.loads(called) == {"result": 0.3}
        self.install(readfile)
        assert self.tools() == ["ums-calc", "ums-readfile"]
        (self.site.root / "a.txt").write_text("hello")
        assert self.run("mcphub", "call", "ums-readfile", "path=a.txt") == "hello"

    def follow(self, page):
        """Write each file that a page shows, and check that each command prints what it shows."""
        (self.site.home / "config.json").unlink()
        env = self.site.env | {"PATH": f"{self.bin}{os.pathsep}{self.site.env['PATH']}"}
        for path, code, session in re.findall(BLOCKS, page, re.DOTALL):
            if path:
                (self.site.folder / path).write_text(code)
            for line, *shown in map(str.splitlines, session.split("$ ")[1:]):
                if line.startswith("pip install "):
                    self.install(*line.split()[2:])
                else:
                    printed = run("sh", "-c", line, cwd=self.site.folder, env=env)
                    assert all(each in printed for each in shown), f"{line}\n{printed}"


def test_wheels_and_the_plugin_tutorial(site, source):
    def wheel(project):
        run(UV, "build", "--wheel", "--out-dir", out := site.folder / project.name, project)
        return next(out.glob("*.whl"))

    with ThreadPoolExecutor() as pool:
        plugins = (source / "plugins" / name for name in PLUGINS)
        wheels = list(pool.map(wheel, [source, *plugins]))
    files = (path for path in (source / "mcphub").rglob("*") if path.is_file())
    with ZipFile(wheels[0]) as core:  # Pages, templates and the catalogue ship with the code.
        assert {str(path.relative_to(source)) for path in files} <= set(core.namelist())
    environment = Environment(site)
    environment.add_one_plugin_at_a_time(*wheels)
    assert "brave-search" in environment.run("mcphub", "servers", "search", "--offline")
    assert str(environment.bin) in environment.run("mcphub", "connect", "codex", "--print")

    pages = (REPOSITORY / "docs" / name for name in ("plugins.md", "api.md"))
    environment.follow("".join(page.read_text() for page in pages))
    assert {"todo_add", "todo_show", "ums-calc"} < set(environment.tools())
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}) + "\n"
    alone = json.loads(environment.run("todo-list", "--stdio", input=request))
    assert {tool["name"] for tool in alone["result"]["tools"]} == {"todo_add", "todo_show", "undo"}


def test_a_git_url(site, source):
    url = f"git+{source.as_uri()}"
    plugins = (f"{url}#subdirectory=plugins/{name}" for name in PLUGINS)
    Environment(site).add_one_plugin_at_a_time(url, *plugins)
