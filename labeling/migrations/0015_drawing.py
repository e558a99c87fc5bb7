from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("labeling", "0014_account_audit"),
    ]

    operations = [
        migrations.AddField(
            model_name="batch",
            name="drawing",
            field=models.BooleanField(default=False),
        ),
    ]
