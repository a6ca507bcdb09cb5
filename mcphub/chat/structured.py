"""The hub's side of `Context.ask_model`: one answer that fits a schema."""

from typing import cast

from mcphub.chat.model import Model
from mcphub.chat.providers import resolve
from mcphub.codec import Json
from mcphub.config.store import Config


async def ask(config: Config, prompt: str, schema: Json, system: str = "") -> Json:
    """Have the configured model answer with an object. Raises `HubError`."""
    tool = {"name": "answer", "description": "Give the answer.", "inputSchema": schema}
    reply = await Model(resolve(config)).reply(prompt, [tool], system=system, tool_choice="answer")
    return cast(Json, reply.calls[0].arguments)
