"""What a recommender returns."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs


# An answer can hold thousands. These are made three times as fast as named tuples.
class Reason(Struct, frozen=True, gc=False):
    """What one history item adds to a score. The trend, which no item causes, has item None."""

    item: str | None
    contribution: float
    taste: float = 0.0
    sequence: float = 0.0
    repeat: float = 0.0

    def __getitem__(self, at: int | slice) -> Any:
        """A reason unpacks and slices, as a recommendation does."""
        return structs.astuple(self)[at]

    @property
    def parts(self) -> dict[str, float]:
        """The terms that the contribution is the sum of."""
        terms = {"taste": self.taste, "sequence": self.sequence, "repeat": self.repeat}
        return {name: value for name, value in terms.items() if value}

    def __repr__(self) -> str:
        return f"Reason(item={self.item!r}, contribution={self.contribution:.4g})"


class Recommendation(NamedTuple):
    """An item on a list. A fallback item scores 0: the model has no evidence for it."""

    item: str
    score: float
    source: Literal["model", "fallback"]
    reasons: tuple[Reason, ...] = ()

    def __repr__(self) -> str:
        shown = [*map(repr, self.reasons[:3])]
        shown += [f"… {len(self.reasons) - 3} more"] * (len(self.reasons) > 3)
        reasons = f", reasons=({', '.join(shown)})" if shown else ""
        facts = f"item={self.item!r}, score={self.score:.4g}, source={self.source!r}"
        return f"Recommendation({facts}{reasons})"
