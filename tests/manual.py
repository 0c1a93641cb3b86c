"""The manual's pages, and their Python examples."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a Prefect server, so they run beside the flows' tests, and in this order.
FLOW_PAGES = [ROOT / "docs" / "tuning.md", ROOT / "docs" / "gate.md"]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S)


def run_examples(page):
    """Run a page's examples as one program, and return the names that it defines."""
    names = {"__name__": __name__}
    exec("\n".join(examples(page)), names)
    return names
