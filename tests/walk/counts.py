"""Find a count that disagrees with its noun."""

import re

# Words that end the phrase that a number began, or that end in s and are no plural.
OTHER_WORDS = (
    "a|an|the|of|to|in|on|at|by|as|for|from|with|and|or|so|that|which|whose|it|its|this|is|are"
    "|was|has|have|does|yes|no|ms|less|plus|across|lack|review|worker|text|vote|row|run"
)
WORD = rf"(?!(?:{OTHER_WORDS})\b)[A-Za-z][\w-]*"
PLURAL = rf"(?:{WORD} ){{0,2}}?(?:{WORD}(?<![su])s|people)\b(?![-'’])"
# These are followed by a row's number, which counts nothing.
NAMED = "".join(
    rf"(?<!{noun} )" for noun in ["batch", "fold", "job", "mining", "run", "table", "version"]
)
ONE_OF_SEVERAL = re.compile(rf"(?<![\w.,:@/$£€-]){NAMED}1 {PLURAL}", re.IGNORECASE)


def miscounts(text):
    return ONE_OF_SEVERAL.findall(re.sub(r"\s+", " ", text))
