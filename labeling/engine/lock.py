"""The engine's one lock.

Budget, enrolments and slots all belong to a study, so every change to them holds the study's row.
One lock cannot deadlock, and PostgreSQL then behaves as SQLite does, where any transaction takes
the only write lock. Read what you will change after taking it, and call no provider under it.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from django.db import connection, transaction

from labeling.engine import sql


def study_lock(study_id: int) -> AbstractContextManager[None]:
    return _lock("%s", study_id)


def study_lock_by_token(token: str) -> AbstractContextManager[None]:
    """The same lock, for a caller who knows only a visit's token."""
    study = (
        "SELECT study_id FROM labeling_enrolment"
        " WHERE id = (SELECT enrolment_id FROM labeling_visit WHERE token = %s)"
    )
    return _lock(study, token)


@contextmanager
def _lock(study: str, value: int | str) -> Iterator[None]:
    with transaction.atomic():
        if connection.features.has_select_for_update:
            sql.fetch(f"SELECT 1 FROM labeling_study WHERE id = ({study}) FOR NO KEY UPDATE", value)
        yield
