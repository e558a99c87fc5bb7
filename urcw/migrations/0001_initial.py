import django.db.models.deletion
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Corpus',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created_at', models.DateTimeField(auto_now_add=True, verbose_name='created')),
                ('name', models.CharField(max_length=100, unique=True)),
                ('key', models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ('ready', models.BooleanField(default=False)),
                ('indexed', models.BooleanField(default=False)),
                ('reviews', models.BigIntegerField(default=0)),
                ('users', models.BigIntegerField(default=0)),
                ('items', models.BigIntegerField(default=0)),
                ('skipped', models.BigIntegerField(default=0)),
                ('has_histories', models.BooleanField(default=False)),
                ('report', models.JSONField(default=dict)),
                ('created_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'verbose_name_plural': 'corpora',
                'ordering': ['-pk'],
            },
        ),
        migrations.CreateModel(
            name='KeywordSet',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created_at', models.DateTimeField(auto_now_add=True, verbose_name='created')),
                ('name', models.CharField(max_length=100, unique=True)),
                ('query', models.JSONField()),
                ('created_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Mining',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created_at', models.DateTimeField(auto_now_add=True, verbose_name='created')),
                ('keywords', models.JSONField(default=list)),
                ('query', models.JSONField(default=dict)),
                ('ready', models.BooleanField(default=False)),
                ('matches', models.BigIntegerField(default=0, help_text='Reviews that matched.')),
                ('copied', models.BigIntegerField(default=0, help_text='Matches kept as candidates.')),
                ('texts', models.BigIntegerField(default=0, help_text='Distinct texts among the candidates.')),
                ('counts', models.JSONField(default=dict)),
                ('alone', models.JSONField(default=dict)),
                ('corpus', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='minings', to='urcw.corpus')),
                ('created_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['-pk'],
            },
        ),
        migrations.CreateModel(
            name='Candidate',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('row', models.BigIntegerField()),
                ('user_id', models.TextField(blank=True, null=True)),
                ('item_id', models.TextField(blank=True, null=True)),
                ('timestamp', models.BigIntegerField(blank=True, null=True)),
                ('rating', models.FloatField(blank=True, null=True)),
                ('text', models.TextField()),
                ('text_hash', models.CharField(max_length=64)),
                ('keywords', models.JSONField(default=list)),
                ('spans', models.JSONField(default=list)),
                ('mining', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='candidates', to='urcw.mining')),
            ],
            options={
                'indexes': [models.Index(fields=['mining', 'text_hash'], name='candidate_text')],
                'constraints': [models.UniqueConstraint(fields=('mining', 'row'), name='one_candidate_per_row')],
            },
        ),
    ]
