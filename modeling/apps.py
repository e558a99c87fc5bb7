from typing import Any

from django.apps import AppConfig


class ModelingConfig(AppConfig):
    name = "modeling"
    verbose_name = "Training"

    def ready(self) -> None:
        from releases.signals import dataset_withdrawn

        dataset_withdrawn.connect(_close_runs)


def _close_runs(sender: object, dataset: Any, **kwargs: Any) -> None:
    from modeling.services import close_runs

    close_runs(dataset)
