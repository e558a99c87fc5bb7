"""Money is integer cents with a currency."""

from decimal import Decimal

SYMBOLS = {"USD": "$", "GBP": "£", "EUR": "€"}


def to_cents(amount: Decimal) -> int:
    return int(amount * 100)


def to_amount(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)


def format_money(cents: int, currency: str) -> str:
    """
    >>> format_money(123456, "USD")
    '$1,234.56'
    """
    return f"{SYMBOLS[currency]}{to_amount(cents):,}"


def hourly_cents(cents: int, seconds: float) -> int:
    return round(cents * 3600 / max(seconds, 1))
