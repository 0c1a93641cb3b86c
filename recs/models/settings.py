"""What all models' settings share: validation, search ranges and fitting."""

import math
from dataclasses import asdict, dataclass, fields
from functools import cache
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

from recs.errors import RecsError

if TYPE_CHECKING:
    from recs.data.catalog import Catalog
    from recs.data.events import Events
    from recs.models.workbench import Workbench
    from recs.recommender import Recommender
    from recs.scoring.scorer import Parts


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, or a few `choices`."""

    low: float = 0
    high: float = math.inf
    log: bool = False
    choices: tuple[Any, ...] = ()

    def __contains__(self, value: Any) -> bool:
        if self.choices:
            return value in self.choices
        return math.isfinite(value) and self.low <= value <= self.high

    def __str__(self) -> str:
        if self.choices:
            return "one of " + ", ".join(map(repr, self.choices))
        if self.high == math.inf:
            return "above 0" if self == POSITIVE else f"at least {self.low:g}"
        return f"from {self.low:g} to {self.high:g}"


POSITIVE = Range(1e-30)
SHARE = Range(0, 1)


@dataclass(frozen=True)
class Setting:
    """Annotates a field with the values that are valid, and those that are worth searching."""

    valid: Range
    search: Range | None = None
    needs_clock: bool = False


@dataclass(frozen=True)
class Model:
    """A model's settings. Fitting returns a Recommender and leaves the settings as they are."""

    def __post_init__(self) -> None:
        for name, (kinds, setting) in self.declared().items():
            value = getattr(self, name)
            if value is None and type(None) in kinds:
                continue
            kind = kinds[0]
            accepted, noun = _KINDS[kind]
            typed = isinstance(value, accepted) and not isinstance(value, bool)
            if not typed or value not in setting.valid:
                model = type(self).__name__
                raise RecsError(f"{model}'s {name} must be {noun}{setting.valid}, not {value!r}.")
            object.__setattr__(self, name, kind(value))

    @classmethod
    @cache
    def declared(cls) -> dict[str, tuple[tuple[type, ...], Setting]]:
        """Each field's types and its Setting."""
        hints = get_type_hints(cls, include_extras=True)
        pairs = {field.name: get_args(hints[field.name]) for field in fields(cls)}
        for name, pair in pairs.items():
            if not (len(pair) == 2 and isinstance(pair[1], Setting)):
                raise TypeError(f"Declare {cls.__name__}.{name} as Annotated[type, Setting(...)].")
        return {name: (get_args(kind) or (kind,), rule) for name, (kind, rule) in pairs.items()}

    def to_dict(self) -> dict[str, Any]:
        """The settings as plain values, which `recs.models.from_dict` reads back."""
        return {"model": type(self).__name__, **asdict(self)}

    def brief(self) -> str:
        """The call that makes these settings, less those that are at their defaults."""
        changed = (
            field.name for field in fields(self) if getattr(self, field.name) != field.default
        )
        listed = ", ".join(f"{name}={getattr(self, name)!r}" for name in changed)
        return f"{type(self).__name__}({listed})"

    def fit(
        self, events: "Events", *, repeats: bool = False, catalog: "Catalog | None" = None
    ) -> "Recommender":
        """Train on `events`. With `repeats`, lists may hold items that the user already has."""
        from recs.models.workbench import Workbench

        return Workbench(events).fit(self, repeats=repeats, catalog=catalog)

    def parts(self, bench: "Workbench") -> "Parts":
        """Fit the terms that this model's score is the sum of."""
        raise NotImplementedError

    def memory(self, events: "Events") -> tuple[int, str]:
        """The bytes that fitting needs beyond the histories, and the setting that lowers them."""
        return 0, ""

    def notes(self, events: "Events") -> dict[str, str]:
        """Settings that are hard to read, said again in a person's units."""
        return {}


_KINDS: dict[type, tuple[Any, str]] = {
    int: (Integral, "a whole number "),
    float: (Real, "a number "),
    str: (str, ""),
}
