"""A study's wording as a batch freezes it, and the multiple-choice questions within it."""

import random
from collections.abc import Sequence
from typing import NotRequired, TypedDict

CHECKS_PER_HIT = 2
ENOUGH_CONCEPT_CHECKS = 24
NEEDED_TEXTS = ("title", "question", "instructions", "consent")

Shuffled = tuple[int, list[int]]
"""A question's position in its bank, and the order in which its options are shown."""


class ExampleText(TypedDict):
    text: str
    answer: bool
    explanation: str


class Choice(TypedDict):
    prompt: str
    options: list[str]
    """The right answer comes first."""
    explanation: str
    answer: NotRequired[bool]
    """Only a concept check has it: whether its made-up review is a yes."""


class Further(TypedDict):
    name: str
    prompt: str
    kind: str
    """yes_no, choice or likert."""
    options: list[str]
    """Empty for yes_no. A Likert scale's run from lowest to highest."""
    after_yes: bool


class Wording(TypedDict):
    title: str
    question: str
    instructions: str
    examples: list[ExampleText]
    consent: str
    consent_version: int
    contact: str
    protocol: str
    quiz: list[Choice]
    quiz_pass_percent: int
    checks: list[Choice]
    """The attention checks, and then the concept checks."""
    # A batch that version 0.1.0 published has none of the rest.
    language: str
    direction: str
    words: dict[str, str]
    """The phrases of the workers' pages that differ from English."""
    controller: str
    legal_basis: str
    retention: str
    cant_tell: bool
    further_questions: list[Further]
    second_quiz: list[Choice]
    records_activity: bool
    """Whether `consent` names what labeling.core.activity records."""


def quiz_for(wording: Wording, tries: int) -> list[Choice]:
    """The questions after so many failed tries. Without a second quiz, the first comes again."""
    second = wording.get("second_quiz")
    return second if tries and second else wording["quiz"]


def is_concept_check(check: Choice) -> bool:
    return "answer" in check


def shuffle(bank: Sequence[Choice], positions: Sequence[int], rng: random.Random) -> list[Shuffled]:
    sizes = {position: len(bank[position]["options"]) for position in positions}
    return [(position, rng.sample(range(size), size)) for position, size in sizes.items()]


def deal_checks(bank: Sequence[Choice], number: int, rng: random.Random) -> list[Shuffled]:
    """A concept check and an attention check, or else two attention checks.

    Successive numbers go round the bank.
    """
    concepts = sum(map(is_concept_check, bank))
    attention = len(bank) - concepts
    if not concepts:
        first = number * CHECKS_PER_HIT
        return shuffle(bank, [(first + step) % attention for step in range(CHECKS_PER_HIT)], rng)
    concept = attention + number % concepts
    yes_then_no = [0, 1] if bank[concept]["answer"] else [1, 0]
    return [(concept, yes_then_no), *shuffle(bank, [number % attention], rng)]


def missed(questions: Sequence[Shuffled], picks: Sequence[int]) -> list[int]:
    """The bank positions of the questions answered wrongly. A pick is a place in the shown order.

    >>> missed([(0, [1, 0]), (3, [1, 0])], picks=[1, 0])
    [3]
    """
    return [at for (at, order), pick in zip(questions, picks, strict=True) if order[pick] != 0]
