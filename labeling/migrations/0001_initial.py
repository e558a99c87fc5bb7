import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import labeling.models.batch
import labeling.models.market
import labeling.models.work


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("urcw", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "key",
                    models.CharField(
                        default=labeling.models.batch.new_token, max_length=40, unique=True
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("draft", "Draft"),
                            ("open", "Open"),
                            ("paused", "Paused"),
                            ("closed", "Closed"),
                        ],
                        default="draft",
                        max_length=10,
                    ),
                ),
                ("state_reason", models.TextField(blank=True)),
                ("simulated", models.BooleanField(default=False)),
                ("pilot", models.BooleanField(default=False)),
                ("seed", models.BigIntegerField(default=0)),
                ("per_keyword", models.BooleanField(default=False)),
                ("wording", models.JSONField(default=dict)),
                ("provider", models.CharField(default="pool", max_length=20)),
                ("provider_options", models.JSONField(default=dict)),
                ("reward_cents", models.PositiveIntegerField()),
                ("fee_cents", models.PositiveIntegerField(default=0)),
                ("currency", models.CharField(max_length=3)),
                ("budget_cents", models.PositiveBigIntegerField(blank=True, null=True)),
                ("committed_cents", models.PositiveBigIntegerField(default=0)),
                ("reviews_per_hit", models.PositiveSmallIntegerField(default=5)),
                ("expected_seconds", models.PositiveIntegerField()),
                ("lease_minutes", models.PositiveIntegerField(default=30)),
                ("quiz", models.BooleanField(default=True)),
                ("gold", models.BooleanField(default=False)),
                (
                    "rule",
                    models.CharField(
                        choices=[
                            ("tiebreak", "Two votes and a tie-break"),
                            ("adaptive", "Adaptive"),
                        ],
                        default="tiebreak",
                        max_length=10,
                    ),
                ),
                ("certainty", models.FloatField(default=0.9)),
                ("max_votes", models.PositiveSmallIntegerField(default=7)),
                ("ranked", models.BooleanField(default=False)),
                ("random_share", models.FloatField(default=0.1)),
                ("wanted_positives", models.PositiveIntegerField(blank=True, null=True)),
                ("examples", models.JSONField(default=list)),
                ("steering", models.JSONField(default=dict)),
                ("size", models.PositiveIntegerField(default=0, verbose_name="reviews")),
                ("labelled", models.PositiveIntegerField(default=0)),
                ("positive", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("published_at", models.DateTimeField(blank=True, null=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "mining",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="batches",
                        to="urcw.mining",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "batches",
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Study",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "title",
                    models.CharField(
                        help_text="Heads each page, and marketplace listings.",
                        max_length=120,
                        verbose_name="title for workers",
                    ),
                ),
                (
                    "question",
                    models.CharField(help_text="Asked of each review: yes or no.", max_length=300),
                ),
                (
                    "instructions",
                    models.TextField(help_text="Plain text. An empty line starts a paragraph."),
                ),
                (
                    "consent",
                    models.TextField(
                        help_text="After a change, workers agree again for batches published later.",
                        verbose_name="consent text",
                    ),
                ),
                ("consent_version", models.PositiveIntegerField(default=1)),
                (
                    "contact",
                    models.CharField(
                        blank=True,
                        help_text="Who workers can write to. Shown on every page.",
                        max_length=300,
                    ),
                ),
                (
                    "protocol",
                    models.CharField(
                        blank=True,
                        help_text="From your review board.",
                        max_length=100,
                        verbose_name="protocol number",
                    ),
                ),
                (
                    "currency",
                    models.CharField(
                        choices=[
                            ("USD", "US dollars"),
                            ("GBP", "Pounds sterling"),
                            ("EUR", "Euros"),
                        ],
                        default="USD",
                        max_length=3,
                    ),
                ),
                ("budget_cents", models.PositiveBigIntegerField(default=10000)),
                ("committed_cents", models.PositiveBigIntegerField(default=0)),
                (
                    "quiz_pass_percent",
                    models.PositiveSmallIntegerField(default=75, verbose_name="quiz pass mark (%)"),
                ),
                (
                    "max_hits",
                    models.PositiveIntegerField(
                        default=100,
                        help_text="The most one person may do. 0 means no cap.",
                        verbose_name="HITs per worker",
                    ),
                ),
                (
                    "block_after",
                    models.PositiveSmallIntegerField(
                        default=2,
                        help_text="Blocks a worker who has failed this many HITs, if that is over a quarter of their work, or who has missed more gold reviews than this and over a third of those shown. 0 never blocks.",
                        verbose_name="failures before blocking",
                    ),
                ),
                (
                    "min_seconds",
                    models.PositiveSmallIntegerField(
                        default=4,
                        help_text="A faster HIT is flagged for you to look at. It still counts and is paid.",
                        verbose_name="least seconds per review",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "verbose_name_plural": "studies",
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Listing",
            fields=[
                (
                    "batch",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="listing",
                        serialize=False,
                        to="labeling.batch",
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        default=labeling.models.market.new_key, max_length=32, unique=True
                    ),
                ),
                ("endpoint", models.CharField(blank=True, max_length=300)),
                ("account", models.CharField(blank=True, max_length=300)),
                ("public_url", models.CharField(blank=True, max_length=300)),
                ("workspace", models.CharField(blank=True, max_length=100)),
                ("filters", models.JSONField(default=list)),
                ("ref", models.CharField(blank=True, max_length=100)),
                ("blocklist", models.CharField(blank=True, max_length=100)),
                ("excluded", models.JSONField(default=list)),
                ("status", models.CharField(blank=True, max_length=30)),
                ("total_places", models.PositiveIntegerField(default=0)),
                ("stopped", models.BooleanField(default=False)),
                ("balance_cents", models.BigIntegerField(null=True)),
                ("synced_at", models.DateTimeField(null=True)),
                ("reconciled_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(blank=True)),
                ("holder", models.CharField(blank=True, max_length=32)),
                ("held_until", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("action", models.CharField(max_length=20)),
                ("subject", models.CharField(db_index=True, max_length=100)),
                ("cents", models.PositiveBigIntegerField(default=0)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("unknown", "Unknown"),
                            ("done", "Done"),
                            ("not_done", "Not done"),
                        ],
                        default="unknown",
                        max_length=8,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="calls",
                        to="labeling.batch",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Place",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "token",
                    models.CharField(
                        default=labeling.models.market.new_key, max_length=32, unique=True
                    ),
                ),
                ("ref", models.CharField(blank=True, max_length=100)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("sending", "Being published"),
                            ("open", "Open"),
                            ("closing", "Withdrawn, but a worker may hold it"),
                            ("filled", "Filled"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        default="sending",
                        max_length=10,
                    ),
                ),
                ("changed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("checked_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="places",
                        to="labeling.batch",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text_hash", models.CharField(max_length=64)),
                ("found_by", models.CharField(max_length=800)),
                (
                    "tier",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Disputed"), (1, "Started"), (2, "Fresh"), (3, "Later")],
                        default=2,
                    ),
                ),
                ("priority", models.FloatField()),
                ("score", models.FloatField(null=True)),
                (
                    "chosen",
                    models.CharField(
                        choices=[("random", "Random"), ("ranked", "Ranked")],
                        default="random",
                        max_length=6,
                    ),
                ),
                ("wanted", models.PositiveSmallIntegerField()),
                ("held", models.PositiveSmallIntegerField(default=0)),
                ("seen", models.PositiveIntegerField(default=0)),
                ("votes", models.PositiveSmallIntegerField(default=0)),
                ("yeses", models.PositiveSmallIntegerField(default=0)),
                ("first_yeses", models.PositiveSmallIntegerField(null=True)),
                ("flags", models.PositiveIntegerField(default=0)),
                ("override", models.BooleanField(null=True)),
                ("label", models.BooleanField(null=True)),
                (
                    "origin",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("agreement", "Agreement"),
                            ("tiebreak", "Tie-break"),
                            ("adaptive", "Adaptive rule"),
                            ("researcher", "Researcher"),
                        ],
                        max_length=10,
                    ),
                ),
                ("probability", models.FloatField(null=True)),
                ("labelled_minute", models.IntegerField(null=True)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reviews",
                        to="labeling.batch",
                    ),
                ),
                (
                    "candidate",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="urcw.candidate",
                    ),
                ),
                (
                    "taken_in",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="labeling.study",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Question",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("quiz", "Entry quiz"), ("check", "Quality check")], max_length=5
                    ),
                ),
                ("prompt", models.TextField(verbose_name="question")),
                ("right", models.CharField(max_length=500, verbose_name="right answer")),
                (
                    "wrong",
                    models.TextField(help_text="One on each line.", verbose_name="wrong answers"),
                ),
                (
                    "explanation",
                    models.TextField(
                        blank=True, help_text="Shown after a wrong answer in the quiz."
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="questions",
                        to="labeling.study",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Gold",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(verbose_name="review")),
                ("text_hash", models.CharField(max_length=64)),
                ("spans", models.JSONField(default=list)),
                ("answer", models.BooleanField(default=False, verbose_name="the answer is yes")),
                ("active", models.BooleanField(default=True)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="gold",
                        to="labeling.study",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Example",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(verbose_name="review")),
                ("answer", models.BooleanField(default=False, verbose_name="the answer is yes")),
                ("explanation", models.TextField()),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="examples",
                        to="labeling.study",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Enrolment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("provisional", models.BooleanField(default=False)),
                ("consent_version", models.PositiveIntegerField(default=0)),
                ("consents", models.JSONField(default=list)),
                ("withdrawn_at", models.DateTimeField(blank=True, null=True)),
                ("quiz_tries", models.PositiveSmallIntegerField(default=0)),
                ("quiz_passed", models.BooleanField(default=False)),
                ("quiz_missed", models.JSONField(default=list)),
                ("blocked", models.BooleanField(default=False)),
                ("blocked_reason", models.CharField(blank=True, max_length=300)),
                ("discarded", models.BooleanField(default=False)),
                ("hits", models.PositiveIntegerField(default=0, verbose_name="HITs")),
                ("failed", models.PositiveIntegerField(default=0, verbose_name="failed checks")),
                ("too_fast", models.PositiveIntegerField(default=0)),
                ("gold_right", models.PositiveIntegerField(default=0)),
                ("gold_wrong", models.PositiveIntegerField(default=0)),
                ("seconds", models.PositiveIntegerField(default=0)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="enrolments",
                        to="labeling.study",
                    ),
                ),
            ],
            options={
                "verbose_name": "worker",
            },
        ),
        migrations.AddField(
            model_name="batch",
            name="study",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="batches",
                to="labeling.study",
            ),
        ),
        migrations.CreateModel(
            name="Visit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "token",
                    models.CharField(
                        default=labeling.models.batch.new_token, max_length=40, unique=True
                    ),
                ),
                ("assignment", models.CharField(blank=True, db_index=True, max_length=100)),
                ("verified", models.BooleanField(default=True)),
                (
                    "receipt",
                    models.CharField(default=labeling.models.batch.new_token, max_length=40),
                ),
                ("revoked", models.BooleanField(default=False)),
                ("stopped", models.CharField(blank=True, max_length=20)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "batch",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="visits",
                        to="labeling.batch",
                    ),
                ),
                (
                    "enrolment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="visits",
                        to="labeling.enrolment",
                    ),
                ),
                (
                    "place",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="visits",
                        to="labeling.place",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Hit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("leased", "Leased"),
                            ("expired", "Expired"),
                            ("returned", "Returned"),
                            ("pending", "Submitted, not yet confirmed"),
                            ("done", "Submitted"),
                            ("void", "Not confirmed by the marketplace"),
                        ],
                        default="leased",
                        max_length=10,
                    ),
                ),
                ("items", models.JSONField()),
                ("checks", models.JSONField()),
                ("holding", models.BooleanField(default=True)),
                ("reserved_cents", models.PositiveIntegerField(default=0)),
                ("leased_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("due_at", models.DateTimeField(null=True)),
                ("submitted_at", models.DateTimeField(null=True)),
                ("answers", models.JSONField(default=list)),
                ("flagged", models.JSONField(default=list)),
                ("picks", models.JSONField(default=list)),
                ("comment", models.TextField(blank=True)),
                ("seconds", models.PositiveIntegerField(null=True)),
                ("checks_missed", models.PositiveSmallIntegerField(default=0)),
                ("gold_right", models.BooleanField(null=True)),
                ("too_fast", models.BooleanField(default=False)),
                ("judged", models.PositiveSmallIntegerField(default=0)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="hits",
                        to="labeling.batch",
                    ),
                ),
                (
                    "gold",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="hits",
                        to="labeling.gold",
                    ),
                ),
                (
                    "visit",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="hits",
                        to="labeling.visit",
                    ),
                ),
            ],
            options={
                "verbose_name": "HIT",
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("provider", models.CharField(max_length=20)),
                ("ref", models.CharField(max_length=200, verbose_name="name or id")),
                (
                    "pseudonym",
                    models.CharField(
                        default=labeling.models.work.new_pseudonym, max_length=20, unique=True
                    ),
                ),
                ("simulated", models.BooleanField(default=False)),
                ("erased", models.BooleanField(default=False)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("provider", "ref", "simulated"), name="one_worker"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Payment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("assignment", models.CharField(blank=True, max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[("reward", "Reward"), ("bonus", "Bonus")],
                        default="reward",
                        max_length=6,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("undecided", "Needs your decision"),
                            ("owed", "Owed"),
                            ("sending", "Sending"),
                            ("unknown", "Outcome unknown"),
                            ("failed", "Failed"),
                            ("paid", "Paid"),
                            ("declined", "Not paid"),
                        ],
                        default="owed",
                        max_length=10,
                    ),
                ),
                ("cents", models.PositiveIntegerField()),
                ("fee_cents", models.PositiveIntegerField(default=0)),
                ("key", models.UUIDField(default=uuid.uuid4)),
                ("note", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("refusals", models.PositiveIntegerField(default=0)),
                ("retry_at", models.DateTimeField(null=True)),
                ("payout", models.PositiveIntegerField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("paid_at", models.DateTimeField(null=True)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="payments",
                        to="labeling.batch",
                    ),
                ),
                (
                    "hit",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="payments",
                        to="labeling.hit",
                    ),
                ),
                (
                    "worker",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="payments",
                        to="labeling.worker",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Judgement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("answer", models.BooleanField(null=True)),
                (
                    "standing",
                    models.CharField(
                        choices=[
                            ("eligible", "Eligible"),
                            ("failed_checks", "Failed"),
                            ("blocked", "Blocked"),
                            ("skipped", "Skipped"),
                        ],
                        max_length=15,
                    ),
                ),
                ("discarded", models.BooleanField(default=False)),
                ("counted", models.BooleanField(default=False)),
                ("flagged", models.BooleanField(default=False)),
                (
                    "hit",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="judgements",
                        to="labeling.hit",
                    ),
                ),
                (
                    "review",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="judgements",
                        to="labeling.review",
                    ),
                ),
                (
                    "worker",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="judgements",
                        to="labeling.worker",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="hit",
            name="worker",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="hits",
                to="labeling.worker",
            ),
        ),
        migrations.AddField(
            model_name="enrolment",
            name="worker",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="enrolments",
                to="labeling.worker",
            ),
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="when"),
                ),
                ("by", models.CharField(max_length=150, verbose_name="who")),
                ("action", models.CharField(max_length=30)),
                ("detail", models.TextField(blank=True)),
                (
                    "batch",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="labeling.batch",
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="labeling.study",
                    ),
                ),
                (
                    "worker",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="labeling.worker",
                    ),
                ),
            ],
            options={
                "verbose_name": "audit entry",
                "verbose_name_plural": "audit trail",
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Assignment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ref", models.CharField(max_length=100)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("working", "Working"),
                            ("submitted", "Awaiting review"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("returned", "Returned"),
                            ("timed_out", "Timed out"),
                        ],
                        max_length=10,
                    ),
                ),
                ("genuine", models.BooleanField(default=True)),
                ("submitted_at", models.DateTimeField(null=True)),
                ("seconds", models.PositiveIntegerField(null=True)),
                ("auto_approves_at", models.DateTimeField(null=True)),
                ("return_requested", models.BooleanField(default=False)),
                ("pay_at", models.DateTimeField(null=True)),
                (
                    "order",
                    models.CharField(
                        blank=True,
                        choices=[("reject", "Reject"), ("return", "Ask to return")],
                        max_length=6,
                    ),
                ),
                ("ground", models.CharField(blank=True, max_length=20)),
                ("message", models.TextField(blank=True)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="assignments",
                        to="labeling.batch",
                    ),
                ),
                (
                    "place",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="assignment",
                        to="labeling.place",
                    ),
                ),
                (
                    "worker",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="assignments",
                        to="labeling.worker",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Dataset",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("version", models.PositiveIntegerField(default=1)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("exported", "Exported from batches"),
                            ("imported", "Imported from a file"),
                            ("rebuilt", "Rebuilt from a labels-only release"),
                        ],
                        default="exported",
                        max_length=10,
                    ),
                ),
                ("ready", models.BooleanField(default=False)),
                ("simulated", models.BooleanField(default=False)),
                ("folder", models.CharField(blank=True, max_length=200)),
                ("files", models.JSONField(default=list)),
                ("manifest", models.JSONField(default=dict)),
                ("checksum", models.CharField(blank=True, max_length=64)),
                ("reviews", models.PositiveBigIntegerField(default=0)),
                ("users", models.PositiveBigIntegerField(default=0)),
                ("items", models.PositiveBigIntegerField(default=0)),
                ("positive", models.PositiveBigIntegerField(default=0)),
                ("has_vectors", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "batches",
                    models.ManyToManyField(
                        blank=True, related_name="datasets", to="labeling.batch"
                    ),
                ),
                (
                    "corpus",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="datasets",
                        to="urcw.corpus",
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("name", "version"), name="one_dataset_per_version"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Difference",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.CharField(max_length=400)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("dismissed", models.BooleanField(default=False)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="differences",
                        to="labeling.batch",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("batch", "text"), name="one_difference")
                ],
            },
        ),
        migrations.CreateModel(
            name="SnippetMark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("text_hash", models.CharField(max_length=64)),
                ("text", models.TextField()),
                ("answer", models.BooleanField()),
                (
                    "created_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="labeling.study",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("study", "text_hash"), name="one_mark_per_text")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(
                condition=models.Q(("wanted__gt", models.F("held"))),
                fields=["batch", "tier", "priority"],
                name="review_with_free_slot",
            ),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.UniqueConstraint(
                fields=("text_hash", "batch"), name="one_review_per_text"
            ),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.UniqueConstraint(
                fields=("text_hash", "taken_in"), name="judged_once_per_study"
            ),
        ),
        migrations.AddConstraint(
            model_name="gold",
            constraint=models.UniqueConstraint(fields=("study", "text_hash"), name="one_gold_text"),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("kind", "reward")), fields=("hit",), name="one_reward_per_hit"
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("kind", "reward"), models.Q(("assignment", ""), _negated=True)),
                fields=("batch", "assignment"),
                name="one_reward_per_assignment",
            ),
        ),
        migrations.AddConstraint(
            model_name="judgement",
            constraint=models.UniqueConstraint(
                fields=("review", "worker"), name="one_judgement_per_worker"
            ),
        ),
        migrations.AddConstraint(
            model_name="judgement",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("counted", False),
                    models.Q(("answer__isnull", False), ("standing", "eligible")),
                    _connector="OR",
                ),
                name="only_eligible_judgements_count",
            ),
        ),
        migrations.AddIndex(
            model_name="hit",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="hit_due"
            ),
        ),
        migrations.AddIndex(
            model_name="hit",
            index=models.Index(
                condition=models.Q(("holding", True)), fields=["worker"], name="hit_holding"
            ),
        ),
        migrations.AddConstraint(
            model_name="hit",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "leased")),
                fields=("worker", "visit"),
                name="one_lease_per_visit",
            ),
        ),
        migrations.AddConstraint(
            model_name="hit",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("holding", False), ("state__in", ["leased", "pending"]), _connector="OR"
                ),
                name="only_live_hits_hold_slots",
            ),
        ),
        migrations.AddConstraint(
            model_name="enrolment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("provisional", False)),
                fields=("worker", "study"),
                name="one_enrolment",
            ),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.UniqueConstraint(
                fields=("batch", "ref"), name="one_assignment_per_ref"
            ),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.CheckConstraint(
                condition=models.Q(("ground", ""), ("order", "reject"), _negated=True),
                name="rejection_has_a_ground",
            ),
        ),
    ]
