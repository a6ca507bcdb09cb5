"""The libraries that only the chat needs are an extra, and may be missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from mcphub.errors import HubError


@contextmanager
def needing_extra() -> Iterator[None]:
    """Turn a failed import into the way to install the extra."""
    try:
        yield
    except ImportError as error:
        raise HubError(
            "The libraries for models are not installed. "
            'In mcphub\'s source folder, run: pip install ".[chat]"'
        ) from error
