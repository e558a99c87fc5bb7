"""A small corpus whose export can be checked by hand."""

from labeling.engine import leases
from labeling.models import Batch, Review
from tests.labeling.crowd import ready, send

LUCKY = '=HYPERLINK("x") I stumbled upon it, <b>x<y</b> & loved it 🎉\r\n"Twice",\tnow. '
PLOT = "The hero stumbles upon a map."
OPEN = "I stumbled on this, and who knows."
WHIM = "Bought on a whim, and glad of it."
TRUTH = {LUCKY: True, PLOT: False, WHIM: True}


def review(user, item, day, text, rating=4.0):
    row = {"reviewerID": user, "asin": item, "unixReviewTime": 1_400_000_000 + day * 86_400}
    return row | {"overall": rating} | ({"reviewText": text} if text else {})


REVIEWS = [
    review("ANN", "001X", 3, LUCKY),
    review("ANN", "0002", 1, PLOT),
    review("ANN", "0003", 2, None),
    review("ANN", "0004", 4, OPEN),
    review("ANN", "0005", 5, "NA", 1.0),
    review("ANN", "0005", 5, "NA", 2.0),
    review("BOB", "0006", 2, LUCKY),
    review("BOB", "0002", 1, "'@already quoted"),
    review("CAT", "001X", 1, "Somebody stumbled upon a plot."),
    review("DAN", "0002", 1, "Plain."),
    review("DAN", "0007", 2, WHIM),
]


def labelled_batch(command, name, corpus, *options):
    """Two workers agree on every review but OPEN. A third fails the checks before them."""
    command("create_batch", name, "--corpus", corpus, "--publish", *options)
    batch = Batch.objects.get(name=name)
    for number, worker in enumerate(["Careless Carl", "Real Rita", "Real Ron"]):
        hit = leases.claim(ready(batch, f"{worker} {name}"), batch.pk)
        texts = [Review.objects.get(pk=pk).candidate.text for pk in hit.items]
        answers = [number == 1 if text == OPEN else TRUTH.get(text, False) for text in texts]
        send(hit, answers, passing=number > 0)
    batch.refresh_from_db()
    return batch
