"""What a worker reads at each dead end: what happened, and what it means for pay."""

from typing import NamedTuple

from labeling.core.page_words import Words
from labeling.engine.stops import Stop

PAY = {Stop.FAILED_QUIZ: "failed_quiz_pay", Stop.RETURNED: "returned_pay"}
RETRY = {
    Stop.NOTHING_LEFT: "look_again",
    Stop.PAUSED: "look_again",
    Stop.CLOSED: "look_again",
    Stop.NO_CONSENT: "no_consent_retry",
    Stop.RETURNED: "returned_retry",
}


class Ending(NamedTuple):
    heading: str
    text: str
    pay: str
    """Shown only where the work is paid, and the provider has no note of its own."""
    retry: str
    """The label of a link back to the start, where trying again can help."""


def ending_for(stop: Stop, words: Words) -> Ending:
    return Ending(
        heading=words[f"{stop}_title"],
        text=words[f"{stop}_text"],
        pay=words[PAY.get(stop, "keep_earnings")],
        retry=words[RETRY[stop]] if stop in RETRY else "",
    )
