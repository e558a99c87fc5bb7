"""What a HIT's page records about how it was answered, where the worker has agreed to that."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

MOST_DIGITS = 6


class Activity(TypedDict):
    """The worker's browser reports it, so it can raise a doubt but never prove good faith."""

    seconds: list[int]
    """For each review shown."""
    copies: int
    leaves: int


def may_record(wording: Mapping[str, Any], consents: Sequence[Mapping[str, Any]]) -> bool:
    """Whether the batch's consent text names the recording, and the worker agreed to that text.

    A later version lets a worker into an older batch, but it may say nothing of recording.

    >>> wording = {"records_activity": True, "consent_version": 1}
    >>> may_record(wording, [{"version": 1}]), may_record(wording, [{"version": 2}])
    (True, False)
    """
    agreed = (given["version"] == wording["consent_version"] for given in consents)
    return bool(wording.get("records_activity")) and any(agreed)


def read_activity(form: Mapping[str, Any], reviews: int) -> Activity | None:
    """Only whole numbers get through. Anything else drops the report, and never the answers.

    >>> read_activity({"seconds": "12,7", "copies": "0", "leaves": "1"}, reviews=2)
    {'seconds': [12, 7], 'copies': 0, 'leaves': 1}
    """
    sent = [form.get("copies", ""), form.get("leaves", ""), *form.get("seconds", "").split(",")]
    whole = all(each.isdecimal() and len(each) <= MOST_DIGITS for each in sent)
    if not whole or len(sent) != 2 + reviews:
        return None
    copies, leaves, *seconds = map(int, sent)
    return Activity(seconds=seconds, copies=copies, leaves=leaves)
