"""Local stand-ins for model providers. They speak the real wire formats and refuse what the
real services refuse.

    with StandIn() as model:  # an OpenAI-compatible server
        settings = {"llm": model.llm}
        model.script(Say("", ("ums-calc", {"expression": "6*7"})), Say("It is **42**."))

Each request takes the next step of the script. A step may be a function from the `Request`
to a step.
"""

from tests.chat.standins.script import Fail, Request, Say
from tests.chat.standins.server import KEY, PROVIDERS, StandIn

__all__ = ["KEY", "PROVIDERS", "Fail", "Request", "Say", "StandIn"]
