"""A review's text as HTML, with its keywords marked."""

from collections.abc import Sequence

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from urcw.core.text import readable

CONTEXT = 160
LONGEST_MARK = 400


def snippet(text: str, spans: Sequence[Sequence[int]], context: int = CONTEXT) -> SafeString:
    """The first match with `context` characters on each side, cut between words.

    `text` is as stored, and `spans` count the characters of its readable form.
    """
    text = readable(text)
    first, last = spans[0] if spans else (0, context)
    start, end = max(first - context, 0), min(last, first + LONGEST_MARK) + context
    if start:
        start = text.find(" ", start, first) + 1 or start
    if end < len(text):
        end = cut if (cut := text.rfind(" ", last, end)) > 0 else end
    pieces, done = ["…" if start else ""], start
    for left, right in spans:
        if left < end:
            marked = format_html("<mark>{}</mark>", text[left : min(right, end)])
            pieces += [escape(text[done:left]), marked]
            done = right
    pieces += [escape(text[done:end]), "…" if end < len(text) else ""]
    return mark_safe("".join(pieces))
