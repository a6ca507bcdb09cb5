"""A regex's replacement as people write it, in the form that ripgrep takes."""

import re

from mcphub import ToolError

_REFERENCE = r"\$\{(\w+)\}|\\g<(\w+)>|[$\\]([0-9]+)|\$([A-Za-z_]\w*)|\$[$&]?|\\r\\n|\\[nt\\$]"
_ESCAPES = {r"\n": "\n", r"\r\n": "\n", r"\t": "\t", "\\\\": "\\", "$&": "${0}"}
# Escapes and sets are matched so that a bracket in them is not taken for a group's.
_GROUP = r"(?s)\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*\]|(\((?:\?P?<(\w+)>|(?!\?)))"


def to_template(replacement: str, regex: str) -> str:
    """ripgrep puts nothing for a group that does not exist, so that is refused here."""
    if case := re.search(r"\\[ULul](?=\$[\d{]|\\\d)", replacement.replace("\\\\", "")):
        raise ToolError(f"A replacement cannot change letter case with {case[0]}. Spell it out.")
    names = [name for opening, name in re.findall(_GROUP, regex) if opening]
    known = {*names, *map(str, range(len(names) + 1))}

    def convert(match: re.Match[str]) -> str:
        if not match.lastindex:
            return _ESCAPES.get(match[0], "$$")
        if (group := match[match.lastindex]) not in known:
            raise ToolError(
                f"The replacement uses {match[0]}, but the regex has no such group. "
                "Write $$ for a dollar sign and \\\\ for a backslash."
            )
        return f"${{{group}}}"

    return re.sub(_REFERENCE, convert, replacement)
