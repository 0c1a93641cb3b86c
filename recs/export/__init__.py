"""Every user's list, streamed to a file or a table that replaces only an earlier export."""

from pathlib import Path
from typing import TYPE_CHECKING

from recs.data.sql import is_url, redacted
from recs.errors import RecsError

if TYPE_CHECKING:
    from recs.data.catalog import Catalog
    from recs.recommender import Recommender
    from recs.serving.shelf import Where

DEFAULT_TABLE = "recommendations"


def export(
    model: "Recommender",
    target: str | Path,
    n: int = 10,
    explain: bool = False,
    table: str | None = None,
    *,
    catalog: "Catalog | None" = None,
    where: "Where | None" = None,
) -> int:
    """Write the top `n` for every user, and return the number of rows.

    `target` is a .parquet or .csv file, or a SQL URL with the name of a `table`. Titles,
    availability and the columns of `where` come from `catalog`, or else from the model's own.
    """
    from recs.export.rows import Rows

    require_local(target)
    rows = Rows(model, n, explain, catalog, where)
    if is_url(target):
        from recs.export.tables import write_table

        write_table(rows, str(target), table or DEFAULT_TABLE)
    elif table is not None:
        raise RecsError(f"--table needs a SQL URL, but {target} is a file. Leave one of them out.")
    else:
        from recs.export.files import write_file

        write_file(rows, Path(target).expanduser())
    return rows.count


def require_local(target: str | Path) -> None:
    """Refuse a target such as s3://bucket/lists.csv, which would become a folder named `s3:`."""
    if "://" in str(target) and not is_url(target):
        raise RecsError(
            f"{redacted(str(target))} is neither a local file nor a SQL URL. "
            "Export to a file, and upload that."
        )
