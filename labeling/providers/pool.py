from labeling.providers.base import Provider


class Pool(Provider):
    """People whom the researcher invites and pays. It needs no places: a lease reserves the pay."""

    title = "Built-in pool"
    summary = "You send personal links, and pay from a payout sheet. There are no fees."
