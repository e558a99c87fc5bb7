"""What a dataset takes from its corpus."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labeling.core import dataset_files as names
from releases.core.context import Context
from releases.core.rows import POSITIVE, label_rows, text_hashes
from releases.core.vectors import match_ids
from urcw.core.spreadsheet import unguard
from urcw.core.store import SCHEMA, Shard, Store
from urcw.core.threads import map_ahead

REVIEWS_PER_ITEM = 3


def serenlens_rows(store: Store, statuses: Mapping[str, str], *, histories: bool) -> pa.Table:
    """Every review by every user with a positive. Without histories, the reviews that were drawn.

    A label belongs to a text, so each copy of a positive text brings its user in.
    """
    if not histories:
        return label_rows(_with_text(store, statuses), statuses)
    positives = _with_text(store, [text for text in statuses if statuses[text] == POSITIVE])
    nameless = positives.filter(positives["user_id"].is_null())
    users = pc.unique(positives["user_id"])
    return label_rows(pa.concat_tables([store.histories(users), nameless]), statuses)


def first_copies(store: Store, texts: Collection[str]) -> dict[str, dict[str, Any]]:
    """The user, item and time of the first review with each text that the corpus has."""
    found = _with_text(store, texts).select(["review", "user_id", "item_id", "timestamp"])
    return {row.pop("review"): row for row in reversed(found.to_pylist())}


def other_rows(store: Store, rows: pa.Table) -> pa.Table:
    """What the corpus has by the users of `rows`, about other items. All of it is unjudged."""
    users, items = (pc.unique(rows[name]).drop_null() for name in ("user_id", "item_id"))
    found = store.histories(_spellings(users))
    for name, ids in (("user_id", users), ("item_id", items)):
        spelt = pc.coalesce(ids.take(match_ids(found[name], ids)), found[name])
        found = found.set_column(found.column_names.index(name), name, spelt)
    return label_rows(found.filter(pc.invert(pc.is_in(_pairs(found), _pairs(rows)))), {})


def _pairs(rows: pa.Table) -> pa.Array:
    return pc.binary_join_element_wise(rows["user_id"], rows["item_id"], "\0").combine_chunks()


def reviews_behind(store: Store, keys: pa.Table) -> pa.Table:
    """Reviews among which those of a labels-only release must be, in the corpus's order."""
    found = [store.histories(pc.unique(keys["user_id"]))]
    hashes = keys.filter(keys["user_id"].is_null())["text_sha256"].combine_chunks()
    if len(hashes):
        found.append(_with_hash(store, hashes, among=lambda batch: batch["user_id"].is_null()))
    reviews = pa.concat_tables(found)
    # Version 0.1.0 took the spreadsheet guard's apostrophe from the texts of any CSV.
    bare = reviews.set_column(SCHEMA.names.index("review"), "review", unguard(reviews["review"]))
    return pa.concat_tables([reviews, bare.filter(pc.not_equal(bare["review"], reviews["review"]))])


def item_context(store: Store, rows: pa.Table) -> Context:
    """The items' metadata, and a few of their reviews by people outside the dataset."""
    items = pc.unique(rows["item_id"]).drop_null()
    users = _spellings(pc.unique(rows["user_id"]).drop_null())
    reviews = store.item_reviews(_spellings(items), REVIEWS_PER_ITEM, without_users=users)
    return _context(store, items, reviews)


def context_behind(store: Store, keys: pa.Table) -> Context:
    """Metadata and reviews among which the context of a labels-only release must be."""
    items, hashes = pc.unique(keys["item_id"]), pc.unique(keys["text_sha256"])
    spellings = _spellings(items)
    reviews = _with_hash(store, hashes, among=lambda batch: pc.is_in(batch["item_id"], spellings))
    return _context(store, items, reviews)


def _context(store: Store, items: pa.Array, reviews: pa.Table) -> Context:
    return {
        names.ITEMS: about_items(store.items(_spellings(items)), items),
        names.ITEM_REVIEWS: about_items(reviews.select(["item_id", "review"]), items),
    }


def about_items(table: pa.Table, items: pa.Array) -> pa.Table:
    """The table's rows about these items, with each id spelt as it is there."""
    ids = items.take(match_ids(table["item_id"], items))
    return table.set_column(0, "item_id", ids).filter(ids.is_valid())


def _spellings(ids: pa.Array) -> pa.Array:
    return pc.unique(pa.concat_arrays([ids, pc.utf8_upper(ids)]))


def _with_text(store: Store, texts: Collection[str]) -> pa.Table:
    wanted = pa.array(list(texts), pa.string())
    return _scan(store, lambda batch: pc.is_in(batch["review"], wanted))


def _with_hash(
    store: Store, hashes: pa.Array, among: Callable[[pa.RecordBatch], pa.Array]
) -> pa.Table:
    """Of `among`, the reviews whose text has one of these hashes, or may once it is unguarded."""

    def wanted(batch: pa.RecordBatch) -> pa.Array:
        texts = pc.if_else(among(batch), batch["review"], None)
        found = pc.is_in(text_hashes(pa.chunked_array([texts])), hashes).combine_chunks()
        return pc.or_kleene(found, pc.starts_with(texts, "'"))

    return _scan(store, wanted)


def _scan(store: Store, wanted: Callable[[pa.RecordBatch], pa.Array]) -> pa.Table:
    def rows_of(shard: Shard) -> np.ndarray:
        found = pc.indices_nonzero(wanted(shard.read()))
        return found.to_numpy().astype(np.int64) + shard.first_row

    return store.take(np.concatenate(list(map_ahead(rows_of, store.shards))))
