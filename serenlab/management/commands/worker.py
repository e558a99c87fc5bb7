from argparse import ArgumentParser
from typing import Any

from jobs.models import Queue
from serenlab.management.service import Service


class Command(Service):
    help = "Run one Celery worker. Start more, here or on other machines, to share a queue's work."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", choices=Queue.values, help="the queue to serve")

    def run(self, **options: Any) -> dict[str, Any]:
        from serenlab.celery import run_worker

        raise SystemExit(run_worker(options["name"]))
