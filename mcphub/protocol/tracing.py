"""W3C trace context, which has the same names in `_meta` and in HTTP headers."""

from collections.abc import Mapping

_NAMES = ("traceparent", "tracestate", "baggage")
_LONGEST = 8192


def context_in(fields: Mapping[str, object]) -> dict[str, str]:
    """Those of its fields that a header can carry."""
    found = {}
    for name in _NAMES:
        value = fields.get(name)
        if isinstance(value, str) and len(value) <= _LONGEST:  # noqa: SIM102
            if value.isascii() and value.isprintable():
                found[name] = value
    return found
