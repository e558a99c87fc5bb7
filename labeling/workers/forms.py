"""The forms that invite and reward workers."""

import uuid

from django import forms

from labeling.fields import MoneyField
from labeling.models import Study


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
