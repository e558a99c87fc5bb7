"""Version 0.1.0 stored each task's dotted path. The last word of that path is now its name."""

import hashlib
import json

from django.db import migrations


def shorten(apps, schema_editor):
    jobs = apps.get_model("jobs", "Job").objects.using(schema_editor.connection.alias)
    ours = jobs.filter(task__regex=r"^(urcw|labeling|modeling)\.")
    for pk, path, args, part in list(ours.values_list("pk", "task", "args", "part")):
        name = path.rpartition(".")[2]
        if part:
            # A job that resumes finds its finished parts by this key, which includes the name.
            part = hashlib.sha256(json.dumps([name, args], sort_keys=True).encode()).hexdigest()
        jobs.filter(pk=pk).update(task=name, part=part)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]
    operations = [migrations.RunPython(shorten)]
