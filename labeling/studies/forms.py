"""The forms that make and edit a study."""

from typing import Any

from django import forms
from django.utils.text import normalize_newlines

from jobs.errors import UserError
from labeling.fields import MoneyField
from labeling.models import Example, Gold, Question, Study
from labeling.studies.services import has_answer_keys
from urcw.core.keywords import Query, find_spans


def _rows(**rows: int) -> dict[str, forms.Textarea]:
    return {name: forms.Textarea({"rows": count}) for name, count in rows.items()}


class BudgetForm(forms.Form):
    budget_cents = MoneyField(
        label="The study's budget",
        help_text="The most that all its real batches together may spend.",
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
                label="The examples, quiz, gold reviews and cues were made for the old question",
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
