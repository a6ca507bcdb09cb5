"""OpenAI's Responses API, and Chat Completions for everyone who copies it."""

from collections.abc import AsyncIterator

from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic_ai.models import Model
from pydantic_ai.models.deepseek import DeepSeekChatModel
from pydantic_ai.models.openai import (
    LenientChatCompletion,
    OpenAIChatModel,
    OpenAIResponsesModel,
    OpenAIResponsesModelSettings,
    OpenAIStreamedResponse,
)
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from mcphub.chat.providers import Endpoint


class _NumberedCalls(OpenAIStreamedResponse):
    """Some servers give the fragments of calls no `index`, or the same one for all."""

    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        numbers: dict[tuple[int | None, str | None], int] = {}
        latest: dict[int | None, int] = {}
        count = 0
        async for chunk in super().validate_chunks():
            delta = chunk.choices[0].delta if chunk.choices else None
            for piece in (delta and delta.tool_calls) or ():
                index, named = piece.index, piece.function and piece.function.name
                if piece.id and (index, piece.id) in numbers:
                    latest[index] = numbers[index, piece.id]
                    if piece.function:
                        piece.function.name = None
                elif index not in latest or (named and (piece.id or index is None)):
                    latest[index] = numbers[index, piece.id] = count
                    count += 1
                piece.index = latest[index]
            yield chunk


class _CompatibleModel(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _NumberedCalls

    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        """Some servers give calls no `id`."""
        for choice in response.choices or ():
            for call in (choice.message and choice.message.tool_calls) or ():
                call.id = call.id or ""
        return super().validate_completion(response)


def build(endpoint: Endpoint) -> Model:
    name, url, key = endpoint.model, endpoint.base_url, endpoint.key
    match endpoint.name:
        case "openai":
            unstored = OpenAIResponsesModelSettings(openai_store=False)
            return OpenAIResponsesModel(name, provider=OpenAIProvider(url, key), settings=unstored)
        case "deepseek":
            return DeepSeekChatModel(name, provider=DeepSeekProvider(api_key=key, base_url=url))
        case "ollama":
            return _CompatibleModel(name, provider=OllamaProvider(url, key))
    provider = OpenAICompatibleProvider(endpoint.name, base_url=str(url), api_key=key)
    return _CompatibleModel(name, provider=provider)
