"""Providers recruit, identify and pay people. docs/marketplaces.md describes the two paid ones."""

import os
from collections.abc import Iterator


def diagnose() -> Iterator[tuple[str, str]]:
    """For `doctor`: a status and a message for each marketplace, and for each batch in trouble."""
    from jobs.errors import UserError
    from labeling.providers.registry import MARKETPLACES
    from labeling.providers.sync import published

    for provider in MARKETPLACES.values():
        if not os.environ.get(provider.variables[0]):
            yield "ok", f"{provider.title} is not set up: {provider.variables[0]} is not set."
            continue
        try:
            yield "ok", provider.describe_account()
        except UserError as error:
            yield "failed", str(error)
    for batch in published():
        if batch.listing.problem:
            yield "warning", f"Batch “{batch}” is not syncing. {batch.listing.problem}"
