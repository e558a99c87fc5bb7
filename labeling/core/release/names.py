"""The names of a dataset's files, and the version of their format."""

from typing import Any

from jobs.errors import UserError

FORMAT = 1

CSV = "serenlens.csv"
PARQUET = "serenlens.parquet"
LABELS = "labels.csv"
JUDGEMENTS = "judgements.csv"
KEYS = "keys.csv"
VECTORS = "item_vectors.npz"
DATASHEET = "datasheet.md"
MANIFEST = "manifest.json"
ALL = (CSV, PARQUET, LABELS, JUDGEMENTS, KEYS, VECTORS, DATASHEET, MANIFEST)
# The data files that a labels-only release shares with the full dataset.
WITHOUT_TEXT = (LABELS, JUDGEMENTS, VECTORS)

# These lie beside the others in storage, but are not part of an export folder.
LABELS_ONLY = "labels-only.zip"
ITEMS = "items.parquet"
ITEM_REVIEWS = "item_reviews.parquet"

Manifest = dict[str, Any]


def check_format(manifest: Manifest) -> None:
    if manifest.get("format", FORMAT) > FORMAT:
        raise UserError(
            f"This dataset has format {manifest['format']}, and this SerenLab reads up to "
            f"{FORMAT}. Upgrade SerenLab."
        )
