"""The alternative annotator test of Calderon, Reichart and Dror (ACL 2025), for yes and no.

Each person is left out in turn. On every review that they judged, they and the model are scored
by agreement with the other people. The model beats the person if a one-sided t-test puts the
person's lead below `epsilon`, after the Benjamini–Yekutieli correction over all the people.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from statistics import fmean

# The paper's allowances for a model's lower cost, and its least sample for a t-test.
EPSILON_CROWD, EPSILON_EXPERTS = 0.1, 0.2
LEAST_REVIEWS = 30
FALSE_DISCOVERY_RATE = 0.05

Votes = Mapping[str, Mapping[Hashable, bool]]
"""For each review, each person's answer."""


@dataclass(frozen=True)
class AltTest:
    epsilon: float
    people: int
    """Those with enough reviews to be tested."""
    beaten: int
    advantage: float | None
    """The chance that the model does at least as well as a person, on one review."""

    @property
    def passed(self) -> bool | None:
        """None while fewer than two people can be tested."""
        return 2 * self.beaten >= self.people if self.people >= 2 else None


@dataclass(frozen=True)
class Agreement:
    """How often a judge gives a person's answer: in all, where that is yes, and where it is no."""

    overall: float | None
    on_yes: float | None
    on_no: float | None


def shared(people: Votes, model: Mapping[str, bool]) -> Votes:
    """The reviews that the model and at least two people have voted on."""
    return {text: votes for text, votes in people.items() if len(votes) >= 2 and text in model}


def alt_test(people: Votes, model: Mapping[str, bool], epsilon: float) -> AltTest:
    from scipy.stats import false_discovery_control

    # 1 where the person is closer to the others than the model is, −1 where the model is closer.
    leads: dict[Hashable, list[int]] = defaultdict(list)
    for text, votes in shared(people, model).items():
        counts = Counter(votes.values())
        for person, answer in votes.items():
            others = counts - Counter([answer])
            lead = others[answer] - others[model[text]]
            leads[person].append((lead > 0) - (lead < 0))
    tested = [own for own in leads.values() if len(own) >= LEAST_REVIEWS]
    if not tested:
        return AltTest(epsilon, 0, 0, None)
    corrected = false_discovery_control([_p_value(own, epsilon) for own in tested], method="by")
    advantage = fmean(1 - own.count(1) / len(own) for own in tested)
    return AltTest(epsilon, len(tested), int(sum(corrected <= FALSE_DISCOVERY_RATE)), advantage)


def _p_value(leads: list[int], epsilon: float) -> float:
    from scipy.stats import ttest_1samp

    if len(set(leads)) == 1:
        return float(leads[0] >= epsilon)
    return float(ttest_1samp(leads, epsilon, alternative="less").pvalue)


def agreements(people: Votes, model: Mapping[str, bool]) -> tuple[Agreement, Agreement]:
    """The model's agreement with a person, and another person's, on the same votes."""
    by_model: dict[bool, list[float]] = {True: [], False: []}
    by_others: dict[bool, list[float]] = {True: [], False: []}
    for text, votes in shared(people, model).items():
        counts = Counter(votes.values())
        for answer in votes.values():
            by_model[answer].append(model[text] == answer)
            by_others[answer].append((counts[answer] - 1) / (len(votes) - 1))
    return _agreement(by_model), _agreement(by_others)


def _agreement(scores: Mapping[bool, list[float]]) -> Agreement:
    groups = (scores[True] + scores[False], scores[True], scores[False])
    return Agreement(*(fmean(group) if group else None for group in groups))
