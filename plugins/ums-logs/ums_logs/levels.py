"""The many names of log levels, and the few that they come down to."""

LEVELS = ("trace", "debug", "info", "notice", "warning", "error", "critical")
"""From the mildest to the worst."""

WORDS = {level: level for level in LEVELS} | {
    "verbose": "trace",
    "dbg": "debug",
    "inf": "info",
    "information": "info",
    "warn": "warning",
    "wrn": "warning",
    "err": "error",
    "severe": "error",
    **dict.fromkeys(("crit", "fatal", "ftl", "alert", "emerg", "emergency", "panic"), "critical"),
}
_NUMBERS = {  # As pino and Bunyan write them.
    "10": "trace",
    "20": "debug",
    "30": "info",
    "40": "warning",
    "50": "error",
    "60": "critical",
}
_SYSLOG = ("critical", "critical", "critical", "error", "warning", "notice", "info", "debug")


def of_name(name: str) -> str:
    """One of `LEVELS`, or the name itself where it is a program's own."""
    name = name.lower()
    return WORDS.get(name) or _NUMBERS.get(name, name)


def of_priority(priority: str) -> str:
    return _SYSLOG[int(priority) % 8]


def of_status(status: str) -> str:
    return "error" if status >= "500" else "warning" if status >= "400" else "info"
