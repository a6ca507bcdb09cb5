"""From the settings to one model at one address, with its key."""

import os
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from mcphub.config.store import Config
from mcphub.errors import HubError

COMPATIBLE = "openai-compatible"
_MAX_STEPS = 25


@dataclass(frozen=True)
class Provider:
    api: str = "openai"
    """The module in `apis` that speaks to it."""
    model: str | None = None
    base_url: str | None = None
    key_variables: tuple[str, ...] = ()
    hosted: bool = False
    """Whether it has an address of its own, and needs a key."""
    sees_images: bool = False
    max_tools: int = 128


def _hosted(api: str, model: str, *variables: str, images: bool = True, tools: int) -> Provider:
    return Provider(api, model, None, variables, True, images, tools)


BUILT_IN = {
    "openai": _hosted("openai", "gpt-6.2-sol", "OPENAI_API_KEY", tools=128),
    "anthropic": _hosted("anthropic", "claude-sonnet-5-6", "ANTHROPIC_API_KEY", tools=512),
    "gemini": _hosted("gemini", "gemini-3.8-flash", "GEMINI_API_KEY", "GOOGLE_API_KEY", tools=512),
    "deepseek": _hosted("openai", "deepseek-flash", "DEEPSEEK_API_KEY", images=False, tools=128),
    "ollama": Provider(base_url="http://localhost:11434/v1", key_variables=("OLLAMA_API_KEY",)),
    COMPATIBLE: Provider(),
}


@dataclass(frozen=True)
class Endpoint:
    """Everything needed to ask one model."""

    name: str
    provider: Provider
    model: str
    base_url: str | None
    key: str | None = field(repr=False)
    key_source: str
    """Where the key came from, or where to put one."""
    context_tokens: int | None
    max_steps: int


def known(config: Config) -> dict[str, Provider]:
    """The built-in providers and those of the settings, by name."""
    providers = dict(BUILT_IN)
    for name, added in config.settings.providers.items():
        base = providers.get(name.lower(), Provider())
        providers[name.lower()] = replace(
            base,
            model=added.model or base.model,
            base_url=added.base_url or base.base_url,
            key_variables=(added.api_key_env,) if added.api_key_env else base.key_variables,
        )
    return providers


def resolve(
    config: Config,
    provider: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
) -> Endpoint:
    """The endpoint that the settings and these overrides name. Raises `HubError`.

    The model, address and stored key under `llm` belong to the provider named there, and
    never go to another.
    """
    llm, providers = config.settings.llm, known(config)
    configured = (llm.provider or (COMPATIBLE if llm.base_url or base_url else "")).lower()
    name = (provider or configured).lower()
    own = name == configured or not configured
    if own:
        model, base_url = model or llm.model, base_url or llm.base_url
    if name not in providers and not base_url:
        problem = f"There is no provider {name!r}" if name else "No model provider is set"
        raise HubError(
            f"{problem}. Pass --provider, or set llm.provider in config.json, to one of "
            f"{', '.join(providers)}."
        )
    chosen = providers.get(name, Provider())
    model, base_url = model or chosen.model, base_url or chosen.base_url
    if not base_url and not chosen.hosted:
        raise HubError(f"{name} needs an address. Pass --base-url, or set llm.baseUrl.")
    if base_url:
        base_url = _checked_url(base_url)
    if not model:
        raise HubError(f"{name} has no default model. Pass --model, or set llm.model.")
    key, source = _key(config, chosen, own)
    if chosen.hosted and not key:
        raise HubError(f"{name} needs an API key. Set {source}.")
    context = llm.context_tokens if own else None
    return Endpoint(
        name, chosen, model, base_url, key, source, context, llm.max_steps or _MAX_STEPS
    )


def _checked_url(url: str) -> str:
    """The base of an address, also where the whole address of the API was pasted."""
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise HubError(f"The base URL {url!r} should look like http://localhost:8080/v1.")


def _key(config: Config, provider: Provider, own: bool) -> tuple[str | None, str]:
    usual = provider.key_variables
    variables = ("LLM_API_KEY", *usual) if own else (*usual, "LLM_API_KEY")
    found = [(os.environ.get(variable), variable) for variable in variables]
    if own:
        found.append((config.secrets.key("llm"), "the console's settings"))
    for value, source in found:
        if key := (value or "").strip():
            if not (key.isascii() and key.isprintable()):
                raise HubError(f"The key in {source} has characters that no key has. Copy it anew.")
            return key, source
    return None, " or ".join((*usual[:1], "LLM_API_KEY"))
