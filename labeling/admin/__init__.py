import labeling.admin.audit
import labeling.admin.batches
import labeling.admin.studies
import labeling.admin.workers
import labeling.datasets.admin
import labeling.lab.admin  # noqa: F401
