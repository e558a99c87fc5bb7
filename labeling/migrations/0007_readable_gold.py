"""A gold review's marks move to its readable text, as the candidates' have."""

from importlib import import_module

from django.db import migrations


def forwards(apps, schema_editor):
    gold = apps.get_model("labeling", "Gold").objects.using(schema_editor.connection.alias)
    import_module("urcw.migrations.0002_readable_text").move_marks(gold)


class Migration(migrations.Migration):
    dependencies = [("labeling", "0006_cues")]
    operations = [migrations.RunPython(forwards)]
