"""The engine's one lock.

Budget, enrolments and slots all belong to a study, so every change to them holds the study's row.
One lock cannot deadlock, and PostgreSQL then behaves as SQLite does, where any transaction takes
the only write lock. Read what you will change after taking it, and call no provider under it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

from labeling.engine import sql


@contextmanager
def study_lock(study_id: int) -> Iterator[None]:
    with transaction.atomic():
        if connection.features.has_select_for_update:
            sql.fetch("SELECT 1 FROM labeling_study WHERE id = %s FOR NO KEY UPDATE", study_id)
        yield
