"""YAML as a tree of text with line numbers.

Values are never converted by YAML's own rules, so `010`, `no` and `1e-4` reach the job as written.
"""

import codecs
import difflib
from collections.abc import Callable, Collection
from typing import TypeVar

import yaml

from rankwizard.errors import InputError

MAX_DEPTH = 20

T = TypeVar("T")


class LineError(InputError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


class Node:
    """One value in the file. `what` names it in messages."""

    def __init__(self, node: yaml.Node, what: str) -> None:
        self._node = node
        self._what = what

    @property
    def is_list(self) -> bool:
        return isinstance(self._node, yaml.SequenceNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self._node, yaml.MappingNode)

    @property
    def is_blank(self) -> bool:
        # A bare `~` is null to YAML, but the home folder to the person who wrote it.
        return self._node.tag.endswith(":null") and self._node.value != "~"

    def error(self, problem: str) -> LineError:
        return LineError(self._node.start_mark.line + 1, problem)

    def text(self) -> str:
        if not isinstance(self._node, yaml.ScalarNode):
            raise self.error(
                f"{self._what} must be a single value. If it holds [ ], {{ }} or a colon, put it in quotes."
            )
        value = str(self._node.value)
        if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in value):
            raise self.error(f"{self._what} holds a character that no command can be given.")
        return value

    def parsed(self, parse: Callable[[str], T]) -> T:
        text = self.text()
        return self.checked(lambda: parse(text))

    def checked(self, read: Callable[[], T]) -> T:
        """Gives this value's line to any complaint of `read`."""
        try:
            return read()
        except LineError:
            raise
        except InputError as error:
            raise self.error(str(error)) from None

    def items(self) -> list["Node"]:
        """A list's items. A single value counts as a list of one."""
        if not self.is_list:
            return [self]
        return [Node(item, f"Each item of {self._what}") for item in self._node.value]

    def pairs(self) -> list[tuple["Node", "Node"]]:
        if not self.is_mapping:
            raise self.error(f"{self._what} must be made of `key: value` lines, with a space after the colon.")
        pairs: dict[str, tuple[Node, Node]] = {}
        for raw_key, raw_value in self._node.value:
            key = Node(raw_key, "A key")
            if key.text() in pairs:
                raise key.error(f"`{key.text()}` is set twice. Remove one of the two.")
            pairs[key.text()] = key, Node(raw_value, f"`{key.text()}`")
        return list(pairs.values())

    def fields(self, valid: Collection[str], elsewhere: Callable[[str], str | None]) -> dict[str, "Node"]:
        """The mapping's values by key, less the blank ones. `elsewhere` says where a stray key belongs."""
        fields = {}
        for key, value in self.pairs():
            name = key.text()
            if name not in valid:
                advice = elsewhere(name) or f"The nearest valid key is `{nearest(name, valid)}`."
                raise key.error(f"unknown key `{name}`. {advice}")
            if not value.is_blank:
                fields[name] = value
        return fields


def nearest(word: str, valid: Collection[str]) -> str:
    return difflib.get_close_matches(word.lower()[:50], valid, n=1, cutoff=0)[0]


def decode(data: bytes) -> str:
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise LineError(line, "this is not UTF-8 text. Save the file as UTF-8.") from None


def parse_tree(text: str) -> Node:
    try:
        _refuse_deep_nesting(text)
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise LineError(line, "a control character stands here. Is this a text file?") from None
    if root is None:
        raise LineError(1, "the file is empty. A job needs `hosts` and `command`.")
    return Node(root, "A job file")


def _refuse_deep_nesting(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, Loader=yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH and event.start_mark:
            raise LineError(event.start_mark.line + 1, f"values are nested more than {MAX_DEPTH} deep.")


def _explain(error: yaml.MarkedYAMLError, text: str) -> LineError:
    # An open quote or bracket is noticed far below the line that opened it.
    unclosed = any(word in (error.context or "") for word in ("flow", "quoted", "simple key"))
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    number = mark.line if mark else 0
    line = text.split("\n")[number] if number <= text.count("\n") else ""
    if "\t" in line:
        advice = "Use spaces here, not tabs."
    elif "：" in line:
        advice = "Use the plain colon and a space (: ), not the full-width colon (：)."
    elif "simple key" in (error.context or ""):
        advice = "Write `key: value`, with a space after the colon."
    elif unclosed:
        advice = "Close the quote or bracket that opens here, or put values like gpu[01-04] in quotes."
    else:
        advice = "Check the indentation, and put the value in quotes if it holds a colon."
    return LineError(number + 1, f"this is not valid YAML ({error.problem}). {advice}")
