from typing import Any

from serenlab.management.service import Service


class Command(Service):
    help = "Run only the scheduler, which starts sweeps, lease expiry and marketplace sync."

    def run(self, **options: Any) -> dict[str, Any]:
        from serenlab.celery import run_scheduler

        run_scheduler()
        return {}
