"""Apart from the changes of schema, which PostgreSQL refuses in the same transaction."""

from django.db import migrations


def move_examples(apps, schema_editor):
    database = schema_editor.connection.alias
    batches = apps.get_model("labeling", "Batch").objects.using(database)
    RankerExample = apps.get_model("labeling", "RankerExample")
    # One batch at a time, because each may hold hundreds of megabytes.
    for pk in batches.values_list("pk", flat=True):
        examples = batches.values_list("examples", flat=True).get(pk=pk)
        RankerExample.objects.using(database).bulk_create(
            (RankerExample(batch_id=pk, text=text, label=label) for text, label in examples),
            batch_size=300,
        )


def rename_steering_keys(apps, schema_editor):
    """Workers whom the adaptive rule has already blocked stay blocked, until someone lets them in."""
    batches = apps.get_model("labeling", "Batch").objects.using(schema_editor.connection.alias)
    names = {"lesson": "fit", "blocked": "doubted"}
    for pk, steering in batches.values_list("pk", "steering"):
        renamed = {names.get(key, key): value for key, value in steering.items()}
        batches.filter(pk=pk).update(steering=renamed)


def date_removals(apps, schema_editor):
    database = schema_editor.connection.alias
    entries = apps.get_model("labeling", "AuditEntry").objects.using(database)
    enrolments = apps.get_model("labeling", "Enrolment").objects.using(database)
    for entry in entries.filter(action="removed their answers"):
        theirs = enrolments.filter(worker_id=entry.worker_id, study_id=entry.study_id)
        theirs.filter(provisional=False).update(answers_removed_at=entry.at)


class Migration(migrations.Migration):
    dependencies = [("labeling", "0002_ranker_examples_and_removed_answers")]

    operations = [
        migrations.RunPython(move_examples),
        migrations.RunPython(rename_steering_keys),
        migrations.RunPython(date_removals),
    ]
