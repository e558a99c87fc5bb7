import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("labeling", "0012_dataset_from_labels"),
    ]

    operations = [
        migrations.AddField(
            model_name="hit",
            name="activity",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="study",
            name="records_activity",
            field=models.BooleanField(
                default=False,
                help_text="The consent text then ends with a paragraph that says so, and each HIT asks workers not to use AI. Keystrokes and what is copied are never recorded.",
                verbose_name="record time per review, and counts of copying and of leaving the page",
            ),
        ),
        migrations.AlterField(
            model_name="question",
            name="kind",
            field=models.CharField(
                choices=[
                    ("quiz", "Entry quiz"),
                    ("retry", "Entry quiz, second try"),
                    ("check", "Attention check"),
                ],
                max_length=5,
            ),
        ),
        migrations.CreateModel(
            name="ConceptCheck",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "text",
                    models.TextField(
                        help_text="Short, and so plain that nobody who has read the instructions can miss it.",
                        verbose_name="made-up review",
                    ),
                ),
                ("answer", models.BooleanField(default=False, verbose_name="the answer is yes")),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="concept_checks",
                        to="labeling.study",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
    ]
