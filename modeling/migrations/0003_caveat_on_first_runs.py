"""Runs that version 0.1.0 finished keep their figures, and say what has been corrected since."""

from django.db import migrations

CAVEAT = (
    "SerenLab 0.1 made this run. Its matched protocol could be biased on a small catalogue, its "
    "stars could be false on few cases, and a repeated review could count twice. Clone the run "
    "before you cite it."
)


def add_caveat(apps, schema_editor):
    runs = apps.get_model("modeling", "Run").objects.using(schema_editor.connection.alias)
    for pk in list(runs.exclude(finished_at=None).values_list("pk", flat=True)):
        results = runs.values_list("results", flat=True).get(pk=pk)
        # Later versions name their test of significance.
        if "test" not in results:
            runs.filter(pk=pk).update(results=results | {"notes": [*results["notes"], CAVEAT]})


class Migration(migrations.Migration):
    dependencies = [("modeling", "0002_gpu_worker")]
    operations = [migrations.RunPython(add_caveat)]
