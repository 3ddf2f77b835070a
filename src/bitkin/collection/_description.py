"""What `bitkin info` says of a collection. It needs no index."""

from contextlib import closing
from pathlib import Path

from ..io.files import PathLike
from ._database import Database
from ._values import KIND_NAMES


def describe(path: PathLike) -> dict[str, object]:
    with closing(Database(Path(path).absolute())) as database, database.reading() as tx:
        counts = dict(tx.execute("SELECT field, count(*) FROM cells GROUP BY field").fetchall())
        state, (schema,) = tx.state, tx.execute("PRAGMA user_version").fetchone()
    facts: dict[str, object] = {
        "class": "Collection",
        "schema version": schema,
        "dim": state.dim,
        "metric": state.metric,
        "recall": state.recall,
        "rows": f"{state.n_rows:,}",
        "changes since the checkpoint": f"{state.version - state.checkpoint_version:,}",
        "bytes": f"{sum(file.lstat().st_size for file in database.folder.iterdir()):,}",
    }
    for number, name, kind in tx.catalogue.by_name.values():
        held = KIND_NAMES[kind] if kind else "no value"
        facts[f"field {name!r}"] = f"{held}, in {counts.get(number, 0):,} rows"
    return facts
