"""Orders a mining's candidates with a ranker."""

from typing import TYPE_CHECKING

import pyarrow as pa

from jobs.progress import Progress, silent
from urcw.models import Mining
from urcw.selectors import MATCHES, candidate_tables

if TYPE_CHECKING:
    from labeling.core.ranker import Ranker


def ranked_candidates(
    mining: Mining | None, ranker: "Ranker", progress: Progress = silent
) -> pa.Table:
    """The candidates with a `score` column, the likeliest positive first."""
    from labeling.core.ranker import Passage

    table = pa.concat_tables(candidate_tables(mining)) if mining else MATCHES.empty_table()
    spans = mining.candidates.order_by("row").values_list("spans", flat=True) if mining else []
    scores = ranker.score(list(map(Passage, table["review"].to_pylist(), spans)), progress)
    return table.append_column("score", pa.array(scores)).sort_by([("score", "descending")])
