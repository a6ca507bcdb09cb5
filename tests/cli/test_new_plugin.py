"""`mcphub new-plugin`. tests/test_packaging.py installs what it writes."""

import json

import pytest


def test_the_new_plugin_serves_its_tool_before_it_is_installed(site):
    made = site.run("new-plugin", "my-tools")
    assert " -e ./my-tools " in made.stdout
    (site.root / "a.txt").write_text("one two")
    site.env["PYTHONPATH"] = str(site.folder / "my-tools")
    called = site.run("call", "my_tools_count_words", "path=a.txt", only=["my_tools"])
    assert json.loads(called.stdout) == {"words": 2}


@pytest.mark.parametrize(
    ("name", "message"),
    [("my tools", "cannot name"), ("json", "my-json"), ("mcphub", "taken"), ("home", "exists")],
)
def test_a_name_that_would_not_work_is_refused(site, name, message):
    before = sorted(site.folder.rglob("*"))
    done = site.run("new-plugin", name)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr
    assert sorted(site.folder.rglob("*")) == before
