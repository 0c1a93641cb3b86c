"""Notebooks, MLflow and Prefect read signatures, which evaluates their annotations."""

import inspect
import pkgutil
from importlib import import_module

import pytest

import flows
import recs


@pytest.mark.parametrize("package", [recs, flows])
def test_every_signature_can_be_read(package):
    names = [
        found.name for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    modules = [import_module(name) for name in names if not name.endswith("__main__")]
    own = [v for m in modules for v in vars(m).values() if getattr(v, "__module__", "") in names]
    methods = [method for kind in own if inspect.isclass(kind) for method in vars(kind).values()]
    functions = [value for value in own + methods if inspect.isfunction(value)]
    assert len([inspect.signature(function) for function in functions]) > 100
