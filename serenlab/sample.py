"""A small corpus of made-up book reviews, with the right answer for each.

Each reader favours one genre and makes their lucky finds in the next, so a model has something
to learn.
"""

import csv
import json
import random
from pathlib import Path
from typing import NamedTuple

GENRES = {
    "mystery": "detective alibi inquest clue witness motive",
    "space": "starship orbit colony android nebula airlock",
    "cooking": "recipe pastry broth skillet spice sourdough",
    "history": "empire treaty archive dynasty siege chronicle",
    "gardening": "orchard seedling compost hedge greenhouse meadow",
    "fantasy": "dragon quest wizard kingdom prophecy rune",
    "travel": "harbour railway passport market island caravan",
    "music": "symphony ballad chord orchestra encore melody",
}
NOUNS = ["Secret", "Year", "Book", "Story", "Shadow", "Return", "Art"]
OPINIONS = {
    2: ["It dragged, and I skipped whole chapters.", "Not what the cover promised."],
    3: ["Decent, though the middle is slow.", "Some good parts and some filler."],
    4: ["Well written and hard to put down.", "I would gladly read more by this author."],
    5: ["The best thing I have read all year.", "I loved it, and have lent it out twice."],
}
LUCKY = [
    "I stumbled upon this while looking for a {usual} book, and I am so glad I did.",
    "I found it by chance on a café shelf. I never read {genre}, but it won me over.",
    "Pure serendipity: the library sent the wrong book, and it opened up a new world.",
    "I bought this by accident in place of a {usual} book. What a happy mistake!",
    "A friend left it behind, and I discovered it by chance. Now I want more {genre}.",
]
# No keyword of the paper finds these.
UNKEYED = [
    "It was in the bargain bin, and I took it on a whim. Who knew that I would love {genre}?",
    "Someone had left it on the train. I had never heard of it, and could not put it down.",
    "It came in a box of {usual} books from a yard sale. What a lucky find!",
    "The power was out, and it was the only book in our rented cabin. Now I read {genre}.",
]
MISLEADING = [
    "In chapter two the narrator stumbles upon a hidden {word}.",
    "The author believes that serendipity rules our lives, and says so on every page.",
    "The hero finds the {word} by chance, which felt too convenient.",
    "I stumbled on a misprint on almost every page.",
    "I had waited months for this. Its theme is serendipity, as in the rest of the series.",
]


class Sample(NamedTuple):
    reviews: Path
    items: Path
    truth: Path


def write_sample(folder: Path, readers: int = 300, seed: int = 0) -> Sample:
    rng, genres = random.Random(seed), list(GENRES)
    books = {
        genre: [
            (f"B{shelf}{row}{column}", f"The {noun} of the {word.title()}")
            for row, word in enumerate(GENRES[genre].split())
            for column, noun in enumerate(NOUNS)
        ]
        for shelf, genre in enumerate(genres)
    }
    reviews, truth = [], {}
    for reader in range(readers):
        usual, other = genres[reader % len(genres)], genres[(reader + 1) % len(genres)]
        shelf = [(usual, book) for book in rng.sample(books[usual], rng.randint(9, 16))]
        lucky_at = rng.randrange(5, len(shelf)) if rng.random() < 0.45 else None
        if lucky_at:
            shelf[lucky_at] = (other, rng.choice(books[other]))
        moment = 1_500_000_000 + rng.randrange(10**7)
        for at, (genre, (item, title)) in enumerate(shelf):
            one, two, three = rng.sample(GENRES[genre].split(), 3)
            rating = 5 if at == lucky_at else rng.choice([2, 3, 4, 4, 5])
            text = f"“{title}” is a {genre} book about the {one} and the {two}. "
            hints = LUCKY if at == lucky_at else MISLEADING if rng.random() < 0.06 else None
            if hints:
                text += rng.choice(hints).format(usual=usual, genre=genre, word=three) + " "
            text += rng.choice(OPINIONS[rating])
            truth[text] = int(at == lucky_at)
            moment += rng.randrange(86_400, 40 * 86_400)
            who = {"reviewerID": f"R{reader:04}", "asin": item, "unixReviewTime": moment}
            reviews.append(who | {"overall": rating, "reviewText": text})
        # A generator of its own leaves the other reviews as an earlier demo imported them.
        late = random.Random(f"{seed} {reader}")
        if not lucky_at and late.random() < 0.4:
            item, title = late.choice(books[other])
            hint = late.choice(UNKEYED).format(usual=usual, genre=other)
            text = f"“{title}” is a {other} book. {hint} {late.choice(OPINIONS[5])}"
            truth[text] = 1
            who = {"reviewerID": f"R{reader:04}", "asin": item, "unixReviewTime": moment + 86_400}
            reviews.append(who | {"overall": 5, "reviewText": text})

    items = [
        {"asin": item, "title": title, "categories": [["Books", genre.title()]]}
        for genre in genres
        for item, title in books[genre]
    ]
    sample = Sample(folder / "reviews.jsonl", folder / "items.jsonl", folder / "truth.csv")
    sample.reviews.write_text("".join(json.dumps(review) + "\n" for review in reviews))
    sample.items.write_text("".join(json.dumps(item) + "\n" for item in items))
    with sample.truth.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("review", "label"), *truth.items()])
    return sample
