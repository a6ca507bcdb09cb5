"""One request to a provider, and its failures in plain words."""

from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from importlib import import_module

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from mcphub.chat.apis.translation import to_library, to_reply, tool_definition
from mcphub.chat.events import Notice, Text
from mcphub.chat.failures import Busy, Refused, TooLong
from mcphub.chat.messages import Message, Reply
from mcphub.chat.providers import COMPATIBLE, Endpoint
from mcphub.codec import Json
from mcphub.errors import HubError

_PASSING = (errors.ModelRateLimitError, errors.ModelUnavailableError, errors.ModelServerError)
_MOST_REPEATS = 5
_CUT_SHORT = {
    "length": "The answer was cut off at the model's limit.",
    "content_filter": "The provider's filter stopped the answer.",
    "error": "The provider stopped the answer with an error.",
}


class Exchange:
    """Making one imports a provider's library, which blocks for about a second."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        api = import_module(f"mcphub.chat.apis.{endpoint.provider.api}")
        self._model: Model = api.build(endpoint)

    async def context_tokens(self) -> int | None:
        """The size of the model's context, where it can be known."""
        if self._endpoint.name != "ollama":
            return self._model.context_window
        # Ollama drops what does not fit without a word. It tells the size of loaded models.
        url = f"{str(self._endpoint.base_url).removesuffix('/v1')}/api/ps"
        names = (self._endpoint.model, f"{self._endpoint.model}:latest")
        with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError):
            async with httpx2.AsyncClient(timeout=2) as client:
                loaded = (await client.get(url)).json()["models"]
            return next((int(m["context_length"]) for m in loaded if m["name"] in names), None)
        return None

    async def ask(
        self,
        messages: Sequence[Message],
        tools: Sequence[Json],
        system: str,
        force: bool,
        stream: bool,
    ) -> AsyncGenerator[Text | Notice | Reply, None]:
        """The text as it arrives, and last the whole reply. `force` demands a call."""
        sent = to_library(messages, system, self._endpoint.provider.sees_images)
        offer = ModelRequestParameters(function_tools=[tool_definition(each) for each in tools])
        settings = ModelSettings(max_retries=0)
        if force:
            settings["tool_choice"] = "required"
        try:
            async with self._model as model:
                if stream:
                    async with model_request_stream(
                        model, sent, model_settings=settings, model_request_parameters=offer
                    ) as events:
                        written: Counter[str] = Counter()
                        async for event in events:
                            self._stop_a_loop(event, written)
                            if text := _text(event):
                                yield Text(text)
                    response = events.get()
                else:
                    response = await model_request(
                        model, sent, model_settings=settings, model_request_parameters=offer
                    )
                    if response.text:
                        yield Text(response.text)
        # The library meets some JSON that is not an answer with a TypeError.
        except (errors.AgentRunError, errors.UserError, TypeError) as error:
            raise self._explained(error) from error
        if response.state == "incomplete":
            raise self._broken_off()
        reply, reason = to_reply(response, messages), _CUT_SHORT.get(response.finish_reason or "")
        if not reply.text.strip() and not reply.calls:
            raise HubError(reason or f"{self._endpoint.model} gave an empty answer. Ask again.")
        if reason:
            yield Notice(reason)
        yield reply

    def _stop_a_loop(self, event: ai.ModelResponseStreamEvent, written: Counter[str]) -> None:
        """A small model can write one call again and again, unseen, until its context is full."""
        if isinstance(event, ai.PartEndEvent) and isinstance(part := event.part, ai.ToolCallPart):
            call = f"{part.tool_name} {part.args}"
            written[call] += 1
            # A server that sends several calls in turns has only begun this one.
            if written[call] > _MOST_REPEATS and call.rstrip().endswith("}"):
                raise HubError(
                    f"{self._endpoint.model} kept repeating a call to {part.tool_name}, so no call "
                    "of that reply was run. Ask in other words, or use a larger model."
                )

    @property
    def _url(self) -> httpx2.URL:
        return httpx2.URL(self._model.base_url or "").copy_with(userinfo=b"")

    def _broken_off(self) -> HubError:
        name = self._endpoint.name
        return HubError(f"The connection to {name} at {self._url} broke off. Ask again.")

    def _explained(self, error: Exception) -> HubError:
        endpoint, said = self._endpoint, _provider_message(error)
        name, url = endpoint.name, self._url
        if endpoint.key and len(endpoint.key) > 7:
            said = said.replace(endpoint.key, "[key]")
        said = " ".join(said.split())[:300].rstrip(".")
        # llama.cpp has its own name for an overflow.
        kind = getattr(error, "provider_error_type", None)
        if isinstance(error, errors.ModelContextWindowExceededError) or (
            kind == "exceed_context_size_error"
        ):
            return TooLong(said)
        if isinstance(error, errors.ModelAuthenticationError):
            if not endpoint.key:
                return HubError(f"{name} wants an API key. Set {endpoint.key_source}.")
            return HubError(f"{name} refused the API key in {endpoint.key_source}: {said}.")
        if isinstance(error, errors.ModelConnectionError):
            if error.phase in ("read", "write"):
                return self._broken_off()
            return HubError(f"Cannot reach {name} at {url}. Check the address, and that it is up.")
        if isinstance(error, _PASSING):
            return Busy(f"{name} is busy or failing: {said}.", error.retry_after)
        if getattr(error, "status_code", None) == 404:
            advice = "Check the model's name and the base URL"
            if name == "openai" and endpoint.base_url:
                advice += f"; a server with only Chat Completions is the provider {COMPATIBLE}"
            return HubError(f"{url} has no model {endpoint.model!r} ({said}). {advice}.")
        if isinstance(error, errors.ModelRequestRejectedError):
            return Refused(f"{name} refused the request: {said}.")
        if isinstance(error, errors.ModelInvalidResponseError | TypeError):
            return HubError(f"{url} does not answer as {name} does ({said}). Check the base URL.")
        return HubError(f"The request to {name} at {url} failed: {said}.")


def _text(event: ai.ModelResponseStreamEvent) -> str:
    if isinstance(event, ai.PartStartEvent) and isinstance(event.part, ai.TextPart):
        return event.part.content
    if isinstance(event, ai.PartDeltaEvent) and isinstance(event.delta, ai.TextPartDelta):
        return event.delta.content_delta
    return ""


def _provider_message(error: Exception) -> str:
    said = getattr(error, "body", None) or getattr(error, "message", error)
    while isinstance(said, dict) and (inner := said.get("error") or said.get("message")):
        said = inner
    return str(said)
