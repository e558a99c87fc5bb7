from collections.abc import Sequence

from django import template
from django.utils.safestring import SafeString

from labeling.core.money import format_money
from labeling.core.page_words import words_of
from labeling.models import Worker
from labeling.providers.overview import out_of_money
from urcw.snippets import snippet

register = template.Library()
register.filter(out_of_money)


@register.filter
def money(cents: int | None, currency: str) -> str:
    return "–" if cents is None else format_money(cents, currency)


@register.filter
def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


@register.filter
def duration(seconds: float | None) -> str:
    """In its two largest units, such as "2 min 30 s"."""
    return "–" if seconds is None else words_of({}).duration(seconds)


@register.filter
def marked(text: str, spans: Sequence[Sequence[int]]) -> SafeString:
    """A review as typed, with its keywords in <mark>."""
    return snippet(text, spans, context=len(text))


@register.simple_tag(takes_context=True)
def worker_name(context: template.Context, worker: Worker) -> str:
    """Viewers see the pseudonym. Only those who manage workers see a name or an id."""
    return worker.ref if context["perms"]["labeling"]["change_enrolment"] else worker.pseudonym
