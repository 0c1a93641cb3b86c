"""What tuning found for one family, as plain values."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flows.tracking.runs import Run
    from flows.tuning.search import Trial
    from recs.evaluation import Evaluation
    from recs.models.settings import Model


@dataclass(frozen=True)
class Tuned:
    """One family's sweep. `best` is None if every trial failed."""

    family: str
    best: "Trial | None"
    trials: "list[Trial]" = field(repr=False)
    study_name: str
    seconds: float
    run: "Run"
    test: "Evaluation | None" = field(default=None, repr=False)

    @property
    def error(self) -> str | None:
        return (
            None if self.best else next((t.error for t in self.trials if t.error), "no trial ran")
        )


def params(settings: "Model") -> dict[str, Any]:
    return {name: value for name, value in settings.to_dict().items() if name != "model"}
