"""Reading an expression, and computing it on the way."""

import re

from mcphub import ToolError
from ums_calc.functions import CONSTANTS, FUNCTIONS, call, constant
from ums_calc.values import Value, bounded, combine, exact, power

_LONGEST = 10_000
_DEEPEST = 100
_TYPESET = {"×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "π": "pi", "**": "^"}
_NUMBER = r"(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_TOKEN = rf"0x[0-9a-f]+|0b[01]+|0o[0-7]+|{_NUMBER}|[a-z]\w*|\*\*|//|!!|\S"
_HINTS = {
    ",": "Write numbers with a decimal point and no separators, as in 1234.5.",
    "%": "% is the remainder. Write 15% as 0.15, and a signed divisor in brackets.",
}


def evaluate(expression: str) -> Value:
    if len(expression) > _LONGEST:
        raise ToolError(f"An expression has at most {_LONGEST:,} characters. Work in steps.")
    reader = _Reader(expression.strip().removesuffix("=").lower())
    value = reader.sum()
    reader.expect("")
    return value


class _Reader:
    """Each method reads one level of precedence. The token "" is the end."""

    def __init__(self, expression: str) -> None:
        tokens = re.findall(_TOKEN, expression)
        self._tokens = [*(_TYPESET.get(token, token) for token in tokens), ""]
        self._at = 0
        self._depth = 0

    def expect(self, token: str) -> None:
        if self._take(token) is None:
            raise self._unexpected(f"'{token}'" if token else "an operator, such as *")

    def sum(self) -> Value:
        value = self._product()
        while sign := self._take("+", "-"):
            value = combine(sign, value, self._product())
        return value

    def _product(self) -> Value:
        value = self._signed()
        while sign := self._take("*", "/", "//", "%"):
            # Whoever writes "50% + 10" does not mean the remainder of 50 and +10.
            if sign == "%" and self._tokens[self._at] in ("+", "-", "*", "/", ")", "of", ""):
                raise ToolError(_HINTS["%"])
            value = combine(sign, value, self._signed())
        return value

    def _signed(self) -> Value:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise ToolError(f"An expression nests at most {_DEEPEST} deep. Work in steps.")
        if sign := self._take("+", "-"):
            value = self._signed() if sign == "+" else -self._signed()
        else:
            value = self._operand()
            if self._take("!"):
                value = call("factorial", [value])
            if self._take("^"):
                value = power(value, self._signed())
        self._depth -= 1
        return value

    def _operand(self) -> Value:
        token = self._tokens[self._at]
        if self._take("("):
            value = self.sum()
            self.expect(")")
            return value
        if self._take(*CONSTANTS):
            return constant(token)
        if self._take(*FUNCTIONS):
            self.expect("(")
            arguments = [self.sum()]
            while self._take(","):
                arguments.append(self.sum())
            self.expect(")")
            return call(token, arguments)
        if token[:1].isalpha():
            raise ToolError(f"'{token}' is unknown. Use: {' '.join([*CONSTANTS, *FUNCTIONS])}.")
        if not token.lstrip(".")[:1].isdecimal():
            raise self._unexpected("a number")
        if re.fullmatch(r"0\d\d", token) and self._tokens[self._at - 1] == ",":
            raise ToolError(_HINTS[","])
        self._at += 1
        return bounded(int(token, 0)) if token.startswith(("0x", "0b", "0o")) else exact(token)

    def _take(self, *wanted: str) -> str | None:
        token = self._tokens[self._at]
        if token not in wanted:
            return None
        self._at += 1
        return token

    def _unexpected(self, wanted: str) -> ToolError:
        token = self._tokens[self._at]
        before = " ".join(self._tokens[max(self._at - 5, 0) : self._at])[-60:]
        where = f"after '{before}'" if before else "at the start"
        found = f"'{token[:30]}'" if token else "the end"
        return ToolError(f"Expected {wanted} {where}, not {found}. {_HINTS.get(token, '')}".strip())
