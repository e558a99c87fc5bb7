"""An item's context: its title and categories, and reviews by people outside the dataset.

Training builds item vectors from these, since the dataset's own text gives labels away.
"""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jobs.counts import counted
from jobs.errors import UserError
from labeling.core import dataset_files as names
from releases.core.rows import text_hashes
from urcw.core.spreadsheet import write_csv

COLUMNS = {
    names.ITEMS: ["item_id", "title", "categories"],
    names.ITEM_REVIEWS: ["item_id", "review"],
}
KEY = ["file", "item_id", "text_sha256"]
LACKING = {
    names.ITEMS: ("the title and categories of {:,} of the release's {}", "item"),
    names.ITEM_REVIEWS: ("{:,} of the release's {} by people outside the dataset", "review"),
}

Context = dict[str, pa.Table]
"""Tables, by the name of their Parquet file."""


def write_context(context: Context, folder: Path, *, with_csv: bool) -> None:
    """Training reads the Parquet files. The checksum covers their CSV copies."""
    for name, table in context.items():
        pq.write_table(table, folder / name, use_dictionary=False, write_statistics=False)
        if with_csv:
            write_csv(table, (folder / name).with_suffix(".csv"))


def read_context(path: Path) -> pa.Table:
    schema = pa.schema(dict.fromkeys(COLUMNS[path.name], pa.string()))
    try:
        return pq.read_table(path, columns=schema.names).cast(schema)
    except (pa.ArrowException, OSError):
        raise UserError(f"{path.name} is damaged, or was not written by SerenLab.") from None


def context_keys(context: Context) -> pa.Table:
    """What stands for the context in a labels-only release: ids, and a hash of each text."""
    return pa.concat_tables(_keys(name, context[name]) for name in sorted(context))


def restore_context(keys: pa.Table, found: Context) -> Context:
    """The context that `keys` stand for, in its first order, from tables that include it."""
    context = {}
    for name, table in found.items():
        wanted = keys.filter(pc.equal(keys["file"], name))
        places = pc.index_in(_joined(wanted), _joined(_keys(name, table)))
        if places.null_count:
            phrase, noun = LACKING[name]
            lacking = phrase.format(places.null_count, counted(len(wanted), noun))
            raise UserError(
                f"The corpus lacks {lacking}. Import the files that the release's datasheet "
                "names, with their item metadata, and rebuild from them."
            )
        context[name] = table.take(places)
    return context


def _keys(name: str, table: pa.Table) -> pa.Table:
    hashes = text_hashes(_joined(table.drop_columns("item_id")))
    return pa.table([pa.repeat(name, len(table)), table["item_id"], hashes], names=KEY)


def _joined(table: pa.Table) -> pa.ChunkedArray:
    """Each row's cells as one text, a line for each."""
    cells = [column.cast(pa.string()).fill_null("") for column in table.columns]
    return pc.binary_join_element_wise(*cells, "\n")
