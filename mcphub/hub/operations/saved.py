"""Operations as files, and the ones saved in the home to be run by name."""

import re
from pathlib import Path
from typing import Any, NamedTuple, Self

from mcphub.codec import Json, pretty
from mcphub.config import jsonc
from mcphub.config.storage import private_folder, write_atomically
from mcphub.errors import ToolError
from mcphub.hub.operations import STEPS
from mcphub.validation import Checker, did_you_mean, schema_problem

FORMAT = 1
_NAME = re.compile(r"\w[\w. -]{0,63}")
_DOCUMENT = {
    "type": "object",
    "properties": {
        "version": {"type": "integer", "minimum": 1},
        "name": {"type": "string", "maxLength": 200},
        "description": {"type": "string"},
        "metadata": {"type": "object"},
        "inputs": {"type": "object", "additionalProperties": {"type": "object"}},
        "steps": STEPS,
    },
    "required": ["steps"],
    "additionalProperties": False,
}


class Operation(NamedTuple):
    name: str
    steps: list[Json]
    description: str
    metadata: Json
    inputs: dict[str, Json]
    """A JSON Schema for each. One without a `default` must be given."""

    @classmethod
    def from_json(cls, document: Any, name: str = "") -> Self:
        """`name` is for a document that has none. Raises `ToolError` if it is not valid."""
        version = document.get("version") if isinstance(document, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise ToolError("It was written for a newer mcphub. Upgrade this one.")
        if problems := Checker(_DOCUMENT, "field").problems(document):
            raise ToolError(problems)
        inputs = document.get("inputs", {})
        if problem := schema_problem({"properties": inputs}):
            raise ToolError(f"An input is not a valid JSON Schema, at {problem}.")
        return cls(
            document.get("name") or name,
            document["steps"],
            document.get("description", ""),
            document.get("metadata", {}),
            inputs,
        )

    @classmethod
    def parse(cls, data: bytes, source: Path) -> Self:
        try:
            return cls.from_json(jsonc.loads(jsonc.text_of(data)), source.stem)
        except (ValueError, RecursionError) as error:
            raise ToolError(f"{source} is not valid JSON: {error}.") from None
        except ToolError as error:
            raise ToolError(f"{source} is not a valid operation. {error}") from None

    def as_json(self) -> Json:
        document = {key: value for key, value in self._asdict().items() if value}
        steps = document.pop("steps")
        return {"version": FORMAT, **document, "steps": steps}

    @property
    def schema(self) -> Json:
        """Of the inputs as one object. An input is a string unless its schema says otherwise."""
        properties = {
            name: {"type": "string", **each}
            if isinstance(each.get("default", ""), str) and "enum" not in each
            else each
            for name, each in self.inputs.items()
        }
        return {
            "type": "object",
            "properties": properties,
            "required": [name for name, each in properties.items() if "default" not in each],
            "additionalProperties": False,
        }

    def arguments(self, inputs: Json) -> Json:
        """What `run_operation` takes to run it with these inputs."""
        if problems := Checker(self.schema, "input").problems(inputs):
            raise ToolError(f"Invalid inputs for {self.name}. {problems}")
        defaults = {k: each["default"] for k, each in self.inputs.items() if "default" in each}
        given = {"inputs": defaults | inputs, "metadata": self.metadata}
        return {"name": self.name, "steps": self.steps, **given}


class SavedOperations:
    """One file each, `operations/NAME.json` in the home. Failures are `ToolError`s."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "operations"

    def names(self) -> list[str]:
        found = self._folder.glob("*.json")
        return sorted(path.stem for path in found if _NAME.fullmatch(path.stem))

    def get(self, name: str) -> Operation:
        path = self._existing(name)
        try:
            return Operation.parse(path.read_bytes(), path)._replace(name=name)
        except OSError as error:
            raise ToolError(f"{path} cannot be read: {error.strerror}.") from None

    def save(self, operation: Operation) -> None:
        """Replaces one of the same name."""
        if not _NAME.fullmatch(operation.name):
            raise ToolError(
                "A saved operation's name is up to 64 letters, digits, spaces, '.', '_' and '-', "
                f"and starts with a letter or digit. '{operation.name}' is not."
            )
        path = private_folder(self._folder) / f"{operation.name}.json"
        write_atomically(path, f"{pretty(operation.as_json())}\n".encode())

    def remove(self, name: str) -> None:
        self._existing(name).unlink()

    def _existing(self, name: str) -> Path:
        if name in (names := self.names()):
            return self._folder / f"{name}.json"
        hint = did_you_mean(name, names) or f" Saved: {', '.join(names)[:2000] or 'none'}."
        raise ToolError(f"There is no saved operation '{name[:100]}'.{hint}")
