"""The presets and the saved sets, as one list."""

from typing import Any

from jobs.errors import UserError
from urcw.core.keywords import PRESETS, Query
from urcw.models import KeywordSet


def all_sets() -> dict[str, KeywordSet]:
    """By name. A preset is a set that is not saved."""
    presets = [KeywordSet(name=name, query={"keywords": list(k)}) for name, k in PRESETS.items()]
    return {each.name: each for each in [*presets, *KeywordSet.objects.all()]}


def form_values(name: str) -> dict[str, Any]:
    """What a form of keywords holds when it opens on the named set."""
    if (found := all_sets().get(name)) is None:
        raise UserError(f"There is no keyword set named “{name}”.")
    return found.query | {"corpus": found.corpus_id, "saved": found.pk}


def name_of_set(query: Query, opened: str = "") -> str:
    """The set that has exactly this query, if any. Of several, the one that was `opened`."""
    same = [name for name, each in all_sets().items() if each.query == query.to_json()]
    return opened if opened in same else next(iter(same), "")
