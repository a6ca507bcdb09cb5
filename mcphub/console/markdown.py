"""A model's Markdown as a tree of a few harmless elements, which the page builds one by one."""

from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

Tree = str | list[Any]
"""Text, or `[tag, attributes, *children]`."""


def parse(text: str) -> list[Tree]:
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    return _children(SyntaxTreeNode(parser.parse(text)))


def _children(node: SyntaxTreeNode) -> list[Tree]:
    return [tree for child in node.children for tree in _trees(child)]


def _trees(node: SyntaxTreeNode) -> list[Tree]:
    match node.type:
        case "text":
            return [node.content]
        case "softbreak" | "hardbreak":
            return [["br", {}]]
        case "code_inline":
            return [["code", {}, node.content]]
        case "fence" | "code_block":
            return [["pre", {}, node.content]]
        case (
            "link" | "image"
        ):  # Loading an image would tell its host what the model put in the URL.
            address = str(node.attrs.get("href") or node.attrs.get("src"))
            label = _children(node) or [address]
            is_web = address.lower().startswith(("https://", "http://"))
            return [["a", {"href": address}, *label]] if is_web else label
        case "inline":
            return _children(node)
    start = {"start": node.attrs["start"]} if "start" in node.attrs else {}
    return _children(node) if node.hidden else [[node.tag, start, *_children(node)]]
