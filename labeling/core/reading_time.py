"""How long a worker needs for a review, by its length."""

import re

# Adults' silent reading of English non-fiction (Brysbaert, Journal of Memory and Language, 2019).
WORDS_PER_MINUTE = 238
SECONDS_TO_ANSWER = 5

# Thai, Lao, Myanmar, Khmer, kana and Han, which put no spaces between words.
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
CHARACTERS_PER_UNSPACED_WORD = 2


def count_words(text: str) -> float:
    """
    >>> count_words("A lucky find"), count_words("偶然发现")
    (3.0, 2.0)
    """
    spaced, characters = UNSPACED.subn(" ", text)
    return len(spaced.split()) + characters / CHARACTERS_PER_UNSPACED_WORD


def seconds_to_judge(words: float) -> int:
    """
    >>> seconds_to_judge(238)
    65
    """
    return round(words / WORDS_PER_MINUTE * 60) + SECONDS_TO_ANSWER
