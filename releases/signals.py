"""For the packages above this one, which it may not import."""

from django.dispatch import Signal

# Sent with `dataset`, inside the transaction that withdraws it.
dataset_withdrawn = Signal()
