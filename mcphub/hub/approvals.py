"""Asking a person before a call goes ahead."""

import asyncio
import os
import time
from typing import NamedTuple

from mcphub.codec import pretty
from mcphub.config.store import Config
from mcphub.errors import ToolError
from mcphub.protocol.revisions import can_fill_forms
from mcphub.sources.source import Approval, Caller

_LONGEST_ARGUMENT = 4000
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve", "default": True}},
}


class Refused(ToolError):
    """The hub would not make a call. The log tells this apart from a call that failed."""


class Waiting(NamedTuple):
    approval: Approval
    expires: float
    answer: asyncio.Future[bool]


def approval_text(approval: Approval) -> str:
    """The question, with the arguments and any diff."""
    lines = [f"Allow {approval.client} to call {approval.tool}?"]
    for name, value in approval.arguments.items():
        text = pretty(value)
        # Without a diff, the arguments are all that a person has to go on: show them whole.
        if approval.preview and len(text) > _LONGEST_ARGUMENT:
            text = f"{text[:_LONGEST_ARGUMENT]} [and {len(text) - _LONGEST_ARGUMENT:,} more]"
        lines.append(f"  {pretty(name)[1:-1]}: {text}")
    if approval.preview:
        lines += ["", approval.preview.as_text()]
    return "\n".join(lines)


class Approvals:
    """The caller's own person is asked if there is one; otherwise whoever watches `waiting`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.waiting: dict[str, Waiting] = {}
        self.watchers = 0
        """How many consoles show `waiting` to a person."""

    async def require(self, approval: Approval, caller: Caller, *, untouched: bool = True) -> None:
        """Return only if a person says yes. `untouched` says that the call has had no effect."""
        seconds = self._config.settings.limits.approval_seconds
        try:
            async with asyncio.timeout(seconds):
                if caller.approve:
                    approved = await caller.approve(approval)
                elif caller.ask and can_fill_forms(caller.capabilities):
                    approved = await _elicit(approval, caller, untouched and not caller.batch)
                elif self.watchers:
                    approved = await self._wait(approval, seconds)
                else:
                    raise Refused(
                        f"{approval.tool} needs a person's approval, and there is nobody to ask: "
                        "this client cannot show questions, and no console is open. Open the "
                        f'console, or set tools.{approval.tool} to "on" in config.json.'
                    )
        except TimeoutError:
            raise Refused(
                f"Nobody approved {approval.tool} within {seconds:g} s (setting "
                "limits.approvalSeconds). No file was changed."
            ) from None
        if not approved:
            raise Refused(f"The user declined this call of {approval.tool}. No file was changed.")

    def answer(self, key: str, approved: bool) -> bool:
        """Settle a waiting approval. False if it has expired or been answered."""
        waiting = self.waiting.pop(key, None)
        if waiting is None or waiting.answer.done():
            return False
        waiting.answer.set_result(approved)
        return True

    async def _wait(self, approval: Approval, seconds: float) -> bool:
        key, answer = os.urandom(16).hex(), asyncio.get_running_loop().create_future()
        self.waiting[key] = Waiting(approval, time.time() + seconds, answer)
        try:
            return bool(await answer)
        finally:
            self.waiting.pop(key, None)


async def _elicit(approval: Approval, caller: Caller, repeatable: bool) -> bool:
    assert caller.ask
    params = {"message": approval_text(approval), "requestedSchema": _FORM}
    about = f"{approval.tool} {approval.preview and approval.preview.fingerprint}"
    answers = await caller.ask(
        {"approval": {"method": "elicitation/create", "params": params}},
        about if repeatable else None,
    )
    answer = answers["approval"]
    content = answer.get("content") or {}
    accepted = answer.get("action") == "accept" and isinstance(content, dict)
    return accepted and content.get("approve", True) is True
