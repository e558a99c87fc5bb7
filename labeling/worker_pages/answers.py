"""Read what a worker's form sent. None means that something is missing."""

from collections.abc import Sequence

from django.http import QueryDict
from django.utils.text import normalize_newlines

from labeling.core.wording import Shuffled
from labeling.engine.submissions import Answers
from labeling.models import Hit

ANSWERS = {"yes": True, "no": False, "skip": None}
MAX_COMMENT = 2000


def read_picks(form: QueryDict, questions: Sequence[Shuffled]) -> list[int] | None:
    picks = []
    for number, (_, order) in enumerate(questions):
        places = [str(place) for place in range(len(order))]
        if (pick := form.get(f"q{number}")) not in places:
            return None
        picks.append(places.index(str(pick)))
    return picks


def read_answers(form: QueryDict, hit: Hit) -> Answers | None:
    positions = range(len(hit.items))
    given = [str(form.get(f"r{at}")) for at in positions]
    picks = read_picks(form, hit.checks)
    if picks is None or not all(answer in ANSWERS for answer in given):
        return None
    # A form sends CR LF and the page's script LF, and a repeat must compare equal.
    comment = normalize_newlines(form.get("comment", "")).replace("\0", "").strip()
    return Answers(
        reviews=[ANSWERS[answer] for answer in given],
        picks=picks,
        flagged=[at for at in positions if f"flag{at}" in form],
        comment=comment[:MAX_COMMENT],
    )
