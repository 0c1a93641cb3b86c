"""The loader of MLflow's pyfunc flavour. Stored models name this module, so it must not move."""

import json
from typing import TYPE_CHECKING, Any

from recs.errors import RecsError

if TYPE_CHECKING:
    import pandas as pd

    from recs.recommender import Recommender

DEFAULT_N = 10

# For `ModelSignature.from_dict`. `user` is a string so that a CSV request keeps leading zeros.
# `history` is untyped, because an array type would refuse baskets and rows without a history.
SIGNATURE = {
    "inputs": json.dumps(
        [
            {"name": "user", "type": "string", "required": False},
            {"name": "history", "type": "any", "required": False},
        ]
    ),
    "outputs": json.dumps(
        [
            {"name": "items", "type": "array", "items": {"type": "string"}, "required": True},
            {"name": "scores", "type": "array", "items": {"type": "double"}, "required": True},
        ]
    ),
    "params": json.dumps([{"name": "n", "type": "long", "default": DEFAULT_N, "shape": None}]),
}


class Predictor:
    """Turns rows of `user` and/or `history` into rows of `items` and `scores`."""

    def __init__(self, model: "Recommender") -> None:
        self._model = model

    def get_raw_model(self) -> "Recommender":
        return self._model

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(rows)
        # MLflow drops the columns that the signature lacks, so a misspelt one arrives as none.
        if not {"user", "history"} & set(frame.columns):
            raise RecsError("Give a column named `user` or `history`, or both. Check the spelling.")
        n = (params or {}).get("n", DEFAULT_N)
        lists = [
            self._model.recommend(_given(row.get("user")), _history(row.get("history")), n)
            for row in frame.to_dict("records")
        ]
        return pd.DataFrame(
            {
                "items": [[entry.item for entry in found] for found in lists],
                "scores": [[entry.score for entry in found] for found in lists],
            },
            index=frame.index,
        )


def _given(cell: Any) -> Any:
    """None for a cell that pandas filled in, since NaN must not become the user "nan"."""
    import pandas as pd

    return None if pd.api.types.is_scalar(cell) and pd.isna(cell) else cell


def _history(cell: Any) -> list[Any] | None:
    import pandas as pd

    if _given(cell) is None:
        return None
    if not pd.api.types.is_list_like(cell) or isinstance(cell, dict):
        raise RecsError('`history` must be a list of ids, such as ["a", "b"], in each row.')
    return [list(step) if pd.api.types.is_list_like(step) else step for step in cell]


def _load_pyfunc(path: str) -> Predictor:
    from recs.storage import load

    model = load(path)
    model.warm()
    return Predictor(model)
