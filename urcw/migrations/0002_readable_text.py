"""Keywords now match the readable text, so marks move and every index is out of date."""

from django.db import migrations
from django.db.models import Q

from urcw.core.text import readable


def move_marks(rows):
    """Spans counted the stored text's characters. Now they count the readable text's."""
    having = rows.filter(Q(text__contains="&") | Q(text__contains="<"))
    for pk in list(having.values_list("pk", flat=True)):
        text, spans = rows.values_list("text", "spans").get(pk=pk)
        moved = [[len(readable(text[:edge])) for edge in span] for span in spans]
        if moved != spans:
            rows.filter(pk=pk).update(spans=moved)


def forwards(apps, schema_editor):
    database = schema_editor.connection.alias
    apps.get_model("urcw", "Corpus").objects.using(database).update(indexed=False)
    move_marks(apps.get_model("urcw", "Candidate").objects.using(database))


class Migration(migrations.Migration):
    dependencies = [("urcw", "0001_initial")]
    operations = [migrations.RunPython(forwards)]
