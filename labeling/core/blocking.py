"""When a worker's record blocks them. `limit` is the study's "failures before blocking"."""


def fails_checks(failed: int, hits: int, limit: int) -> bool:
    return failed >= limit and failed > hits / 4


def misses_gold(wrong: int, shown: int, limit: int) -> bool:
    return wrong > limit and wrong > shown / 3


def skips_most(skipped: int, shown: int, limit: int, reviews_per_hit: int) -> bool:
    return skipped > limit * reviews_per_hit and skipped > shown / 2
