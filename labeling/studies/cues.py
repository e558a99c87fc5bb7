"""Read and edit a study's cues."""

from typing import Any

from django.db import transaction

from jobs.errors import UserError
from labeling.core.ranking.cues import Cues, cues_from_lines, serendipity_lists
from labeling.engine.audit import audit
from labeling.models import CueList, Study
from labeling.studies import serendipity

MOST_CHARACTERS = 200_000


def cue_lists(study: Study) -> dict[str, str]:
    """The study's own lists. Until it has any, the serendipity question has the ready-made ones."""
    if own := CueList.objects.filter(study=study).values(*Cues._fields).first():
        return dict(own)
    if study.question == serendipity.QUESTION:
        return serendipity_lists()
    return dict.fromkeys(Cues._fields, "")


def cues_of(study: Study) -> Cues:
    return cues_from_lines(**cue_lists(study))


def set_cues(study: Study, lists: dict[str, str], *, by: Any) -> None:
    """`lists` has a text for each field of `Cues`, with one sentence on each line."""
    if any(len(text) > MOST_CHARACTERS for text in lists.values()):
        raise UserError(f"A list of cues can be at most {MOST_CHARACTERS:,} characters long.")
    with transaction.atomic():
        if cues_from_lines(**lists) != cues_of(study):
            CueList.objects.update_or_create(lists, study=study)
            audit(study, "edited the study", by, "cues")
