import subprocess
import sys

import pytest

from mcphub.chat import Model, resolve
from mcphub.errors import HubError
from tests.chat.standins import Say

URL = "http://127.0.0.1:9/v1"


@pytest.fixture(autouse=True)
def no_key(only_the_stand_ins_key, monkeypatch):
    monkeypatch.delenv("LLM_API_KEY")


@pytest.mark.parametrize(
    ("llm", "message"),
    [
        ({}, "No model provider is set. Pass --provider, or set llm.provider"),
        ({"provider": "antropic"}, "There is no provider 'antropic'.*anthropic"),
        ({"provider": "OpenAI"}, "Set OPENAI_API_KEY or LLM_API_KEY"),
        ({"provider": "ollama"}, "Pass --model"),
        ({"provider": "openai-compatible", "model": "m"}, "Pass --base-url"),
    ],
)
def test_what_is_missing_is_named(configured, llm, message):
    with pytest.raises(HubError, match=message):
        resolve(configured(llm=llm))


@pytest.mark.parametrize("url", ["localhost:8080", "http://", "http://h:port", "ftp://h"])
def test_a_bad_address_is_refused(configured, url):
    with pytest.raises(HubError, match="should look like"):
        resolve(configured(), model="m", base_url=url)


def test_a_pasted_address_is_cut_to_its_base(configured):
    assert resolve(configured(), model="m", base_url=f" {URL}/chat/completions/").base_url == URL


def test_the_order_of_keys(configured, monkeypatch):
    config = configured(llm={"provider": "openai"})
    config.secrets.set_key("llm", "stored")
    assert resolve(config).key == "stored"
    monkeypatch.setenv("OPENAI_API_KEY", "usual\r\n")
    assert resolve(config).key == "usual"
    monkeypatch.setenv("LLM_API_KEY", "general")
    assert resolve(config).key == "general"
    assert "general" not in repr(resolve(config))


async def test_a_provider_from_the_settings_gets_no_other_providers_key(
    configured, local, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    config = configured(
        llm={"provider": "openai", "model": "other", "baseUrl": URL},
        providers={"lab": {"baseUrl": local.url, "model": "small", "apiKeyEnv": "LAB_KEY"}},
    )
    config.secrets.set_key("llm", "stored-for-openai")
    local.script(Say("One"), Say("Two"))
    assert (await Model(resolve(config, "lab")).reply("Hello")).text == "One"
    monkeypatch.setenv("LLM_API_KEY", "general")
    monkeypatch.setenv("LAB_KEY", "for-lab")
    await Model(resolve(config, "lab")).reply("Hello")
    assert "openai" not in local.keys[0]
    assert local.keys[1] == "for-lab"
    assert local.requests[0].body["model"] == "small"


def test_without_the_extra_the_way_to_install_it_is_named(tmp_path):
    program = f"""
import asyncio, sys
sys.modules.update(dict.fromkeys(["pydantic_ai", "httpx2", "rich", "prompt_toolkit"]))
from mcphub.chat.structured import ask
from mcphub.config.store import Config
settings = {{"sandboxRoots": [], "llm": {{"model": "m", "baseUrl": "{URL}"}}}}
asyncio.run(ask(Config({str(tmp_path)!r}, overrides=settings), "Hello", {{}}))
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stderr.endswith('run: pip install ".[chat]"\n')
