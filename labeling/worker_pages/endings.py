"""What a worker reads at each dead end: what happened, and what it means for pay."""

from typing import NamedTuple

from labeling.engine.stops import Stop


class Ending(NamedTuple):
    heading: str
    text: str
    pay: str = "You keep what you have earned."
    """Shown only where the work is paid, and the provider has no note of its own."""
    retry: str = ""
    """The label of a link back to the start, where trying again can help."""


ENDINGS = {
    Stop.DONE: Ending("Thank you", "Your answers are saved."),
    Stop.NOTHING_LEFT: Ending(
        "Nothing left for you right now",
        "Each review is finished, is with another worker, or is one you have already answered. "
        "You did nothing wrong. More may open up later.",
        retry="Look again",
    ),
    Stop.PAUSED: Ending(
        "The study is paused",
        "No new HITs are being handed out for now. You did nothing wrong.",
        retry="Look again",
    ),
    Stop.CLOSED: Ending(
        "No HITs are open", "This work has ended, or has not started yet.", retry="Look again"
    ),
    Stop.CAPPED: Ending(
        "You have done the most HITs allowed",
        "The study needs answers from many people, so it limits how many each can do. Thank you.",
    ),
    Stop.BLOCKED: Ending(
        "You cannot take more HITs in this study",
        "This happens when several quality checks are missed, when most reviews are skipped, or "
        "by the researcher's decision. If you think it is a mistake, please write to them.",
    ),
    Stop.NO_CONSENT: Ending(
        "You chose not to take part",
        "That is fine, and there is no penalty. Thank you for your time.",
        retry="Read the consent text again",
    ),
    Stop.FAILED_QUIZ: Ending(
        "This study is not a match",
        "You have used both tries at the entry quiz, so we cannot offer you its HITs. There is no "
        "penalty, and nothing is rejected.",
        "The quiz alone is not paid.",
    ),
    Stop.WITHDRAWN: Ending("You have withdrawn", "You will get no more HITs in this study."),
    Stop.RETURNED: Ending(
        "You returned the HIT",
        "There is no penalty. Its reviews are open to others again. If one upset you, you can "
        "skip it next time.",
        "A returned HIT is not paid. You keep what you have earned before.",
        retry="Take another HIT",
    ),
    Stop.REVOKED: Ending("This link no longer works", "It was turned off, or its task has ended."),
    Stop.UNKNOWN: Ending(
        "We could not find your place",
        "The link may be cut short or out of date. Open it again from your invitation, or from "
        "the site that sent you here. Nothing was recorded, and there is no penalty.",
    ),
    Stop.UNREACHABLE: Ending(
        "We could not check your place just now",
        "The site that sent you here did not answer us. Please reload this page in a minute. "
        "Nothing was recorded, and there is no penalty.",
    ),
}
