"""Form fields that several features share."""

from decimal import Decimal
from typing import Any

from django import forms

from labeling.core.money import to_amount, to_cents


class MoneyField(forms.DecimalField):
    """Takes an amount such as 0.60, and gives cents."""

    def __init__(self, *, most: int = 10_000_000, **options: Any) -> None:
        super().__init__(min_value=Decimal(0), max_value=Decimal(most), decimal_places=2, **options)

    def clean(self, value: Any) -> int | None:
        amount = super().clean(value)
        return None if amount is None else to_cents(amount)

    def prepare_value(self, value: Any) -> Any:
        return to_amount(value) if isinstance(value, int) else value
