"""config.json: made, checked, reloaded, and never lost."""

import json
import os
import stat
import sys

import msgspec
import pytest

from mcphub.codec import portable
from mcphub.config.settings import Settings
from mcphub.config.store import SCHEMA, Config
from mcphub.errors import HubError
from mcphub.files.sandbox import Sandbox
from tests.support import REPOSITORY, until


def test_the_first_run_makes_a_private_home_and_the_default_root(site):
    site.env["MCPHUB_HOME"] = str(home := site.folder / "new" / "home")
    assert (
        site.run("call", "ums-writefile", "path=a", "data=b", only=["ums-writefile"]).returncode
        == 0
    )
    assert (site.user / "mcphub-files" / "a").read_text() == "b"
    assert json.loads((home / "config.json").read_text())["serverPort"] == 5000
    for path in (home, *home.rglob("*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"serverport": 1}', "Unknown setting 'serverport'. Did you mean 'serverPort'?"),
        ('{"permissions": {"allowExec": "no"}}', "'permissions.allowExec' must be true or false"),
        ('{"tools": {"a": false}}', """'tools.a' must be one of ["on","ask","off"]"""),
        ('{"sandboxRoots": [{"readOnly": true}]}', "Missing setting 'sandboxRoots[0].path'"),
        ('{"sandboxRoots": ["a\\u0000"]}', "null"),
        ('{"serverPort": 70000}', "'serverPort': 70000 is greater than the maximum"),
        ('{"limits": {"callSeconds": NaN}}', "NaN is not"),
        ('{"tools": {}, "tools": {}}', "'tools' stands twice"),
        ('{\n"host" 1}', "line 2 column 8"),
        ("[]", "one JSON object"),
    ],
)
def test_a_mistake_names_the_file_and_the_key_and_changes_nothing(site, text, words):
    (file := site.home / "config.json").write_text(text)
    with pytest.raises(HubError) as error:
        Config(site.home)
    assert str(file) in str(error.value)
    assert words in str(error.value)
    assert file.read_text() == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_loads_and_keeps_its_comments(site, encoding):
    text = '{\r\n  // mine\r\n  "sandboxRoots": ["../root",],\r\n  "serverPort": 6000.0,\r\n}'
    (site.home / "config.json").write_bytes(text.encode(encoding))
    config = Config(site.home)
    assert (config.settings.server_port, config.rules.roots[0].path) == (6000, str(site.root))
    config.update({("tools", "a"): "off"})
    assert config.settings.tools == {"a": "off"}
    assert "// mine" in config.file.read_text()


def test_an_update_keeps_a_hand_edit_and_leaves_out_the_runs_options(site):
    config = Config(site.home, overrides={"permissions": {"allowExec": True}})
    site.configure(host="localhost")
    config.update({("serverPort",): 1})
    with pytest.raises(HubError):
        config.update({("serverPort",): "x"})
    assert config.stored() == {
        "sandboxRoots": [str(site.root)],
        "host": "localhost",
        "serverPort": 1,
    }


def test_a_running_hub_keeps_its_settings_through_a_mistake(site):
    site.configure(tools={"edit_file": "off"})
    hub, file = site.serve("ums-writefile"), site.home / "config.json"
    mistakes = ['{"tools": 1}', "", json.dumps({"sandboxRoots": [str(site.folder)]}), None]
    for text, words in zip(
        mistakes, ["must be an object", "is empty", "overlaps", "cannot be read"], strict=True
    ):
        file.unlink() if text is None else file.write_text(text)
        until(lambda words=words: any(words in e["problem"] for e in site.log("settings_rejected")))
        assert "edit_file" not in hub.tools()
    site.configure()
    until(lambda: "edit_file" in hub.tools())


def test_the_hubs_own_code_and_settings_are_out_of_reach_inside_a_root(site):
    (file := site.root / "settings.json").write_text("{}")
    roots = [str(site.root), str(REPOSITORY.resolve()), sys.prefix]
    sandbox = Sandbox(Config(site.home, file, {"sandboxRoots": roots}).rules)
    assert sandbox.is_hidden(str(file))
    sandbox.check_writable(f"{roots[1]}/docs/new.md")
    for path in (f"{roots[1]}/mcphub/server.py", f"{sys.prefix}/bin/mcphub", msgspec.__file__):
        with pytest.raises(HubError, match="protected"):
            sandbox.check_writable(path)


def test_the_schema_and_the_defaults_name_the_same_settings():
    defaults = msgspec.to_builtins(Settings())
    assert set(SCHEMA["properties"]) - {"$schema", "version"} == set(defaults)
    for section in ("llm", "logging", "limits", "journal"):
        assert set(SCHEMA["properties"][section]["properties"]) == set(defaults[section])


def test_secrets_from_a_newer_release_are_left_alone(site):
    (site.home / "secrets.json").write_text('{"version": 2}')
    assert "newer mcphub" in site.run("token").stderr
    assert (site.home / "secrets.json").read_text() == '{"version": 2}'


@pytest.mark.parametrize(
    ("patterns", "hidden", "shown"),
    [
        (["payroll/"], ["payroll/a", ".env", ".env~", ".ssh/config"], [".env.example"]),
        (["!*.key", "tls.key"], ["tls.key", ".ssh/a.key"], ["talk.key"]),
        (["!.ssh/"], [".ssh/id_rsa"], [".ssh/config"]),
        (["!demo/.env", "!ROOT/a.pem"], [".env", "b/a.pem"], ["x/demo/.env", "a.pem"]),
        (["secret.example"], ["secret.example"], ["other.example"]),
    ],
)
def test_a_users_patterns_follow_the_defaults(site, patterns, hidden, shown):
    patterns = [each.replace("ROOT", str(site.root)) for each in patterns]
    overrides = {"sandboxRoots": [str(site.root)], "hiddenPaths": patterns}
    sandbox = Sandbox(Config(site.home, overrides=overrides).rules)
    assert [name for name in hidden + shown if sandbox.is_hidden(f"{site.root}/{name}")] == hidden


def test_a_users_protected_paths_keep_the_defaults(site):
    overrides = {"sandboxRoots": [str(site.root)], "protectedPaths": ["Makefile"]}
    sandbox = Sandbox(Config(site.home, overrides=overrides).rules)
    for name in ("Makefile", ".git/hooks/pre-commit"):
        with pytest.raises(HubError, match="is protected"):
            sandbox.check_writable(f"{site.root}/{name}")


@pytest.mark.parametrize(("link", "file"), [("hub.json", "hub.json"), ("conf", "conf/hub.json")])
def test_no_tool_can_put_settings_where_a_link_led_to_them(site, tmp_path, link, file):
    real = tmp_path / "elsewhere" / file
    real.parent.mkdir(parents=True)
    real.write_text(json.dumps({"sandboxRoots": [str(site.root)], "hiddenPaths": ["!*.json"]}))
    (site.root / link).symlink_to(tmp_path / "elsewhere" / link)
    sandbox = Sandbox(Config(site.home, site.root / file).rules)
    with pytest.raises(HubError, match="is hidden"):
        sandbox.check_writable(f"{site.root}/{file}")


@pytest.mark.parametrize("name", [b"plain", b"caf\xe9"])
def test_a_root_that_appears_later_is_noticed(site, name):
    root = site.folder / os.fsdecode(name)
    site.configure(sandboxRoots=[portable(str(root))])
    config = Config(site.home)
    root.mkdir()
    config.reload()
    assert config.rules.roots[0].inode == root.stat().st_ino
