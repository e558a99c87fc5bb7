"""A study translated into a made-up language that has no Latin letter."""

import io
import re

from labeling.core.plain_yaml import dump
from labeling.studies import files
from labeling.studies import services as studies

LETTERS = str.maketrans("abcdefghijklmnopqrstuvwxyz", "אבגדהוזחטיכלמנסעפצקרשתךםןף")
NOT_TEXT = {"format", "name", "kind", "currency", "cues", "language", "direction"}


def translate(value):
    if isinstance(value, dict):
        return {key: each if key in NOT_TEXT else translate(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(translate, value))
    if not isinstance(value, str):
        return value
    pieces = re.split(r"(\{\w+\})", value)
    return "".join(each if each[:1] == "{" else each.lower().translate(LETTERS) for each in pieces)


def translated_study():
    """Made as a translator would: export, replace every text, import."""
    original = studies.create_study("original")
    studies.add_facets(original, by=None)
    content = files.study_content(original)
    content["further_questions"].append({"name": "again", "prompt": "Again?", "after_yes": True})
    content |= dict.fromkeys(["contact", "protocol", "controller", "legal_basis", "retention"], "x")
    content = translate(content) | {"language": "he", "direction": "rtl"}
    return files.import_study(io.BytesIO(dump(content).encode()), name="translated")
