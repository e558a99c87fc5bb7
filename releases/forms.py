from typing import Any

from django import forms

from labeling.models import Batch
from urcw.forms import ReadingForm
from urcw.models import Corpus
from urcw.uploads import FilesField


class NamedForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="A name in use gets its next version.")


class BatchesField(forms.ModelMultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def label_from_instance(self, batch: Any) -> str:
        counts = f"{batch.labelled:,} of {batch.size:,} labelled, {batch.positive:,} positive"
        return f"{batch} (simulated; {counts})" if batch.simulated else f"{batch} ({counts})"


class ExportForm(NamedForm):
    batches = BatchesField(
        Batch.objects.filter(pilot=False, labelled__gt=0).defer("wording", "steering"),
        help_text="Of one study and one corpus. Pilots and batches without labels are left out.",
    )


class ImportForm(NamedForm, ReadingForm):
    file = FilesField(
        label="Rows",
        help_text="A table with user_id, item_id and timestamp, and any of review, rating and "
        "label, such as a published SerenLens CSV. Or the zip of another SerenLab's dataset.",
    )
    item_vectors = FilesField(
        required=False,
        label="Item vectors (optional)",
        help_text="An .npz file with the arrays item_ids and vectors. Without it, training makes "
        "vectors from the text.",
    )
    items = FilesField(required=False, label="Item metadata", help_text="Titles and categories.")
    corpus = forms.ModelChoiceField(
        Corpus.objects.filter(ready=True),
        required=False,
        help_text="Adds metadata and other people's reviews of the same items.",
    )

    advanced = ("items", "corpus")
    prefixes = ("", "items")


class RebuildForm(NamedForm):
    release = FilesField(label="Labels-only release", help_text="Its zip file.")
    corpus = forms.ModelChoiceField(
        Corpus.objects.filter(ready=True), help_text="Your copy of the reviews that it refers to."
    )
