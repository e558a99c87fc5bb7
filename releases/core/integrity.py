"""What the datasheet says of the evidence that the workers were people."""

from typing import Any


def remarks(found: dict[str, Any]) -> list[str]:
    said = [
        "A flag is a reason to look, and changed no vote by itself. It rests on all of a worker's "
        "HITs in the study. Close answers show only over some 50 shared reviews, and times and "
        "counts come from the worker's browser, so having no flag does not prove that a person "
        "answered."
    ]
    if not found["concept_checks"]:
        said.append("No HIT had a concept check: a made-up review with a known answer.")
    if found["models"]:
        said.append(f"The workers were compared with these models: {', '.join(found['models'])}.")
    return said


def rows(found: dict[str, Any]) -> list[tuple[str, str]]:
    def share(part: str, whole: str) -> str:
        return f"{found[part]:,} of {found[whole]:,}"

    table = [
        ("HITs with a concept check", share("concept_checks", "hits")),
        ("Concept checks missed", share("concept_checks_missed", "concept_checks")),
        ("HITs with times per review, and counts recorded", share("hits_recorded", "hits")),
        ("Workers flagged", share("workers_flagged", "workers")),
        ("Counted judgements by flagged workers", share("counted_of_flagged", "counted")),
    ]
    for name, workers in found["flags"]:
        table.append((f"Flag: {name}", "not checked" if workers is None else f"{workers:,}"))
    return table
