from labeling.models.batch import Batch, Review
from labeling.models.dataset import Dataset
from labeling.models.lab import SnippetMark
from labeling.models.ledger import AuditEntry, Payment
from labeling.models.market import Place
from labeling.models.study import Example, Gold, Question, Study
from labeling.models.work import Enrolment, Hit, Judgement, Visit, Worker

__all__ = [
    "AuditEntry",
    "Batch",
    "Dataset",
    "Enrolment",
    "Example",
    "Gold",
    "Hit",
    "Judgement",
    "Payment",
    "Place",
    "Question",
    "Review",
    "SnippetMark",
    "Study",
    "Visit",
    "Worker",
]
