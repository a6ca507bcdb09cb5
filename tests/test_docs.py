"""The manual is complete, and the README's commands work."""

import json
import re
import subprocess

import click
import pytest

import mcphub
import mcphub.files
from mcphub.cli import COMMANDS, commands
from mcphub.config.settings import HIDDEN_PATHS, PROTECTED_PATHS
from mcphub.config.store import SCHEMA
from tests.support import BIN, REPOSITORY

PAGES = [
    *REPOSITORY.glob("*.md"),
    *REPOSITORY.glob("docs/*.md"),
    *REPOSITORY.glob("plugins/*/*.md"),
]


def page(name):
    return (REPOSITORY / name).read_text()


def missing(names, text):
    """Those of `names` that stand nowhere in the text's code."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.S))
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", code)]


def manual():
    return "\n".join(each.read_text() for each in REPOSITORY.glob("docs/*.md"))


def words_of(command):
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            yield max(option.opts, key=len)
    for name, inner in getattr(command, "commands", {}).items():
        yield name
        yield from words_of(inner)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_described(name):
    assert f"`mcphub {name}" in page("docs/commands.md")
    assert missing(words_of(commands.get_command(None, name)), manual()) == []


def keys_of(schema):
    if isinstance(schema, dict):
        for name, inner in schema.get("properties", {}).items():
            yield name
            yield from keys_of(inner)
        yield from keys_of(schema.get("additionalProperties"))
        yield from keys_of(schema.get("items"))


def test_every_setting_is_described():
    top = [*SCHEMA["properties"], *HIDDEN_PATHS, *PROTECTED_PATHS]
    assert set(missing(top, page("docs/settings.md"))) <= {"$schema"}
    assert set(missing(keys_of(SCHEMA), manual())) <= {"$schema"}


def test_every_tool_and_argument_is_described(site):
    tools = json.loads(site.run("tools", "--json").stdout)
    assert missing([tool["name"] for tool in tools], page("docs/tools.md")) == []
    for tool in tools:
        text = (
            manual() if tool["source"] == "mcphub" else page(f"plugins/{tool['source']}/README.md")
        )
        assert missing(set(tool["inputSchema"]["properties"]) - {"dry_run"}, text) == [], tool[
            "name"
        ]


def test_every_public_name_is_described():
    assert missing([*mcphub.__all__, *mcphub.files.__all__, "Harness"], page("docs/api.md")) == []


def anchors(file):
    headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_link_leads_somewhere():
    for each in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", each.read_text()):
            target = each.parent / name if name else each
            assert target.exists(), f"{each.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{each.name}: {name}#{anchor}"


def test_no_page_installs_a_strangers_package():
    for each in PAGES:
        assert not re.search(r"(pip install|uvx) ['\"]?(mcphub|ums-)", each.read_text()), each


def test_the_readmes_calls_work(site):
    hub = site.serve("ums-calc")
    blocks = re.findall(r"```sh\n((?:curl|mcphub call).*?)```", page("README.md"), re.S)
    script = "".join(blocks).replace("http://127.0.0.1:5000", hub.url)
    env = site.env | {"PATH": f"{BIN}:{site.env['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", script], env=env, capture_output=True, text=True, check=True
    )
    for words in ('"structuredContent":{"result":0.3}', "+Buy milk", "Undid c1"):
        assert words in done.stdout
    assert list(site.root.iterdir()) == []
