"""What a registered version remembers: enough to retrain it and to judge its successor."""

import json
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Coverage:
    """How a log's events are spread over time. Without a clock, both lists are empty."""

    events: int
    marks: list[int]  # Unix seconds, rising, from the first event to the last
    counts: list[int]  # the events up to and including each mark


@dataclass(frozen=True)
class Record:
    family: str
    settings: dict[str, Any]
    options: dict[str, Any]  # the fields of `Retraining` that describe the data and the split
    fingerprint: str  # of all that the fit took besides the settings
    coverage: Coverage
    test: dict[str, float] | None  # None: not evaluated

    def to_json(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Record:
        found = json.loads(text)
        return cls(**found | {"coverage": Coverage(**found["coverage"])})
