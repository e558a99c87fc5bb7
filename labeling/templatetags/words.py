"""Fill in the phrases of the workers' pages. A phrase with no slots is just {{ words.name }}."""

from datetime import datetime
from typing import Any

from django import template
from django.utils.html import conditional_escape, escape, format_html
from django.utils.safestring import SafeString, mark_safe

from labeling.core.page_words import Words, fill

register = template.Library()


@register.simple_tag(takes_context=True)
def say(context: template.Context, name: str, **values: Any) -> SafeString:
    """{% say "batch_terms" count=5 ... %}"""
    shown = {k: v if isinstance(v, int) else conditional_escape(v) for k, v in values.items()}
    return mark_safe(fill(escape(context["words"][name]), **shown))


@register.filter
def as_time(seconds: float, words: Words) -> str:
    return words.duration(seconds)


@register.filter
def as_date(moment: datetime | None, words: Words) -> str:
    return words.date(moment) if moment else ""


@register.filter
def strong(text: str) -> SafeString:
    return format_html("<strong>{}</strong>", text)


@register.filter
def kbd(key: str) -> SafeString:
    return format_html("<kbd>{}</kbd>", key)
