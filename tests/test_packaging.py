"""Installing as users do: from wheels and from a git URL, into new environments."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import BIN, REPOSITORY, need

pytestmark = pytest.mark.timeout(600)
UV = shutil.which("uv", path=f"{BIN}{os.pathsep}{os.environ['PATH']}")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of its own, with the working tree's tracked files."""
    need(UV and shutil.which("git") and (REPOSITORY / ".git").exists(), "uv and a git checkout")
    folder = tmp_path_factory.mktemp("source")
    tracked = run("git", "-c", f"safe.directory={REPOSITORY}", "ls-files", "-z", cwd=REPOSITORY)
    for name in tracked.split("\0"):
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


def test_wheels_and_a_new_plugin(site, source):
    wheels = []
    for at, project in enumerate((".", "plugins/ums-calc", "plugins/ums-readfile")):
        run(UV, "build", "--wheel", "--out-dir", out := site.folder / f"dist{at}", source / project)
        wheels += out.glob("*.whl")
    environment = Environment(site)
    environment.add_one_plugin_at_a_time(*wheels)
    assert "brave-search" in environment.run("mcphub", "servers", "search", "--offline")
    assert str(environment.bin) in environment.run("mcphub", "connect", "codex", "--print")

    environment.run("mcphub", "new-plugin", "my-tools")
    environment.install("-e", "./my-tools", "pytest")
    assert "2 passed" in environment.run("python", "-m", "pytest", "my-tools")
    assert environment.tools() == ["my_tools_count_words", "ums-calc", "ums-readfile"]
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}) + "\n"
    alone = json.loads(environment.run("my-tools", "--stdio", input=request))
    assert [tool["name"] for tool in alone["result"]["tools"]] == ["my_tools_count_words"]


def test_a_git_url(site, source):
    url = f"git+{source.as_uri()}"
    plugins = (f"{url}#subdirectory=plugins/{name}" for name in ("ums-calc", "ums-readfile"))
    Environment(site).add_one_plugin_at_a_time(url, *plugins)
