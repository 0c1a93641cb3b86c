import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that docs/accuracy.md describes."""
    folder = os.environ.get("RECS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RECS_DATA does not name a folder of real data sets")
    return Path(folder)
