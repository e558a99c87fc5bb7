from collections.abc import Sequence
from typing import Any

from django import forms
from django.conf import settings
from django.template.defaultfilters import filesizeformat

from jobs.errors import UserError
from urcw.core.keywords import PAPER, Query
from urcw.models import Corpus
from urcw.uploads import FilesField

ROLES = {"review": "Text", "user_id": "User", "item_id": "Item", "timestamp": "Time"}
ROLES["rating"] = "Rating"
NO_COLUMN = "-"


class ImportForm(forms.Form):
    name = forms.CharField(max_length=100)
    files = FilesField(multiple=True, label="Reviews")  # type: ignore[assignment]
    items = FilesField(
        required=False,
        label="Item metadata (optional)",
        help_text="Titles and categories, such as Amazon's meta_ file.",
    )
    preview = forms.BooleanField(
        required=False, label="Let me check the columns, even if the format is recognised"
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["files"].help_text = (
            "JSON lines, CSV, TSV or Parquet; plain, gzip, zip or zstd. Put files over "
            f"{filesizeformat(settings.MAX_UPLOAD_BYTES)} in {settings.SERENLAB_INBOX} on the "
            "server, and they will be listed here."
        )


class ColumnsForm(forms.Form):
    """Which of a file's columns plays which role."""

    name = forms.CharField(max_length=100)
    date_order = forms.ChoiceField(
        choices=[
            ("", "As the file shows"),
            ("day-first", "Day first: 31/01/2024"),
            ("month-first", "Month first: 01/31/2024"),
        ],
        required=False,
    )
    encoding = forms.CharField(
        max_length=40, required=False, widget=forms.TextInput({"placeholder": "As the file shows"})
    )

    def __init__(self, *args: Any, names: Sequence[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices = [(NO_COLUMN, "(none)"), *((name, name[:60]) for name in names if name)]
        for role, label in ROLES.items():
            self.fields[role] = forms.ChoiceField(label=label, choices=choices, required=False)
        self.order_fields(["name", *ROLES])

    def reading(self) -> dict[str, Any]:
        """Only the changed columns are named, so that other files may keep their own."""
        data = self.cleaned_data
        changed = [role for role in ROLES if role in self.changed_data and data[role]]
        return {
            "columns": {role: "" if data[role] == NO_COLUMN else data[role] for role in changed},
            "encoding": data["encoding"] or None,
            "date_order": data["date_order"] or None,
        }


class LinesField(forms.CharField):
    """One entry on each line."""

    def __init__(self, rows: int, **options: Any) -> None:
        attrs = {"rows": rows, "spellcheck": "false", "autocapitalize": "off", "wrap": "off"}
        super().__init__(widget=forms.Textarea(attrs), **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        return [line for line in super().clean(value).split("\n") if line.strip()]


class QueryForm(forms.Form):
    """Once valid, it has a `query`."""

    corpus = forms.ModelChoiceField(Corpus.objects.filter(ready=True), empty_label=None)
    keywords = LinesField(
        8,
        initial=PAPER,
        help_text="One on each line. / separates alternatives, * stands for any words in the same "
        "sentence, quotes keep a phrase from being inflected, and re: starts a regex.",
    )
    exclude = LinesField(
        2,
        required=False,
        label="Exclusions",
        help_text='A review with any of these is left out, such as "Serendipity 3".',
    )
    min_rating = forms.FloatField(required=False, label="Lowest rating")
    max_rating = forms.FloatField(required=False, label="Highest rating")
    since = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))
    min_length = forms.IntegerField(required=False, min_value=0, label="Fewest characters")
    max_length = forms.IntegerField(required=False, min_value=0, label="Most characters")

    advanced = ("exclude", "min_rating", "max_rating", "since", "until", "min_length", "max_length")

    def clean(self) -> None:
        if self.errors:
            return
        values = {name: self.cleaned_data[name] for name in ("keywords", *self.advanced)}
        days = {name: values[name].isoformat() for name in ("since", "until") if values[name]}
        try:
            self.query = Query(**values | days)
        except UserError as error:
            raise forms.ValidationError(str(error)) from None
