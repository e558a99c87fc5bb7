"""The parts of a HIT's page that depend only on its wording. Each is rendered once and kept."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from django.template.loader import render_to_string

from labeling.core.page_words import words_of

SHOWN = ("question", "instructions", "examples", "words", "cant_tell", "further_questions")


class FixedParts(NamedTuple):
    instructions: str
    keys: str
    questions: list[str]
    """What is asked about the review in each position."""


def fixed_parts(wording: Mapping[str, Any], reviews: int, *, paid: bool) -> FixedParts:
    shown = {name: wording[name] for name in SHOWN if name in wording}
    return _render(json.dumps(shown), reviews, paid)


@lru_cache(maxsize=64)
def _render(wording: str, reviews: int, paid: bool) -> FixedParts:
    context = json.loads(wording)
    context |= {"words": words_of(context), "paid": paid}

    def part(name: str, **more: Any) -> str:
        return render_to_string(f"worker_pages/{name}.html", context | more)

    questions = [part("review_questions", at=at) for at in range(reviews)]
    return FixedParts(part("instructions"), part("keys"), questions)
