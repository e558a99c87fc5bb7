from collections.abc import Sequence

from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from labeling.core.money import format_money

register = template.Library()


@register.filter
def money(cents: int | None, currency: str) -> str:
    return "–" if cents is None else format_money(cents, currency)


@register.filter
def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}s"
    return f"{seconds:.0f} second{'' if round(seconds) == 1 else 's'}"


@register.filter
def marked(text: str, spans: Sequence[Sequence[int]]) -> SafeString:
    """A review as typed, with its keywords in <mark>."""
    parts, at = [], 0
    for start, end in sorted(spans):
        if end > (start := max(start, at)):
            parts += [escape(text[at:start]), "<mark>", escape(text[start:end]), "</mark>"]
            at = end
    return mark_safe("".join([*parts, escape(text[at:])]))
