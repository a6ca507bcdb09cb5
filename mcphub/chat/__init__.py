"""Models that use the hub's tools. The model libraries are imported at the first request."""

from mcphub.chat.conversation import Conversation
from mcphub.chat.events import Done, Error, Event, Notice, Text
from mcphub.chat.history import History
from mcphub.chat.local import HubTools
from mcphub.chat.messages import Call, Message, Reply, Result, Undone, User
from mcphub.chat.model import Model
from mcphub.chat.providers import resolve
from mcphub.chat.toolbox import Outcome, Toolbox, execute

__all__ = [
    "Call",
    "Conversation",
    "Done",
    "Error",
    "Event",
    "History",
    "HubTools",
    "Message",
    "Model",
    "Notice",
    "Outcome",
    "Reply",
    "Result",
    "Text",
    "Toolbox",
    "Undone",
    "User",
    "execute",
    "resolve",
]
