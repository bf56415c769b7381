"""A YAML file as plain values that remember their lines, and its faults in words that give no secret away."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sqlward.config.environment import substitute
from sqlward.config.section import BLANK, BadSetting, Location, Section, Unquoted
from sqlward.errors import INVALID_CONFIG, Refusal

MAX_BYTES = 8_000_000
MAX_VALUES = 500_000  # counted with every alias written out
MAX_DEPTH = 32

_NULLS = {"", "~", "null", "Null", "NULL"}
_SHAPES = {
    "missing": "is required.",
    "dict_type": "should be `key: value` pairs.",
    "model_type": "should be `key: value` pairs.",
    "list_type": "should be a list, such as `[a, b]`.",
    "string_type": "should be one piece of text.",
}
_FIX_IT = "Correct the file; `sqlward check` tries it against the databases."


def read_file(path: Path, hint: str = "Check the path; `sqlward init DATABASE` drafts a config.") -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(INVALID_CONFIG, f"Cannot read {path}: {error.strerror}.", hint) from None
    if len(content) > MAX_BYTES:
        raise Refusal(INVALID_CONFIG, f"{path} is over {MAX_BYTES:,} bytes.", "Check that it is the right file.")
    return content


class Document:
    """Every scalar stays text, so that YAML's guesses (`no`, `007`, `12:30`) never change a value."""

    def __init__(
        self, path: Path, content: bytes, environment: Mapping[str, str] | None, fix_it: str = _FIX_IT
    ) -> None:
        """With no environment, `${NAME}` is plain text."""
        self.path = path
        self._fix_it = fix_it
        self.lines: dict[Location, int] = {}
        self.literals: set[Location] = set()  # the values that owe nothing to the environment
        self._environment = environment
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._count = 0
        self._events: Iterator[Any] = yaml.parse(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        try:
            self.values = self._read_root()
        except yaml.YAMLError as error:
            raise self._syntax_fault(error, content) from None

    def validate[SectionT: Section](self, model: type[SectionT]) -> SectionT:
        try:
            return model.model_validate(self.values, context={"folder": self.path.absolute().parent})
        except ValidationError as error:
            # A union gives one fault for each of its members; the first will do.
            faults = dict(reversed([self._explain(detail) for detail in error.errors()[:50]]))
            found = sorted(faults, key=self._line)[:10]
            message = "\n".join(self._sentence(location, faults[location]) for location in found)
            raise Refusal(INVALID_CONFIG, message, self._fix_it) from None

    def refusal(self, fault: BadSetting) -> Refusal:
        """For a fault that is found after validation."""
        return Refusal(INVALID_CONFIG, self._sentence(fault.location, str(fault)), self._fix_it)

    def _read_root(self) -> dict[str, Any]:
        root = BLANK
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._read(next(self._events), ())
                if value is not BLANK and root is not BLANK:
                    raise self._fault(event, (), "holds a second document. Remove the `---`.")
                root = root if value is BLANK else value
        if not isinstance(root, dict):
            problem = "is empty" if root is BLANK else "should hold `key: value` pairs"
            hint = "`sqlward init DATABASE` drafts a config." if self._fix_it == _FIX_IT else self._fix_it
            raise Refusal(INVALID_CONFIG, f"{self.path} {problem}.", hint)
        return root

    def _read(self, event: Any, location: Location) -> Any:
        self.lines.setdefault(location, event.start_mark.line + 1)
        count_before = self._count
        self._count += 1
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fault(event, location, "starts with `*` but names no anchor. Put it in quotes.")
            value, size = self._anchors[event.anchor]
            self._count += size
        elif event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._fault(event, location, "starts with `!`, and YAML tags are not read. Put it in quotes.")
        elif len(location) > MAX_DEPTH:
            raise self._fault(event, (), f"is nested more than {MAX_DEPTH} deep.")
        elif isinstance(event, yaml.ScalarEvent):
            value = self._read_scalar(event, location)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._read(item, (*location, index)) for index, item in enumerate(self._items())]
        else:
            value = self._read_mapping(location)
        if self._count > MAX_VALUES:
            raise self._fault(event, (), f"holds over {MAX_VALUES:,} values, with its aliases written out.")
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - count_before
        return value

    def _items(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _read_scalar(self, event: Any, location: Location) -> Any:
        unquoted = not event.style and event.tag is None
        if unquoted and event.value in _NULLS:
            return BLANK
        try:
            text = event.value if self._environment is None else substitute(event.value, self._environment)
        except ValueError as error:
            raise self._fault(event, location, str(error)) from None
        if text == event.value:
            self.literals.add(location)
        self._count += len(text) // 100  # so that aliases cannot multiply one long text either
        return Unquoted(text) if unquoted else text

    def _read_mapping(self, location: Location) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._items():
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise self._fault(event, location, "has a key that is not text. Quote values that hold `{` or `[`.")
            here = (*location, event.value)
            if event.value in mapping:
                raise self._fault(event, here, f"is already set on line {self.lines[here]}. Join the two.")
            self.lines[here] = line
            mapping[event.value] = self._read(next(self._events), here)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise Refusal(INVALID_CONFIG, self._sentence((*location, "<<"), _SHAPES["dict_type"]), self._fix_it)
            mapping |= {key: value for key, value in defaults.items() if key not in mapping}
        return mapping

    def _explain(self, detail: ErrorDetails) -> tuple[Location, str]:
        cause = detail.get("ctx", {}).get("error")
        location, value = self._follow((*detail["loc"], *(cause.location if isinstance(cause, BadSetting) else ())))
        if detail["type"] == "missing":
            return (location if value is BLANK else (*location, detail["loc"][-1])), _SHAPES["missing"]
        if isinstance(cause, BadSetting):
            # A comma in an unquoted password makes its tail a key with no value.
            is_stray = value is BLANK and "Did you mean" not in str(cause)
            return (location[:-1], f"has a key that {cause}") if is_stray else (location, str(cause))
        if value is BLANK or (isinstance(value, list) and BLANK in value):
            return location, "has nothing after it. Give it a value (`{}` or `[]` for an empty one), or remove it."
        problem = _SHAPES.get(detail["type"]) or str(cause or detail["msg"]).removeprefix("Input ")
        return location, problem if problem.endswith((".", "?")) else f"{problem}."

    def _follow(self, location: Location) -> tuple[Location, Any]:
        """As much of the location as is in the file, and the value there."""
        value: Any = self.values
        for depth, step in enumerate(location):
            steps = value if isinstance(value, dict) else range(len(value) if isinstance(value, list) else 0)
            if step not in steps:
                return location[:depth], value
            value = value[step]
        return location, value

    def _line(self, location: Location) -> int:
        return self.lines.get(location) or self._line(location[:-1])

    def _sentence(self, location: Location, problem: str, line: int | None = None) -> str:
        # Without a space after its colon, a value is part of the key.
        steps = [re.sub(r"([:=]).+", r"\1...", str(step), flags=re.DOTALL)[:80] for step in location]
        subject = f"`{'.'.join(steps)}`" if steps else "The file"
        return f"{self.path}, line {line or self._line(location)}: {subject} {problem}"

    def _fault(self, event: Any, location: Location, problem: str) -> Refusal:
        return Refusal(INVALID_CONFIG, self._sentence(location, problem, event.start_mark.line + 1), self._fix_it)

    def _syntax_fault(self, error: yaml.YAMLError, content: bytes) -> Refusal:
        # The parser's own text quotes the line, which may hold a password.
        if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
            return Refusal(INVALID_CONFIG, f"{self.path} is not UTF-8 text.", "Save it as UTF-8.")
        line = error.problem_mark.line + 1
        text = b"".join(content.splitlines()[line - 1 : line])
        if re.match(rb" *\t", text):
            hint = "Indent with spaces: YAML does not allow tabs there."
        elif b"\xc2\xa0" in content:
            hint = "The file has non-breaking spaces, as text pasted from a web page does. Use plain ones."
        elif text.startswith(b"```"):
            hint = "Remove the Markdown fence."
        elif b"${" in text:
            hint = 'Inside { } or [ ], put a variable in quotes: "${NAME}".'
        else:
            hint = "Check the indentation, and quote values that hold `: ` or start with one of * & ! % @ { [."
        begun = error.context_mark.line + 1 if error.context_mark else line
        context = f" ({error.context} that starts on line {begun})" if begun != line else ""
        return Refusal(INVALID_CONFIG, f"{self.path}, line {line}: not valid YAML: {error.problem}{context}.", hint)
