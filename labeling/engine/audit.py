import logging
from typing import Any

from labeling.models import AuditEntry, Batch, Enrolment, Study

logger = logging.getLogger(__name__)

AUTOMATIC = "SerenLab"


def audit(about: Study | Batch | Enrolment, action: str, by: Any, detail: str = "") -> None:
    """Record a decision, in the transaction that makes it.

    `by` is a user, a name such as AUTOMATIC, or None for the command line.
    """
    entry = AuditEntry.objects.create(
        by=str(by or "command line"),
        action=action,
        detail=detail,
        study_id=about.pk if isinstance(about, Study) else about.study_id,
        batch=about if isinstance(about, Batch) else None,
        worker_id=about.worker_id if isinstance(about, Enrolment) else None,
    )
    logger.info("%s %s %s by %s", about._meta.verbose_name, about.pk, action, entry.by)
