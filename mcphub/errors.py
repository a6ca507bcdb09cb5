"""The failures that are expected, and so shown to people without a traceback."""


class HubError(Exception):
    """Something a person can put right. The message names the cause and the way out."""


class ToolError(HubError):
    """A call failed. The message goes to the model, so it should say what to try instead."""


class Cancelled(BaseException):
    """Raised inside a tool whose caller has left or whose deadline has passed."""
