from typing import Any

from django import forms
from django.utils.html import format_html

from labeling.models import Dataset
from modeling.core.config import (
    DEFAULT_MODELS,
    DEVICES,
    LIMITS,
    MODELS,
    NEXT_ITEM,
    OFFLINE_ENCODER,
    SERENDIPITY,
    RunConfig,
    parse_settings,
)
from modeling.core.evaluation.tables import label
from modeling.models import Run

SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def _number(name: str, help_text: str) -> forms.IntegerField:
    low, high = LIMITS[name]
    initial = getattr(RunConfig, name)
    return forms.IntegerField(
        min_value=low,
        max_value=high,
        initial=initial,
        required=initial is not None,
        help_text=help_text,
    )


class DatasetField(forms.ModelChoiceField):
    def label_from_instance(self, obj: Any) -> str:
        simulated = ", simulated" if obj.simulated else ""
        return f"{obj} ({obj.users:,} users, {obj.positive:,} positives{simulated})"


class RunForm(forms.Form):
    """Offers built-in models and encoders only: naming any other would run its code."""

    advanced = (
        "folds",
        "seed",
        "epochs",
        "trials",
        "encoder",
        "dimensions",
        "device",
        "threads",
        "settings",
    )

    dataset = DatasetField(Dataset.objects.filter(ready=True), empty_label=None)
    models = forms.MultipleChoiceField(
        choices=[
            (name, format_html("<span><b>{}</b> {}</span>", label(name), entry.about))
            for name, entry in MODELS.items()
        ],
        initial=DEFAULT_MODELS,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="† Built from a description, without the original paper or code.",
    )
    target = forms.ChoiceField(
        choices=[
            (SERENDIPITY, "Serendipity: find each user's labelled item"),
            (NEXT_ITEM, "Next item: leave-one-out, which needs no labels"),
        ],
        initial=SERENDIPITY,
    )
    folds = _number("folds", "Users are split into this many folds. 1 is a single 80/20 split.")
    seed = _number("seed", "On a CPU, the same seed gives the same numbers.")
    epochs = _number("epochs", "A limit for a quick look. Empty stops on validation users.")
    trials = _number("trials", "How many settings each model may try on validation users.")
    encoder = forms.ChoiceField(
        choices=[
            (OFFLINE_ENCODER, "TF-IDF with SVD (offline)"),
            (SENTENCE_ENCODER, "MiniLM (needs the embeddings extra)"),
        ],
        initial=OFFLINE_ENCODER,
        help_text="Turns reviews into item vectors, unless the dataset brings its own.",
    )
    dimensions = _number("dimensions", "The size of the item vectors.")
    device = forms.ChoiceField(choices=[(name, name) for name in DEVICES], initial="auto")
    threads = _number("threads", "For each fold. Folds share the other cores.")
    settings = forms.CharField(
        required=False,
        max_length=2000,
        widget=forms.Textarea({"rows": 2}),
        help_text="One on each line, such as sasrec.width=128.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A browser shows a list's first choice in place of a value that is not on offer.
        for name in ("dataset", "encoder"):
            field: Any = self.fields[name]
            offered = [str(value) for value, _ in field.choices]
            if name in self.initial and str(self.initial[name]) not in offered:
                field.widget.choices = [("", "Choose one"), *field.choices]

    def options(self) -> dict[str, Any]:
        """The arguments of `start_run`."""
        lines = self.cleaned_data["settings"].splitlines()
        return self.cleaned_data | {"settings": parse_settings(lines)}


def initial_from(config: dict[str, Any]) -> dict[str, Any]:
    lines = [
        f"{model}.{name}={value}"
        for model, changes in config["settings"].items()
        for name, value in changes.items()
        if model in MODELS
    ]
    return config | {"settings": "\n".join(lines)}


def not_cloned(run: Run) -> list[str]:
    """What the form cannot carry over from a run."""
    warnings = []
    if run.dataset.withdrawn:
        warnings.append(f"{run.dataset} was withdrawn. Choose another dataset.")
    left_out = [name for name in run.config["models"] if name not in MODELS]
    if run.config["encoder"] not in (OFFLINE_ENCODER, SENTENCE_ENCODER):
        left_out.append(f"the encoder {run.config['encoder']}")
    if left_out:
        warnings.append(f"This form cannot offer {', '.join(left_out)}. The train command can.")
    return warnings
