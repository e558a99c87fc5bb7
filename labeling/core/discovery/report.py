"""An estimate in words, alike for the command, the batch's page and the datasheet."""

from collections.abc import Iterator, Mapping
from typing import Any

from jobs.counts import counted
from labeling.core.money import format_money

FEW_DRAWS = 100


def findings(estimate: Mapping[str, Any], currency: str) -> Iterator[tuple[str, str]]:
    """Headings and values, from `CorpusEstimate.to_json`."""
    count = "about {positives:,.0f} (95% interval {low:,.0f} to {high:,.0f})".format(**estimate)
    yield "Positives in the corpus", count
    few = ", which is too few to say much" if estimate["draws"] < FEW_DRAWS else ""
    yield "Random draws with a vote", f"{estimate['draws']:,}{few}"
    found = "{found:,}, of which about {found_right:,.0f} are right".format(**estimate)
    yield "Labelled yes in this batch", found
    if by_model := estimate.get("found_by_model"):
        yield "Of these yeses, model-labelled or model-assisted", f"{by_model:,}"
    yield "Recall of this batch", _share(estimate["recall"])
    if elsewhere := estimate["found_elsewhere"]:
        what = f"Recall with the {elsewhere:,} that the study's other batches found"
        yield what, _share(estimate["study_recall"])
    for name, recall in estimate["keyword_recall"].items():
        yield f"Recall of keywords, {name}", _share(recall)
    if left_out := estimate["left_out"]:
        yield (
            "Not covered",
            f"{counted(left_out, 'text')} that other batches hold, and nobody has judged",
        )
    if estimate["next_positives"] is not None:
        more = format_money(estimate["next_cents"], currency)
        yield f"Positives that the next {more} may buy", f"about {estimate['next_positives']:,.0f}"


def _share(recall: Mapping[str, float]) -> str:
    return "{value:.0%} (95% interval {low:.0%} to {high:.0%})".format(**recall)
