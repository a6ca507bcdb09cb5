"""Gemini's generateContent API."""

from typing import Any

from pydantic_ai.models import Model
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from mcphub.chat.providers import Endpoint


class _Unstored(GoogleModel):
    """Asks Google not to log the request, for which the library has no setting."""

    async def _build_content_and_config(self, *args: Any, **kwargs: Any) -> Any:
        contents, config = await super()._build_content_and_config(*args, **kwargs)
        return contents, {**config, "store": False}


def build(endpoint: Endpoint) -> Model:
    base_url = endpoint.base_url and endpoint.base_url.removesuffix("/v1beta")
    provider = GoogleProvider(api_key=endpoint.key, base_url=base_url)
    return _Unstored(endpoint.model, provider=provider)
