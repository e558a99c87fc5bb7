"""The forms on a submission's page."""

import uuid
from typing import Any

from django import forms

from labeling.fields import MoneyField
from labeling.providers.decisions import MOST_MESSAGE_LENGTH
from labeling.providers.visits import Ground

# A slip of the decimal point cannot be undone once a marketplace has paid it.
MOST_BONUS = 100


def _message(label: str) -> forms.CharField:
    box = forms.Textarea(attrs={"rows": 4})
    return forms.CharField(label=label, max_length=MOST_MESSAGE_LENGTH, widget=box)


class RejectForm(forms.Form):
    ground = forms.ChoiceField(widget=forms.RadioSelect)
    message = _message("What the worker will read")

    def __init__(self, *data: Any, grounds: list[Ground], least: int, **options: Any) -> None:
        super().__init__(*data, **options)
        choices = [(ground.value, ground.label) for ground in grounds]
        self.fields["ground"] = forms.ChoiceField(choices=choices, widget=forms.RadioSelect)
        self.fields["message"].help_text = f"At least {least} characters." if least > 1 else ""


class ReturnForm(forms.Form):
    message = _message("The reason that the worker will read")


class BonusForm(forms.Form):
    amount = MoneyField(most=MOST_BONUS, help_text="The marketplace adds its fee.")
    reason = _message("Reason")
    key = forms.UUIDField(widget=forms.HiddenInput, initial=uuid.uuid4)
