"""What happens when the hub's own code fails on a request."""

import traceback

from mcphub.logs import Log


def log_fault(log: Log, error: Exception, **fields: str) -> str:
    """Log the error's kind and frames, and return what to tell the client.

    Its message is left out, since that may quote a request or a file.
    """
    frames = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
    log.error("internal_error", **fields, traceback=frames)
    return "The hub failed on this request. Its log has the details."
