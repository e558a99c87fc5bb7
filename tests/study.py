"""A small study, and a worker who does it over HTTP, for tests and drills of a whole site."""

import html
import json
import random
import re
import zlib
from urllib.parse import urlsplit

GENRES = ["mystery", "romance", "history", "fantasy"]
FORM = re.compile(r'<form method="post" action="([^"]+)"')
REVIEW = re.compile(r'<p class="text quote"[^>]*>(.*?)</p>', re.DOTALL)
CHECK = re.compile(r"<fieldset[^>]*>\s*<legend>([^<]*)</legend>(.*?)</fieldset>", re.DOTALL)
OPTION = re.compile(r'name="(q\d+)" value="(\d+)"[^>]*> ([^<]*)<')


def write_reviews(path, users=40, items=150, word="pick"):
    """Histories of twelve reviews. Each user's last two match the paper's keywords."""
    rng = random.Random(0)
    with path.open("w") as file:
        for user in range(users):
            for step, item in enumerate(rng.sample(range(items), 12)):
                start = "I stumbled upon this" if step >= 10 else "A solid"
                review = {
                    "user_id": f"u{user}",
                    "item_id": f"i{item}",
                    "timestamp": 1_500_000_000 + 86_400 * step,
                    "review": f"{start} {GENRES[item % 4]} ☕ x<y, my {word} {user}-{step}.",
                    "rating": rng.randint(1, 5),
                }
                print(json.dumps(review), file=file)
    return path


def truth(text):
    return zlib.crc32(text.encode()) % 5 < 3


class Annotator:
    """Passes the checks and answers by `truth`. `client` is httpx's or Django's.

    `acknowledged` maps each HIT whose submission the server confirmed to the answers sent.
    """

    def __init__(self, client, link, checks, slips=0.0):
        self.client, self.home = client, urlsplit(link).path
        self.right = {check["prompt"]: check["options"][0] for check in checks}
        self.slips, self.rng = slips, random.Random(link)
        self.acknowledged = {}

    def _open(self, path):
        reply = self.client.get(path)
        if reply.status_code == 303:
            return self._open(reply.headers["Location"])
        assert reply.status_code == 200, reply.status_code
        return reply.text

    def _send(self, path, form):
        status = self.client.post(path, data=form).status_code
        assert status == 303, status

    def start(self):
        """Go as far as the page of a HIT, and return it. None if there is no work."""
        for _ in range(5):
            page = self._open(self.home)
            if REVIEW.search(page) and 'name="r0"' in page:
                return page
            if not (form := FORM.search(page)):
                break
            self.client.post(form[1], data={"agree": 1})
        return None

    def do_hit(self):
        """Returns whether there was a HIT to do."""
        if not (page := self.start()):
            return False
        quotes = REVIEW.findall(page[FORM.search(page).start() :])
        texts = [html.unescape(re.sub("<[^>]+>", "", quote)) for quote in quotes]
        answers = [truth(text) != (self.rng.random() < self.slips) for text in texts]
        form = {f"r{at}": "yes" if answer else "no" for at, answer in enumerate(answers)}
        for prompt, options in CHECK.findall(page):
            for name, value, option in OPTION.findall(options):
                if html.unescape(option) == self.right[html.unescape(prompt)]:
                    form[name] = value
        action = FORM.search(page)[1]
        self._send(action, form)
        self.acknowledged[int(action.split("/")[-2])] = answers
        return True


def work_until_done(annotators):
    while any([annotator.do_hit() for annotator in annotators]):  # noqa: C419 (all take a turn)
        pass


def begin_study(command, folder):
    """Import, publish a real batch named "live", and return three workers' links."""
    command("import_corpus", "books", write_reviews(folder / "reviews.jsonl"))
    command("create_batch", "live", "--corpus", "books", "--no-quiz", "--publish")
    return list(command("invite", "Ann", "Bo", "Cy")["links"].values())
