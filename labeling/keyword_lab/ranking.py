"""Orders a mining's candidates with the ranker."""

from collections.abc import Mapping

import pyarrow as pa

from jobs.progress import Progress, silent
from labeling.learning.knowledge import mining_learner, study_labels
from labeling.models import Study
from urcw.models import Mining
from urcw.selectors import MATCHES, candidate_tables


def ranked_candidates(
    mining: Mining | None, study: Study, examples: Mapping[str, bool], progress: Progress = silent
) -> pa.Table:
    """The candidates with a `score` column, the likeliest positive first."""
    if mining is None:
        return MATCHES.append(pa.field("score", pa.float64())).empty_table()
    ranker = mining_learner(study, mining).learn(study_labels(study) | dict(examples))
    table = pa.concat_tables(candidate_tables(mining))
    scores = ranker.score(table["review"].to_pylist(), progress)
    return table.append_column("score", pa.array(scores)).sort_by([("score", "descending")])
