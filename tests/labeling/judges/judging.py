"""Make a judge and ask it, as the pages and the command do."""

from jobs.runner import run_here
from labeling.judges import services
from labeling.studies.services import find_study

TERMS = {"input_cents": 100, "output_cents": 400, "cap_cents": 100}


def texts(lucky, dull):
    return [f"A lucky find, {n}." for n in range(lucky)] + [f"Dull, {n}." for n in range(dull)]


def make_judge(name="model", **terms):
    return services.create_judge(find_study(), name, "stand-in", **TERMS | terms)


def ask(judge, target, **part):
    result = run_here(services.start_asking(services.plan(judge, target, **part)))
    judge.refresh_from_db()
    target.refresh_from_db()
    return result
