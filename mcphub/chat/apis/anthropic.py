"""Anthropic's Messages API."""

import warnings

from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel, AnthropicStaleThinkingBlockWarning
from pydantic_ai.providers.anthropic import AnthropicProvider

from mcphub.chat.providers import Endpoint


def build(endpoint: Endpoint) -> Model:
    # Trimming a chat or changing its tools makes old thinking stale. The library recovers.
    warnings.filterwarnings("ignore", category=AnthropicStaleThinkingBlockWarning)
    base_url = endpoint.base_url and endpoint.base_url.removesuffix("/v1")
    provider = AnthropicProvider(api_key=endpoint.key, base_url=base_url)
    return AnthropicModel(endpoint.model, provider=provider, settings={"cache": True})
