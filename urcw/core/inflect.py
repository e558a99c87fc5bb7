"""The forms of an English word that a keyword stands for."""

import re

# The base form comes first. Its -s and -ing forms follow the rules.
_IRREGULAR = """
    become became, begin began begun, bite bit bitten, blow blew blown, break broke broken,
    bring brought, build built, buy bought, catch caught, choose chose chosen, come came, cut,
    dig dug, do did done, draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten,
    fall fell fallen, feel felt, fight fought, find found, fly flew flown, forget forgot forgotten,
    get got gotten, give gave given, go went gone, grow grew grown, hang hung, have has had,
    hear heard, hide hid hidden, hit, hold held, keep kept, know knew known, lead led, leave left,
    lend lent, let, lose lost, make made, mean meant, meet met, mislead misled, pay paid, put, quit,
    read, ride rode ridden, run ran, say said, see saw seen, seek sought, sell sold, send sent, set,
    shake shook shaken, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent,
    stand stood, steal stole stolen, stick stuck, strike struck, sweep swept, take took taken,
    teach taught, tell told, think thought, throw threw thrown, understand understood,
    wake woke woken, wear wore worn, win won, write wrote written
"""
IRREGULAR = {form: row.split() for row in _IRREGULAR.split(",") for form in row.split()}
# Words without other forms, and words that only look inflected.
FIXED = frozenset(
    """
    about above across after again all almost also always and another any anything are around
    because been before being below between both but can could did does down during each even
    evening ever every everything few for from had has her here hers him his how hundred indeed
    into its just may might mine more morning most much must never news nor not nothing now off
    once one only onto other our ours out over perhaps quite rather same series shall she should
    since some something sometimes such than that the their theirs them then there these they this
    those through too towards under until upon very was were what when where which while who whom
    whose why will with within without would yes yet you your yours
    """.split()  # noqa: SIM905
)
ADJECTIVE = re.compile(r"..(ous|al|ant|ent|ful|ive|less|ate)$|^(random|sudden|happy|lucky)$")
# One vowel, then one consonant: "hop" doubles it, and "visit" may.
SHORT_END = re.compile(r"(^|[^aeiou]|qu)[aeiou][bdgklmnprtv]$")
LOST_E = re.compile(r"([^aeiourl]l|[cuv]|[^z]z|[^s]s|[aeioudr]g|[^aeiou](at|ud|id|ib|[aiu]r|in))$")


def forms(word: str) -> list[str]:
    """A lower-case word with its inflections, whichever of them was typed.

    >>> forms("stumbled")
    ['stumble', 'stumbles', 'stumbled', 'stumbling']
    >>> forms("buy")
    ['buy', 'bought', 'buys', 'buying']
    """
    plain = word.isascii() and word.isalpha() and (len(word) > 2 or word == "go")
    if not plain or word in FIXED or re.search(r"..[^p]ly$|^un.+ed$", word):
        return [word, f"{word}ly"] if re.fullmatch(r"un[a-z]+ed", word) else [word]
    base = _base(word)
    if base in IRREGULAR:
        found = [*IRREGULAR[base], _plural(base), *_suffixed(base, "ing")]
    elif base.endswith(("ous", "less", "ful")):
        found = [base]
    elif re.search(r"(ity|ness|[aeiou].*(ant|dent|[^e]al))$", base):
        found = [base, _plural(base)]
    else:
        found = [base, _plural(base), *_suffixed(base, "ed"), *_suffixed(base, "ing")]
    if ADJECTIVE.search(base):
        found.append(f"{base[:-1]}ily" if base.endswith("y") else f"{base}ly")
    return list(dict.fromkeys([*found, word]))


def _base(word: str) -> str:
    if word in IRREGULAR:
        return IRREGULAR[word][0]
    if match := re.fullmatch(r"(..+)ie[sd]", word):
        return word[:-1] if word in ("movies", "cookies", "zombies") else f"{match[1]}y"
    if match := re.fullmatch(r"(.+(?:ss|x|ch|sh)|go)es|(.{2,}[^siu])s", word):
        return match[1] or match[2]
    match = re.fullmatch(r"(.*[aeiouy].*)(?:(?<!e)ed|ing)", word)
    if not match:
        return word
    stem = match[1]
    if known := [verb for verb in (stem, f"{stem}e") if verb in IRREGULAR.get(verb, [])[:1]]:
        return known[-1]
    if re.search(r"..([bdgmnprt])\1$", stem):
        return stem[:-1]
    lost_e = LOST_E.search(stem) or (SHORT_END.search(stem) and _syllables(stem) == 1)
    return f"{stem}e" if lost_e else stem


def _plural(base: str) -> str:
    if re.search(r"[^aeiou]y$", base):
        return f"{base[:-1]}ies"
    return f"{base}es" if re.search(r"(s|x|z|ch|sh|^[dg]o)$", base) else f"{base}s"


def _suffixed(base: str, suffix: str) -> list[str]:
    if suffix == "ed" and re.search(r"[^aeiou]y$", base):
        return [f"{base[:-1]}ied"]
    if suffix == "ing" and base.endswith("ee"):
        return [base + suffix]
    if base.endswith("e"):
        return [base[:-1] + suffix]
    doubled = base + base[-1] + suffix
    if SHORT_END.search(base) and _syllables(base) == 1:
        return [doubled]
    # Stress decides in longer words ("preferred", "offered"), and so does the country.
    if SHORT_END.search(base) and re.search(r"(el|fer|cur|mit|get|gin|gret|rol|ip|ap)$", base):
        return [base + suffix, doubled]
    return [base + suffix]


def _syllables(word: str) -> int:
    return len(re.findall(r"[aeiouy]+", word))
