"""Registers the pages of each feature."""

import labeling.batches.admin
import labeling.judges.admin
import labeling.keyword_lab.admin
import labeling.sources.admin
import labeling.studies.admin
import labeling.studies.audit_admin
import labeling.workers.admin  # noqa: F401
