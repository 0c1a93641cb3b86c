"""Write every user's top items to Parquet, CSV or a SQL table. Replaces only an earlier export."""

from dataclasses import dataclass
from pathlib import Path

from flows.declaration import option
from flows.options import Cataloging, Common
from flows.terminal import show, show_json
from recs.data.sql import redacted
from recs.errors import RecsError


@dataclass(frozen=True)
class Options(Cataloging, Common):
    out: str | None = option("A .parquet or .csv file, or a SQL URL", positional=True, path=True)
    n: int = option("Items for each user", 10, low=1)
    explain: bool = option("Add each item's reasons", False)
    table: str | None = option("The SQL table to fill; by default, recommendations")
    where: tuple[str, ...] = option(
        "Keep to items with these catalog values", (), metavar="COLUMN=VALUE"
    )
    model: str | None = option(
        "Export from this saved model, with no registry", path=True, metavar="FOLDER"
    )


def run(options: Options) -> None:
    import recs
    from flows.registry.champion import locate
    from recs.export import export
    from recs.serving.shelf import parse_where

    if not options.out:
        raise RecsError("Name a file or a SQL URL, as in `recs export lists.parquet`.")
    version, folder = (
        (None, Path(options.model).expanduser())
        if options.model
        else locate(options.home, options.name)
    )
    catalog = None
    if options.catalog:
        catalog = recs.read_catalog(options.catalog, **options.catalog_options)
    rows = export(
        recs.load(folder),
        options.out,
        options.n,
        options.explain,
        options.table,
        catalog=catalog,
        where=parse_where(options.where),
    )
    target = redacted(options.out)
    if options.json:
        show_json({"version": version, "rows": rows, "target": target})
    else:
        show(
            f"Wrote {rows:,} rows to {target}" + (f", from version {version}." if version else ".")
        )
