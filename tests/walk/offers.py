"""Read from a page every request that it offers: its links, and each button of each form."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urldefrag, urlencode, urljoin, urlsplit

NAME = "Ann"
# Long enough for a marketplace to take it as the reason for a rejection.
REASON = "These words stand for whatever a researcher or a worker would write in this box. " * 2

# These leave a phrase whole, as in <strong>3</strong> reviews.
WITHIN_A_PHRASE = {"a", "b", "code", "small", "strong"}


@dataclass(frozen=True)
class Offer:
    address: str
    # None for a link, or for a form that uses GET.
    form: tuple[tuple[str, str], ...] | None = None
    button: tuple[str, str] = ("", "")

    def __str__(self):
        return f"GET {self.address}" if self.form is None else f"POST {self.address} {self.button}"


@dataclass
class Control:
    tag: str
    attributes: dict
    text: str = ""
    options: list = field(default_factory=list)

    @property
    def kind(self):
        default = {"button": "submit", "input": "text"}.get(self.tag, self.tag)
        return self.attributes.get("type", default)


def _values(control, group, eager):
    """What a person would send. An eager one also fills in what is optional."""
    given, kind = control.attributes, control.kind
    wanted = eager or "required" in given
    if kind in ("submit", "button", "reset", "file"):
        return []
    if kind in ("radio", "checkbox"):
        first_of_unanswered = control is group[0] and not any(
            "checked" in other.attributes for other in group
        )
        chosen = "checked" in given or (wanted and first_of_unanswered)
        return [given.get("value", "on")] if chosen else []
    if kind == "select":
        values = [option.get("value", "") for option in control.options]
        chosen = [option.get("value", "") for option in control.options if "selected" in option]
        if wanted and not any(chosen):
            return [value for value in values if value][:1]
        return chosen if chosen or "multiple" in given else values[:1]
    value = control.text.removeprefix("\n") if kind == "textarea" else given.get("value", "")
    if value or not wanted or kind == "hidden":
        return [value]
    return [{"number": given.get("min") or "1", "textarea": REASON}.get(kind, NAME)]


def _filled(controls, eager):
    named = [c for c in controls if c.attributes.get("name") and "disabled" not in c.attributes]
    groups = {}
    for control in named:
        groups.setdefault(control.attributes["name"], []).append(control)
    return [
        (name, value)
        for name, group in groups.items()
        for control in group
        for value in _values(control, group, eager)
    ]


class Page(HTMLParser):
    def __init__(self, address, html):
        super().__init__()
        self.address = address
        self.text = ""
        self._links, self._forms = [], []
        self._controls = self._textarea = None
        # The tags that are open within a preview, whose forms are only for show.
        self._for_show = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.text += " " if tag in WITHIN_A_PHRASE else "|"
        given = {name: value or "" for name, value in attributes}
        if "inert" in given or "data-preview" in given or tag in self._for_show[:1]:
            self._for_show.append(tag)
        if tag in ("a", "iframe") and (target := given.get("href") or given.get("src")):
            self._links.append(target)
        elif tag == "form" and not self._for_show:
            self._controls = []
            self._forms.append((given, self._controls))
        elif self._controls is None:
            return
        elif tag in ("input", "button", "select", "textarea"):
            self._controls.append(Control(tag, given))
            self._textarea = self._controls[-1] if tag == "textarea" else None
        elif tag == "option":
            self._controls[-1].options.append(given)

    def handle_data(self, data):
        self.text += data
        if self._textarea:
            self._textarea.text += data

    def handle_endtag(self, tag):
        self.text += " " if tag in WITHIN_A_PHRASE else "|"
        if tag in self._for_show[-1:]:
            self._for_show.pop()
        if tag == "form":
            self._controls = None
        elif tag == "textarea":
            self._textarea = None

    def _resolve(self, target):
        return urldefrag(urljoin(self.address, target)).url

    def offers(self):
        for target in self._links:
            # A link to "?" clears the query, which urljoin would keep.
            target = urlsplit(self.address).path if target == "?" else target
            yield Offer(self._resolve(target))
        for form, controls in self._forms:
            buttons = [c.attributes for c in controls if c.kind == "submit"]
            posts = form.get("method", "").lower() == "post"
            if not buttons and not posts:
                buttons = [{}]  # Enter sends a search box.
            for button in [button for button in buttons if "disabled" not in button]:
                action = self._resolve(button.get("formaction") or form.get("action", ""))
                pressed = button.get("name", ""), button.get("value", "")
                for eager in (False, True):
                    fields = _filled(controls, eager) + ([pressed] if pressed[0] else [])
                    if posts:
                        yield Offer(action, tuple(fields), pressed)
                    else:
                        yield Offer(f"{action.partition('?')[0]}?{urlencode(fields)}")
