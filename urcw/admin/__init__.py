from urcw.admin import corpora, minings

__all__ = ["corpora", "minings"]
