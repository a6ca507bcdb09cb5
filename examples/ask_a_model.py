"""Use a model with the hub's tools from a program. Set llm.provider in config.json first."""

import asyncio

from mcphub import Server
from mcphub.chat import Conversation, HubTools, Message, Model, Text, User, execute, resolve


async def main() -> None:
    async with Server(["ums-calc"]) as server:
        model, tools = Model(resolve(server.config)), HubTools(server.hub)
        offered = await tools.definitions()

        # A reply with tools, and running its calls yourself.
        messages: list[Message] = [User("What is 1234 times 5678?")]
        reply = await model.reply(messages, offered)
        while reply.calls:
            messages += [reply, *[await execute(tools, call) for call in reply.calls]]
            reply = await model.reply(messages, offered)
        print(reply.text)

        # A forced call: its arguments fit the tool's schema, with any provider.
        reply = await model.reply("A fifth of 80", offered, tool_choice="ums-calc")
        print(reply.calls[0].arguments)

        # The whole loop, as events.
        async for event in Conversation(model, tools).send("What is 2 to the power of 100?"):
            if isinstance(event, Text):
                print(event.text, end="")
            else:
                print(f"\n{event}")


asyncio.run(main())
