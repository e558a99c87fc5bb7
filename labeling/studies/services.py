"""Make and edit studies."""

from typing import Any

from django.db import transaction
from django.utils.text import get_text_list

from jobs.errors import UserError
from labeling.core.money import format_money
from labeling.core.wording import CHECKS_PER_HIT, Choice, Wording
from labeling.engine.audit import audit
from labeling.engine.lock import study_lock
from labeling.engine.overrides import reverse_gold
from labeling.models import CueList, Example, Gold, Question, Review, Study
from labeling.studies import serendipity
from labeling.studies.cues import cue_lists, cues_of
from urcw.core.text import text_hash


@transaction.atomic
def create_study(name: str, *, like: Study | None = None, by: Any = None) -> Study:
    """A new study, with the wording of another or else the serendipity wording."""
    if Study.objects.filter(name__iexact=name).exists():
        raise UserError(f"There is already a study named “{name}”.")
    if like is None:
        study = _create_serendipity(name)
    else:
        study = Study.objects.get(pk=like.pk)
        study.pk, study.name, study.committed_cents, study.consent_version = None, name, 0, 1
        study.save()
        parts: list[Example | Question] = [*like.examples.all(), *like.questions.all()]
        for part in parts:
            part.pk, part.study = None, study
            part.save()
        if CueList.objects.filter(study=like).exists():
            CueList.objects.create(study=study, **cue_lists(like))
    audit(study, "created the study", by)
    return study


def _create_serendipity(name: str) -> Study:
    study = Study.objects.create(
        name=name,
        title=serendipity.TITLE,
        question=serendipity.QUESTION,
        instructions=serendipity.INSTRUCTIONS,
        consent=serendipity.CONSENT,
    )
    for text, answer, why in serendipity.EXAMPLES:
        study.examples.create(text=text, answer=answer, explanation=why)
    for prompt, right, wrong, why in serendipity.QUIZ:
        study.questions.create(
            kind="quiz", prompt=prompt, right=right, wrong="\n".join(wrong), explanation=why
        )
    for prompt, right, wrong in serendipity.CHECKS:
        study.questions.create(kind="check", prompt=prompt, right=right, wrong="\n".join(wrong))
    return study


def find_study(name: str | None = None) -> Study:
    """The named study, or the first. First use makes the serendipity study."""
    first = Study.objects.first() or create_study("serendipity", by="SerenLab")
    if name is None:
        return first
    if study := Study.objects.filter(name__iexact=name).first():
        return study
    known = ", ".join(Study.objects.values_list("name", flat=True))
    raise UserError(f"There is no study named “{name}”. The studies are: {known}.")


def only_study() -> Study | None:
    """The study to preselect in a form. Among several, the researcher must choose."""
    first = find_study()
    return first if Study.objects.count() == 1 else None


def has_answer_keys(study: Study) -> bool:
    """Whether it has examples, a quiz, gold reviews or cues, which hold for one question."""
    return (
        study.examples.exists()
        or study.questions.filter(kind=Question.Kind.QUIZ).exists()
        or study.gold.filter(active=True).exists()
        or any(cues_of(study))
    )


def serendipity_leftovers(study: Study) -> str:
    """A warning if the study asks its own question but teaches or tests the serendipity one."""
    if study.question == serendipity.QUESTION:
        return ""
    left = []
    if study.title == serendipity.TITLE:
        left.append("title")
    if study.instructions == serendipity.INSTRUCTIONS:
        left.append("instructions")
    if study.examples.filter(text__in=[text for text, *_ in serendipity.EXAMPLES]).exists():
        left.append("examples")
    if study.questions.filter(prompt__in=[prompt for prompt, *_ in serendipity.QUIZ]).exists():
        left.append("quiz")
    if not left:
        return ""
    parts = get_text_list(left, "and")
    return f"The study asks “{study.question}”, but still has the serendipity {parts}."


def update_study(
    study: Study, values: dict[str, Any], *, drop_answer_keys: bool = False, by: Any
) -> None:
    """Change wording or settings. A new consent text gets a new version."""
    with study_lock(study.pk):
        old = Study.objects.get(pk=study.pk)
        changed = {name: value for name, value in values.items() if value != getattr(old, name)}
        if "currency" in changed and old.batches.exists():
            raise UserError("The currency cannot change once the study has batches.")
        if drop_answer_keys:
            study.examples.all().delete()
            study.questions.filter(kind=Question.Kind.QUIZ).delete()
            study.gold.update(active=False)
            CueList.objects.filter(study=study).delete()
            audit(study, "edited the study", by, "removed the examples, quiz, gold and cues")
        elif "question" in changed:
            # The ready-made cues go with the exact question, so a reworded one needs a copy.
            CueList.objects.get_or_create(cue_lists(old), study=study)
        if not changed:
            return
        audit(study, "edited the study", by, ", ".join(changed).replace("_", " "))
        if "consent" in changed:
            changed["consent_version"] = old.consent_version + 1
        Study.objects.filter(pk=study.pk).update(**changed)


def set_budget(study: Study, cents: int, *, by: Any) -> None:
    with study_lock(study.pk):
        study.refresh_from_db()
        if cents < study.committed_cents:
            committed = format_money(study.committed_cents, study.currency)
            raise UserError(f"{committed} is already committed. The budget cannot be less.")
        if cents == study.budget_cents:
            return
        old, new = (format_money(c, study.currency) for c in (study.budget_cents, cents))
        study.budget_cents = cents
        study.save(update_fields=["budget_cents"])
        audit(study, "set the budget", by, f"{old} to {new}")


def save_part(part: Example | Question, *, by: Any) -> None:
    with transaction.atomic():
        action = "edited" if part.pk else "added"
        part.save()
        audit(part.study, "edited the study", by, f"{action} “{part}”")


def remove_part(part: Example | Question | Gold, *, by: Any) -> None:
    with transaction.atomic():
        audit(part.study, "edited the study", by, f"removed “{part}”")
        if isinstance(part, Gold):
            Gold.objects.filter(pk=part.pk).update(active=False)
        else:
            part.delete()


def current_wording(study: Study) -> Wording:
    """What a batch published now would freeze."""
    banks: dict[str, list[Choice]] = {"quiz": [], "check": []}
    for asked in study.questions.all():
        banks[asked.kind].append(
            Choice(prompt=asked.prompt, options=asked.options, explanation=asked.explanation)
        )
    if len(banks["check"]) < CHECKS_PER_HIT:
        raise UserError(f"Each HIT has {CHECKS_PER_HIT} checks. Add more to the study “{study}”.")
    return Wording(
        title=study.title,
        question=study.question,
        instructions=study.instructions,
        examples=[
            {"text": example.text, "answer": example.answer, "explanation": example.explanation}
            for example in study.examples.all()
        ],
        consent=study.consent,
        consent_version=study.consent_version,
        contact=study.contact,
        protocol=study.protocol,
        quiz=banks["quiz"],
        quiz_pass_percent=study.quiz_pass_percent,
        checks=banks["check"],
    )


def add_gold(study: Study, text: str, answer: bool, spans: list[list[int]], *, by: Any) -> Gold:
    with study_lock(study.pk):
        for contradicted in study.gold.filter(text_hash=text_hash(text), answer=not answer):
            reverse_gold(contradicted, by=by)
        gold, _ = study.gold.update_or_create(
            text_hash=text_hash(text),
            defaults={"text": text, "spans": spans, "answer": answer, "active": True},
        )
        audit(study, "added a gold review", by, f"Gold {gold.pk}: {'yes' if answer else 'no'}")
        return gold


def promote_to_gold(review: Review, *, by: Any) -> Gold:
    if review.label is None:
        raise UserError("Only a settled review can become gold. Settle it first.")
    if review.batch.simulated and review.override is None:
        raise UserError("A simulated crowd gave this label, so it cannot measure real workers.")
    candidate = review.candidate
    return add_gold(review.batch.study, candidate.text, review.label, candidate.spans, by=by)
