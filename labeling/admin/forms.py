"""The researcher's forms for studies, batches and workers."""

import uuid
from typing import Any

from django import forms
from django.utils.text import normalize_newlines

from jobs.errors import UserError
from labeling.forms import MoneyField, TermsForm
from labeling.models import Example, Gold, Question, Study
from labeling.providers.registry import PROVIDERS
from labeling.services.simulation import Crowd
from labeling.services.studies import has_answer_keys
from urcw.core.keywords import Query, find_spans
from urcw.forms import ReadingForm
from urcw.models import Mining
from urcw.uploads import FilesField


def _rows(**rows: int) -> dict[str, forms.Textarea]:
    return {name: forms.Textarea({"rows": count}) for name, count in rows.items()}


class NewBatchForm(TermsForm, ReadingForm):
    """A provider's options are fields too, named PROVIDER__OPTION and shown when it is chosen."""

    name = forms.CharField(max_length=100)
    mining = forms.ModelChoiceField(
        Mining.objects.filter(ready=True).select_related("corpus"),
        label="Candidates",
        empty_label=None,
        help_text="A text that the study has already sent to workers is not drawn again.",
    )
    study = forms.ModelChoiceField(Study.objects.all(), empty_label="Choose a study")
    examples = FilesField(
        label="Labelled examples for the ranker",
        required=False,
        help_text="Optional: a file with the columns review and label, such as an earlier study's.",
    )

    prefixes = ["examples"]
    first = ["name", "mining", "study", "size", "reward_cents", "pilot", "provider"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        extra = {}
        for provider, found in PROVIDERS.items():
            if not found.options_form:
                continue
            for name, field in found.options_form().fields.items():
                field.widget.attrs["data-when"] = f"provider={provider}"
                if self.data.get("provider") != provider:
                    field.required = False
                extra[f"{provider}__{name}"] = field
        self.fields |= extra
        self.order_fields([*self.first, *extra])
        self.advanced = [name for name in self.fields if name not in [*self.first, *extra]]

    def terms(self) -> dict[str, Any]:
        data = self.cleaned_data
        prefix = f"{data['provider']}__"
        options = {n.removeprefix(prefix): v for n, v in data.items() if n.startswith(prefix)}
        return {name: data[name] for name in TermsForm.base_fields} | {"provider_options": options}


class ExtendForm(forms.Form):
    size = forms.IntegerField(
        label="More reviews",
        min_value=1,
        required=False,
        help_text="Left empty, all that are left.",
    )


class BudgetForm(forms.Form):
    budget_cents = MoneyField(
        label="The study's budget",
        help_text="The most that all its real batches together may spend.",
    )


class TopUpForm(BudgetForm):
    cap = MoneyField(label="Cap for this batch", required=False, help_text="Left empty, no cap.")


class CrowdForm(ReadingForm):
    workers = forms.IntegerField(label="Workers at once", initial=Crowd.workers)
    accuracy = forms.FloatField(
        initial=Crowd.accuracy, help_text="An attentive worker's chance of a right answer."
    )
    careless = forms.FloatField(
        initial=Crowd.careless, help_text="The share of workers who click at random."
    )
    seed = forms.IntegerField(initial=Crowd.seed)
    truth = FilesField(
        label="Right answers",
        required=False,
        help_text="Optional: a file with the columns review and label. Any other review gets a "
        "seeded answer, which is yes at the paper's rate of 25.6%.",
    )


class NewStudyForm(forms.Form):
    name = forms.CharField(max_length=100)
    like = forms.ModelChoiceField(
        Study.objects.all(),
        label="Start from",
        required=False,
        empty_label="The serendipity wording",
        help_text="You can then edit all of it, so any yes-or-no question about reviews will do.",
    )


class TextForm(forms.ModelForm):
    """Browsers send CR LF, which would make an untouched text look changed."""

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data.items()
        return {k: normalize_newlines(v) if isinstance(v, str) else v for k, v in data}


class StudyForm(TextForm):
    quiz_pass_percent = forms.IntegerField(label="Quiz pass mark (%)", min_value=1, max_value=100)
    advanced = ["name", "currency", "quiz_pass_percent", "max_hits", "block_after", "min_seconds"]

    class Meta:
        model = Study
        fields = [
            *("title", "question", "instructions", "consent", "contact", "protocol", "name"),
            *("currency", "quiz_pass_percent", "max_hits", "block_after", "min_seconds"),
        ]
        widgets = _rows(instructions=12, consent=12)

    def __init__(self, *args: Any, **options: Any) -> None:
        """A changed question brings up one more field, which must be answered."""
        super().__init__(*args, **options)
        if self.is_bound and "question" in self.changed_data and has_answer_keys(self.instance):
            self.fields["drop_answer_keys"] = forms.TypedChoiceField(
                label="The examples, the quiz and any gold reviews were made for the old question",
                choices=[
                    ("drop", "Remove them: this is another question"),
                    ("keep", "Keep them: I only reworded it"),
                ],
                coerce=lambda choice: choice == "drop",
                widget=forms.RadioSelect,
                error_messages={"required": "Nothing is saved yet. Choose one, and save again."},
            )
            self.order_fields(["drop_answer_keys"])

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if data.get("drop_answer_keys") and data.get("instructions") == self.instance.instructions:
            raise forms.ValidationError({"instructions": "These still explain the old question."})
        return data

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if Study.objects.filter(name__iexact=name).exclude(pk=self.instance.pk).exists():
            raise forms.ValidationError("Another study has this name.")
        return name


class ExampleForm(TextForm):
    class Meta:
        model = Example
        fields = ["text", "answer", "explanation"]
        widgets = _rows(text=5, explanation=2)


class QuestionForm(TextForm):
    class Meta:
        model = Question
        fields = ["prompt", "right", "wrong", "explanation"]
        widgets = _rows(prompt=3, wrong=4, explanation=2)

    def clean_wrong(self) -> str:
        wrong: str = self.cleaned_data["wrong"]
        options = Question(right=self.cleaned_data.get("right", ""), wrong=wrong).options
        if len(set(options)) < len(options) or len(options) > 9:
            raise forms.ValidationError("Give at most eight wrong answers, all different.")
        return wrong


class GoldForm(TextForm):
    keyword = forms.CharField(
        label="Words to highlight",
        help_text="Every other review has its keyword highlighted, so without one it stands out.",
    )

    class Meta:
        model = Gold
        fields = ["text", "answer"]
        widgets = _rows(text=6)

    def spans(self) -> list[list[int]]:
        data = self.cleaned_data
        if spans := find_spans(Query.from_json({"keywords": [data["keyword"]]}), data["text"]):
            return spans
        raise UserError("The words to highlight are not in the review.")


class InviteForm(forms.Form):
    study = forms.ModelChoiceField(Study.objects.all(), empty_label="Choose a study")
    names = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 6}),
        help_text="One name on each line, or e-mail addresses with commas between them. "
        "Payout sheets use them; exports do not.",
    )
    count = forms.IntegerField(
        label="Or, without names, this many links", min_value=1, initial=3, required=False
    )


class BonusForm(forms.Form):
    cents = MoneyField(label="Amount", most=1000)
    reason = forms.CharField(max_length=300)
    key = forms.UUIDField(initial=uuid.uuid4, widget=forms.HiddenInput)
