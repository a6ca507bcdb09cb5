"""Failures of a model request that another attempt may get round."""

from mcphub.errors import HubError


class Busy(HubError):
    """The provider is limiting requests, or failed in a way that usually passes."""

    def __init__(self, message: str, retry_after: float | None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class TooLong(HubError):
    """The request did not fit the model's context."""


class Refused(HubError):
    """The provider does not accept something in the request."""
