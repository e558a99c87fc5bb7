"""MTurk's fees, hosts and fixed ids."""

import re

LIVE = "https://mturk-requester.us-east-1.amazonaws.com"
SANDBOX = "https://mturk-requester-sandbox.us-east-1.amazonaws.com"
WORKER_SITES = {LIVE: "https://www.mturk.com", SANDBOX: "https://workersandbox.mturk.com"}

LOCALE = "00000000000000000071"
HITS_APPROVED = "00000000000000000040"
PERCENT_APPROVED = "000000000000000000L0"
ADULT = "00000000000000000060"
MASTERS = {LIVE: "2F1QJWKUDD8XADTFD2Q0G6UTO95ALH", SANDBOX: "2ARFPLSP75KLA8M8DH1HTEQVJT3SY6"}

PREVIEW = "ASSIGNMENT_ID_NOT_AVAILABLE"
ID = re.compile(r"[A-Z0-9]{1,64}")
WORKER_ID = re.compile(r"A[A-Z0-9]{1,63}")


def fee(cents: int, *, masters: bool = False) -> int:
    """20% of a reward or bonus, and 5% more for Masters; each half up, and at least a cent.

    The further 20% on HITs of ten or more assignments never applies: ours have one.

    >>> fee(5), fee(13), fee(50, masters=True)
    (1, 3, 13)
    """
    percents = [20, 5] if masters else [20]
    return sum(max((cents * percent + 50) // 100, 1) for percent in percents)
