from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("labeling", "0003_move_stored_data")]

    operations = [
        migrations.RemoveField(model_name="batch", name="examples"),
        migrations.RemoveConstraint(model_name="judgement", name="only_eligible_judgements_count"),
        migrations.RenameField(model_name="judgement", old_name="standing", new_name="eligibility"),
        migrations.AddConstraint(
            model_name="judgement",
            constraint=models.CheckConstraint(
                condition=models.Q(counted=False)
                | models.Q(eligibility="eligible", answer__isnull=False),
                name="only_eligible_judgements_count",
            ),
        ),
    ]
