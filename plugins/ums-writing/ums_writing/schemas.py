"""The shapes of the answers. The descriptions are the model's only guide to each field."""

from typing import Any

Schema = dict[str, Any]


def _text(description: str) -> Schema:
    return {"type": "string", "description": description}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _object(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


STYLE = _object(
    summary=_text("The style in two sentences"),
    tone=_text("A few words"),
    readability={"type": "string", "enum": ["easy", "moderate", "difficult"]},
    strengths=_list(_text("Something that works")),
    suggestions=_list(
        _object(
            quote=_text("The passage, as it stands"),
            problem=_text("What weakens it"),
            rewrite=_text("A better version"),
        )
    ),
)
NARRATIVE = _object(
    summary=_text("The story in two sentences"),
    structure=_text("Its shape, such as three acts or a frame story"),
    point_of_view=_text("Who tells it, and in which tense"),
    plot_points=_list(
        _object(stage=_text("Such as setup, climax or resolution"), event=_text("What happens"))
    ),
    characters=_list(_object(name=_text("As in the text"), role=_text("Part and development"))),
    themes=_list(_text("A theme")),
    pacing=_text("Where it hurries and where it drags"),
    suggestions=_list(_text("A change that would strengthen the structure")),
)
TEMPLATE = _object(
    title=_text("The template's name"),
    template={**_text("Markdown, with {{name}} wherever the writer fills in"), "minLength": 1},
    placeholders=_list(_object(name=_text("Without braces"), description=_text("What goes there"))),
)
