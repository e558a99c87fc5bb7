"""The forms of an English word that a keyword stands for, from LemmInflect's lexicon."""

import re
from functools import lru_cache

# Small words, which stay as typed.
FIXED = frozenset(
    """
    about above across after again all almost also always and another any anything are around
    because been before being below between both but can could did does down during each even
    ever every everything few for from had has her here hers him his how indeed into its just may
    might mine more most much must never nor not nothing now off once one only onto other our ours
    out over perhaps quite rather same shall she should since some something sometimes such than
    that the their theirs them then there these they this those through too towards under until
    upon very was were what when where which while who whom whose why will with within without
    would yes yet you your yours
    """.split()  # noqa: SIM905
)
# Penn Treebank's names for the plural and the forms of a verb.
TAGS = ("NNS", "VBZ", "VBD", "VBN", "VBG")
# The adverbs of these mean what the adjective does, unlike "hardly" or "lately".
ADJECTIVE = re.compile(
    r"..(ous|al|ant|ent|ful|ive|less|ate)$|^(random|sudden|happy|lucky)$|^un.+ed$"
)


@lru_cache(maxsize=50_000)
def forms(word: str) -> tuple[str, ...]:
    """A lower-case word with its plural and verb forms, whichever of them was typed.

    >>> forms("stumbled")
    ('stumble', 'stumbles', 'stumbled', 'stumbling')
    >>> forms("children")
    ('child', 'children')
    """
    plain = word.isascii() and word.isalpha() and (len(word) > 2 or word == "go")
    if not plain or word in FIXED:
        return (word,)
    # Loading the lexicon takes a quarter of a second.
    import lemminflect

    lemmas = lemminflect.getAllLemmas(word)
    if not lemmas and not (word.endswith(("ly", "ed", "ing")) or ADJECTIVE.search(word)):
        # A word that is newer than the lexicon, such as "ebook", is most likely a noun.
        lemmas = lemminflect.getAllLemmasOOV(word, "NOUN")
    # The first is the usual reading: "found" comes from "find", and seldom from "to found".
    bases = [lemmas[kind][0] for kind in ("VERB", "NOUN") if kind in lemmas]
    found = []
    for base in bases:
        if base in FIXED:
            continue
        tags = lemminflect.getAllInflections(base) or lemminflect.getAllInflectionsOOV(base, "NOUN")
        found += [base, *(form for tag in TAGS for form in tags.get(tag, ()))]
    found.append(word)
    if ADJECTIVE.search(word):
        found.append(f"{word[:-1]}ily" if word.endswith("y") else f"{word}ly")
    return tuple(dict.fromkeys(form for form in found if form.isascii() and form.isalpha()))
