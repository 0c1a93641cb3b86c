"""What a run found and decided, as plain values."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flows.tuning.tuned import Tuned, params

if TYPE_CHECKING:
    from flows.tracking.runs import Run
    from recs.evaluation import Difference, Evaluation
    from recs.models.settings import Model


@dataclass(frozen=True)
class Candidate:
    """The settings that a run ships, with the evidence for them."""

    family: str
    settings: "Model"
    reason: str
    test: "Evaluation | None" = field(default=None, repr=False)  # None: not evaluated
    against_champion: "Difference | None" = None  # the challenger less the champion's settings
    against_popular: "Difference | None" = None  # these settings less popular
    popular: "Evaluation | None" = field(default=None, repr=False)  # on the same cases


@dataclass(frozen=True)
class Result:
    name: str  # of the registered model
    version: str  # this run's; the champion's, if the log was unchanged
    promoted: bool
    decision: str  # in plain sentences
    refusal: str | None
    candidate: Candidate
    folder: Path  # the version's saved model, for `recs.load`
    metric: str
    run: "Run"  # in MLflow
    flow_run_id: str  # in Prefect
    summary: dict[str, Any] = field(repr=False)  # of the data; see `recs.data.summary`
    split: dict[str, Any] = field(default_factory=dict)  # its kind and sizes
    families: dict[str, Tuned] = field(default_factory=dict, repr=False)
    notes: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)  # by family
    companions: dict[str, str] = field(default_factory=dict)  # registered name -> version
    report: Path | None = None  # the HTML file, unless it could not be written

    @property
    def outcome(self) -> str:
        return "promoted" if self.promoted else "refused" if self.refusal else "unchanged"

    @property
    def winner(self) -> str:
        return self.candidate.family

    def to_json(self) -> dict[str, Any]:
        """What `recs train --json` prints."""
        shipped = _entry(self.candidate.settings, None, self.candidate.test)
        models = {
            name: _entry(tuned.best.settings, tuned.best.metrics, tuned.test)
            for name, tuned in self.families.items()
            if tuned.best
        }
        models.setdefault(self.winner, shipped)
        return {
            "version": self.version,
            "promoted": self.promoted,
            "winner": self.winner,
            "models": models,
            "name": self.name,
            "decision": self.decision,
            "evaluated": self.candidate.test is not None,
            "shipped": {"params": shipped["params"], "test": shipped["test"]},
            "gate": {
                "metric": self.metric,
                "against_champion": _difference(self.candidate.against_champion),
                "against_popular": _difference(self.candidate.against_popular),
                "refusal": self.refusal,
            },
            "failed": {name: tuned.error for name, tuned in self.families.items() if tuned.error},
            "split": self.split,
            "run_id": self.run.id,
            "report": self.report and str(self.report),
        }


def _entry(settings: "Model", validation: Any, test: "Evaluation | None") -> dict[str, Any]:
    figures = None if test is None else test.metrics
    return {"params": params(settings), "validation": validation, "test": figures}


def _difference(found: "Difference | None") -> dict[str, float] | None:
    return None if found is None else {"mean": found.mean, "low": found.low, "high": found.high}
