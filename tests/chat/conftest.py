import os

import pytest

from mcphub.chat import Model, resolve
from mcphub.config.store import Config
from tests.chat.standins import KEY, PROVIDERS, StandIn


@pytest.fixture(autouse=True)
def only_the_stand_ins_key(monkeypatch):
    for name in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "DEEPSEEK", "OLLAMA"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
    monkeypatch.setenv("LLM_API_KEY", KEY)


@pytest.fixture(autouse=True)
def no_certificates_to_load(request, monkeypatch):
    """The stand-ins speak plain HTTP, and reading a bundle costs more than a request to them."""
    if "live" not in request.fixturenames:
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", os.devnull)


@pytest.fixture(params=PROVIDERS)
def provider(request):
    """Each provider's stand-in in turn."""
    with StandIn(request.param) as stand_in:
        yield stand_in


@pytest.fixture
def local():
    """An OpenAI-compatible stand-in."""
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def configured(tmp_path):
    def make(**settings):
        roots = [str(tmp_path / "root")]
        return Config(tmp_path / "home", overrides={"sandboxRoots": roots, **settings})

    return make


@pytest.fixture
def model_of(configured):
    def make(stand_in, streaming=True, **llm):
        return Model(resolve(configured(llm=stand_in.llm | llm)), streaming=streaming)

    return make
