"""The Celery application. Its messages are only nudges: the Job row is the truth."""

from celery import Celery
from django.conf import settings

app = Celery("serenlab")
app.conf.update(
    broker_url=settings.CELERY_BROKER_URL,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_default_queue="control",
    task_ignore_result=True,
    # A page must not wait for a broker that is down; the sweep sends the message later.
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
)
if settings.CELERY_BROKER_URL.startswith("redis"):
    app.conf.broker_transport_options = {"max_retries": 1, "socket_connect_timeout": 2}
