"""What a recommender returns."""

from typing import Literal, NamedTuple


class Reason(NamedTuple):
    """What one history item adds to a score. The trend, which no item causes, has item None."""

    item: str | None
    contribution: float
    taste: float = 0.0
    sequence: float = 0.0
    repeat: float = 0.0

    @property
    def parts(self) -> dict[str, float]:
        """The terms that the contribution is the sum of."""
        return {
            name: value for name, value in zip(self._fields[2:], self[2:], strict=True) if value
        }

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
