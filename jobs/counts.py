"""A number with its noun. No Django here, so the computation can use it."""


def counted(number: int, noun: str) -> str:
    """Where the plural is not the noun with an s, give both forms with a | between them.

    >>> counted(1, "worker"), counted(1200, "worker")
    ('1 worker', '1,200 workers')
    >>> counted(1, "match is|matches are"), counted(0, "match is|matches are")
    ('1 match is', '0 matches are')
    """
    return f"{number:,} {noun_for(number, noun)}"


def noun_for(number: int, noun: str) -> str:
    one, _, several = noun.partition("|")
    return one if number == 1 else several or f"{one}s"
