"""What a request may hold, its limits, and the shape of each answer."""

from collections.abc import Container
from difflib import get_close_matches
from itertools import chain
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError

from recs.data.ids import as_id
from recs.errors import RecsError
from recs.serving.shelf import parse_where

MAX_BODY = 2 * 2**20
MAX_N = 1_000
MAX_HISTORY = 10_000
MAX_LISTED = 100_000  # in `exclude`, and in `allow`
MAX_REASONS = 200_000  # n times the history's length, with `explain`
MAX_FILTERS = 1_000  # values in `where`

Value = str | bool | int | float


def _step(value: object) -> str | list[str]:
    return [as_id(item) for item in value] if isinstance(value, list) else as_id(value)


def _where(value: object) -> dict[str, list[Value]]:
    if isinstance(value, list) and all(isinstance(pair, str) for pair in value):
        value = parse_where(value)
    if not isinstance(value, dict):
        raise RecsError('Give columns and values, such as {"category": "Toys"}.')
    where = {name: cell if isinstance(cell, list) else [cell] for name, cell in value.items()}
    cells = [cell for cells in where.values() for cell in cells]
    if len(cells) > MAX_FILTERS:
        raise RecsError(f"At most {MAX_FILTERS:,} values are allowed, not {len(cells):,}.")
    if not all(isinstance(cell, Value) for cell in cells):
        raise RecsError("A column takes text, a number, true or false, or a list of these.")
    return where


Id = Annotated[str, PlainValidator(as_id, json_schema_input_type=str | int)]
Step = Annotated[
    str | list[str], PlainValidator(_step, json_schema_input_type=str | int | list[str | int])
]
Where = Annotated[
    dict[str, list[Value]],
    PlainValidator(_where, json_schema_input_type=dict[str, Value | list[Value]] | list[str]),
]
URL_TYPES: dict[Any, str] = {int: "integer", bool: "boolean", bool | None: "boolean"}
REPEATED = ("history", "exclude", "allow", "where")  # in a URL, once for each value


class Question(BaseModel):
    """A request, from a JSON body or from a URL's query. Unknown fields are refused."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def from_json(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            raise RecsError(cls._explained(error)) from None

    @classmethod
    def from_query(cls, query: bytes) -> Self:
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise RecsError("The query is not UTF-8. Percent-encode it as UTF-8.") from None
        fields: dict[str, Any] = {}
        for name, value in pairs:
            if name in REPEATED:
                fields.setdefault(name, []).append(value)
            elif name in fields:
                raise RecsError(f"{name[:50]}: given twice. Give it once.")
            else:
                fields[name] = value
        try:
            return cls.model_validate(fields, strict=False)
        except ValidationError as error:
            raise RecsError(cls._explained(error)) from None

    @classmethod
    def _explained(cls, error: ValidationError) -> str:
        faults = []
        for fault in error.errors(include_url=False, include_input=False)[:5]:
            name = ".".join(map(str, fault["loc"]))[:50] or "body"
            text = fault["msg"].removeprefix("Value error, ").removeprefix("where: ")[:200]
            if fault["type"] == "extra_forbidden":
                near = get_close_matches(name, cls.model_fields, 1)
                text = "no such field. " + (
                    f"Did you mean {near[0]}?" if near else f"Use {', '.join(cls.model_fields)}"
                )
            faults.append(f"{name}: {text}" + ("" if text.endswith((".", "?")) else "."))
        return " ".join(faults)

    @classmethod
    def as_parameters(cls) -> dict[str, Any]:
        """The fields as OpenAPI's query parameters."""
        parameters = []
        for name, about in cls.model_fields.items():
            kind = URL_TYPES.get(about.annotation, "string")
            schema: dict[str, Any] = {"type": kind}
            if name in REPEATED:
                schema = {"type": "array", "items": schema}
            elif kind == "integer":
                schema = cls.model_json_schema()["properties"][name]
            parameters.append(
                {
                    "name": name,
                    "in": "query",
                    "required": about.is_required(),
                    "description": about.description,
                    "schema": schema,
                }
            )
        return {"parameters": parameters}

    @classmethod
    def as_body(cls) -> dict[str, Any]:
        """The fields as OpenAPI's request body."""
        content = {"application/json": {"schema": cls.model_json_schema()}}
        return {"requestBody": {"required": True, "content": content}}


class ListQuestion(Question):
    n: int = Field(10, ge=1, le=MAX_N, description="How many items.")
    exclude: list[Id] | None = Field(
        None, max_length=MAX_LISTED, description="Never offer these items."
    )
    allow: list[Id] | None = Field(
        None, max_length=MAX_LISTED, description="Offer only these items."
    )
    where: Where | None = Field(
        None,
        description='Catalog columns and the values to keep: {"category": ["Toys", "Games"]}, '
        "or in a URL category=Toys.",
    )

    def listed(self) -> int:
        """How many ids the filters hold."""
        return len(self.exclude or ()) + len(self.allow or ())

    def split_commas(self, known: Container[str]) -> None:
        """In a URL, `history=a,b` is two items, unless one item has that very id."""
        for name in ("history", "exclude", "allow"):
            values = getattr(self, name, None)
            if values and any("," in value for value in values):
                parts = ([value] if value in known else value.split(",") for value in values)
                setattr(self, name, list(chain.from_iterable(parts)))


class RecommendQuestion(ListQuestion):
    model_config = ConfigDict(json_schema_extra={"examples": [{"history": ["a", "b"], "n": 5}]})

    user: Id | None = Field(None, description="A user whose stored history counts.")
    history: list[Step] | None = Field(
        None,
        max_length=MAX_HISTORY,
        description="Items, oldest first, after the user's own. An inner list is one basket.",
    )
    explain: bool = Field(False, description="Give reasons. With `user`, this needs the token.")
    repeats: bool | None = Field(
        None, description="Offer items from the history too. By default, as the model was trained."
    )

    def history_length(self) -> int:
        """How many items the request's history holds, over all its baskets."""
        length = sum(len(step) if isinstance(step, list) else 1 for step in self.history or ())
        if length > MAX_HISTORY:
            raise RecsError(
                f"history: at most {MAX_HISTORY:,} items are allowed, not {length:,}. "
                "Send the latest ones."
            )
        return length


class SimilarQuestion(ListQuestion):
    item: Id = Field(description="The item to find others like.")


class SearchQuestion(Question):
    q: str = Field("", max_length=200, description="Text to look for.")
    n: int = Field(20, ge=1, le=MAX_N, description="How many at most.")


class HistoryQuestion(Question):
    user: Id = Field(description="Whose history.")
    n: int = Field(20, ge=1, le=MAX_N, description="How many of the latest items.")


# The answers below describe the API. The routes write their JSON directly, which is faster.


class Reason(BaseModel):
    item: str | None = Field(description="An item of the history, or null for the trend.")
    title: str | None
    contribution: float = Field(description="An item's contributions add up to its score.")
    taste: float = Field(description="The part from items that the same people like.")
    sequence: float = Field(description="The part from what tends to follow this item.")
    repeat: float = Field(description="The part from having had the offered item before.")


class Item(BaseModel):
    item: str
    title: str | None
    score: float
    source: Literal["model", "fallback"]
    reasons: list[Reason] = Field(description="Largest first. Empty without `explain`.")


class Answer(BaseModel):
    version: str
    items: list[Item]


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and the mend.")
