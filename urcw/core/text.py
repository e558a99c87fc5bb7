"""The identity of a review's text."""

import hashlib


def text_hash(text: str) -> str:
    """SHA-256 of the exact text, so that identical texts are judged once."""
    return hashlib.sha256(text.encode()).hexdigest()
