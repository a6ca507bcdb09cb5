"""Saved chats: one file each, a header line and then a line of JSON for every message.

Files are only appended to, so a crash can cost no more than the line being written.
"""

import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import msgspec

from mcphub.chat.messages import Message
from mcphub.codec import encode
from mcphub.config.storage import private_folder
from mcphub.errors import HubError

VERSION = 1
_TITLE_LENGTH = 70
_decode_message = msgspec.json.Decoder(Message).decode


class _Header(msgspec.Struct):
    version: int
    title: str = ""


class Summary(msgspec.Struct, frozen=True):
    id: str
    title: str
    """The start of the first thing that the person said."""
    updated: datetime


class Transcript:
    """A chat's messages, held in memory only."""

    def __init__(self) -> None:
        self.messages: list[Message] = []

    @contextmanager
    def writing(self, title: str = "") -> Iterator[None]:
        """Hold the right to `add`. The title is used if the chat is new."""
        yield

    def add(self, message: Message) -> None:
        self.messages.append(message)


class SavedTranscript(Transcript):
    """A chat's messages and their file, which is made by the first turn."""

    _file: BinaryIO

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.id = path.stem
        self.path = path
        self._size = 0

    def read(self) -> None:
        """Catch up with the file, to which another process may have added."""
        data = self.path.read_bytes()
        header, *lines = data.split(b"\n")
        if data and _header(header).version > VERSION:
            raise HubError(f"Chat {self.id} was saved by a newer mcphub. Upgrade to open it.")
        self.messages, self._size = [], len(data)
        for line in lines:
            with suppress(ValueError):  # Torn by a crash; `well_formed` closes the gap.
                self.messages.append(_decode_message(line))

    @contextmanager
    def writing(self, title: str = "") -> Iterator[None]:
        try:
            private_folder(self.path.parent)
            descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise self._unsaved(error) from error
        with open(descriptor, "ab", buffering=0) as file:
            _lock(file, self.id)
            self._file = file
            if os.fstat(descriptor).st_size != self._size:
                self.read()
            if not self._size:
                self._write(encode(_Header(VERSION, " ".join(title.split())[:_TITLE_LENGTH])))
            yield

    def add(self, message: Message) -> None:
        # The line break comes first, so that a torn line cannot swallow the next one.
        line = encode(message)
        super().add(_decode_message(line))
        self._write(b"\n" + line)

    def _write(self, data: bytes) -> None:
        try:
            while data:
                written = self._file.write(data)
                self._size, data = self._size + written, data[written:]
        except OSError as error:
            raise self._unsaved(error) from error

    def _unsaved(self, error: OSError) -> HubError:
        return HubError(f"Cannot save the chat in {self.path}: {error.strerror}.")


class History:
    """The chats in a home. Any number of processes may use it at once."""

    def __init__(self, home: str | os.PathLike[str]) -> None:
        self._folder = Path(home, "chats")

    def summaries(self) -> list[Summary]:
        """Every chat, the most recently used first."""
        found = []
        for path in self._folder.glob("*.jsonl"):
            with suppress(FileNotFoundError), path.open("rb") as file:
                updated = datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime).astimezone()
                found.append(Summary(path.stem, _header(file.readline()).title, updated))
        return sorted(found, key=lambda summary: summary.updated, reverse=True)

    def new(self) -> SavedTranscript:
        return SavedTranscript(self._folder / f"{secrets.token_hex(4)}.jsonl")

    def open(self, chat: str) -> SavedTranscript:
        transcript = SavedTranscript(self._existing(chat))
        transcript.read()
        return transcript

    def delete(self, chat: str) -> None:
        path = self._existing(chat)
        with path.open("rb") as file:
            _lock(file, chat)
            path.unlink()

    def _existing(self, chat: str) -> Path:
        path = self._folder / f"{chat}.jsonl"
        if not re.fullmatch(r"[\w -]{1,64}", chat) or not path.is_file():
            raise HubError(f"There is no chat {chat!r}. `mcphub chat --list` shows them all.")
        return path


def _header(line: bytes) -> _Header:
    try:
        return msgspec.json.decode(line, type=_Header)
    except ValueError:
        return _Header(VERSION, "(damaged)")


def _lock(file: BinaryIO, chat: str) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise HubError(f"Chat {chat} is in the middle of a turn. Wait for it to end.") from None
