"""What a marketplace holds for a batch."""

from django.db import models


class Place(models.Model):
    """One paid seat on a marketplace, filled by one HIT."""

    batch = models.ForeignKey("labeling.Batch", models.PROTECT, related_name="places")
    ref = models.CharField(max_length=100, blank=True)

    def __str__(self) -> str:
        return f"Place {self.pk}"
