from django.conf import settings
from django.db import models
from django.urls import reverse


class Run(models.Model):
    """Models trained and tested on a dataset. `files` maps names to places in storage."""

    dataset = models.ForeignKey("labeling.Dataset", models.PROTECT, related_name="runs")
    checksum = models.CharField(max_length=64)
    config = models.JSONField()
    folder = models.CharField(max_length=200)
    files = models.JSONField(default=dict)
    results = models.JSONField(default=dict)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Run {self.pk} on {self.dataset}{' (simulated)' if self.simulated else ''}"

    def get_absolute_url(self) -> str:
        return reverse("admin:modeling_run_change", args=[self.pk])

    @property
    def names(self) -> list[str]:
        """Its outside scores and its models."""
        return [*self.config.get("outside", ()), *self.config["models"]]

    @property
    def simulated(self) -> bool:
        return self.dataset.simulated


class Fit(models.Model):
    """One model's share of a run: its files so far, and its curves by fold and stage."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="fits")
    model = models.CharField(max_length=200)
    files = models.JSONField(default=dict)
    curves = models.JSONField(default=dict)
    done = models.BooleanField(default=False)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["run", "model"], name="one_fit_per_model")]

    def __str__(self) -> str:
        return self.model


class GpuWorker(models.Model):
    """What the gpu worker that started last can do, for sites of several machines. One row."""

    abilities = models.JSONField()

    def __str__(self) -> str:
        return "gpu worker"
