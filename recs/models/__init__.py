"""The models: each is a frozen class of settings that knows how to fit its terms of the score."""

from typing import TYPE_CHECKING, Any

from recs.errors import RecsError

if TYPE_CHECKING:
    from recs.models.settings import Model


def from_dict(values: dict[str, Any]) -> "Model":
    """The settings that `Model.to_dict` wrote."""
    from recs.models.families import FAMILIES

    classes = {type(family.default).__name__: type(family.default) for family in FAMILIES.values()}
    settings = dict(values)
    name = settings.pop("model", None)
    if name not in classes:
        raise RecsError(f"There is no model {name!r}. The models are {', '.join(classes)}.")
    if unknown := settings.keys() - classes[name].declared().keys():
        raise RecsError(f"{name} has no setting {', '.join(sorted(unknown))}.")
    return classes[name](**settings)
