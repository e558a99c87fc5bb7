from django.db import migrations, models


def split_blocklists(apps, schema_editor):
    """Version 0.1.0 marked an unconfirmed change by negating the worker's id."""
    for listing in apps.get_model("labeling", "Listing").objects.all():
        listing.maybe_excluded = sorted(-pk for pk in listing.excluded if pk < 0)
        listing.excluded = [pk for pk in listing.excluded if pk > 0]
        listing.save(update_fields=["excluded", "maybe_excluded"])


class Migration(migrations.Migration):
    dependencies = [("labeling", "0004_eligibility")]

    operations = [
        migrations.AddField("listing", "maybe_excluded", models.JSONField(default=list)),
        migrations.AddField("listing", "freed_places", models.PositiveIntegerField(default=0)),
        migrations.RunPython(split_blocklists),
    ]
