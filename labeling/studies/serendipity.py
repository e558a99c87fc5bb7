"""The wording of the study that SerenLab ships with. Researchers can edit all of it."""

TITLE = "Read short reviews: was it a lucky find?"

QUESTION = "Did the reviewer come upon this item by chance, and value it?"

INSTRUCTIONS = """\
You will read a few product reviews. For each, tell us whether it describes a lucky find.

Answer Yes only if both of these are true:
1. Chance. The reviewer was not looking for this item. They ran into it, picked it on a whim, \
or got it by mistake.
2. Value. They were glad of it: they enjoyed it, learnt from it, or found it useful.

Answer No if either is missing. Answer No, too, when the chance belongs to someone else, such as \
a character in a story, or when the words are only part of a title.

The highlighted words are why we picked the review. They often mislead, so read around them."""

CONSENT = """\
This is a research study about how people discover books, films and other products. You will \
read reviews that customers published online, and answer one question about each.

You must be 18 or older. Taking part is your choice. The reviews are real, so a few may be rude \
or upsetting: you can skip any of them, and your pay stays the same.

We store your worker id or the name on your invitation, your answers, their times, and any \
comment you leave. Your answers may be published for research under a random code, without your \
id or name.

You can withdraw at any time with the link at the foot of each page, and keep what you have \
earned. You can ask us to remove your answers until they have been published."""

# Review, answer, explanation. These reviews are made up.
EXAMPLES = [
    (
        "I stumbled upon this while hunting for a cookbook. I never read history, but I finished "
        "it in two nights and have ordered the author's other three.",
        True,
        "The reviewer was after something else, and loved what they found.",
    ),
    (
        "Bought by accident: I clicked the wrong film. What a happy mistake. It is now the one we "
        "watch every winter.",
        True,
        "A mistake led to the item, and it became a favourite.",
    ),
    (
        "Two children stumble upon a locked garden and spend the summer bringing it back to life. "
        "Beautifully written.",
        False,
        "The chance happens in the story, not to the reviewer.",
    ),
    (
        "Found this by chance in a sale bin. I can see why it was there. I gave up halfway.",
        False,
        "It was chance, but the reviewer did not value it.",
    ),
]

# Question, right answer, wrong answers, explanation.
QUIZ = [
    (
        "When should you answer Yes?",
        "The reviewer met the item by chance and was glad of it",
        [
            "The reviewer liked the item, however they found it",
            "The review has highlighted words",
            "The reviewer met the item by chance, even if they disliked it",
        ],
        "A lucky find needs both parts: chance and value.",
    ),
    (
        "“A detective stumbles on a coded diary. Gripping to the last page!” What is your answer?",
        "No: the chance happens to a character",
        [
            "Yes: the review says “stumbles on”",
            "Yes: the reviewer enjoyed the book",
            "No: the reviewer disliked the book",
        ],
        "The chance must be the reviewer's own way to the item, not an event in the story.",
    ),
    (
        "“It came by mistake in place of my order. I tried it anyway, and now I use it daily.” "
        "What is your answer?",
        "Yes: it came by chance and proved useful",
        [
            "No: a mistake cannot be a lucky find",
            "No: the reviewer did not value it",
            "Yes: the reviewer had been searching for it",
        ],
        "A mistake is one kind of chance, and daily use shows value.",
    ),
    (
        "“Picked it up by chance at the station. Dull, and I left it on the train.” "
        "What is your answer?",
        "No: the reviewer did not value it",
        [
            "Yes: it was found by chance",
            "No: the reviewer had planned to buy it",
            "Yes: the reviewer enjoyed it",
        ],
        "Chance alone is not enough. The reviewer must be glad of the find.",
    ),
]

# Each check says what to choose and needs no knowledge, as marketplaces require.
CHECKS = [
    (f"{lead} choose “{right}”.", right, wrong)
    for lead, right, wrong in [
        ("To show that you are reading, please", "Window", ["Ladder", "Carpet", "Garden"]),
        ("This is an attention check. Please", "Tuesday", ["Monday", "Friday", "Sunday"]),
        ("Whatever your favourite colour is, please", "Green", ["Blue", "Red", "Yellow"]),
        ("This question is not about the reviews. Please", "Seven", ["Two", "Four", "Nine"]),
        ("To show that you are paying attention,", "River", ["Forest", "Desert", "Island"]),
        ("Whichever of these you would rather eat, please", "Rice", ["Bread", "Soup", "Fruit"]),
        ("This question checks your attention. Please", "Violin", ["Piano", "Flute", "Drum"]),
        ("Whatever the season is where you are, please", "Autumn", ["Spring", "Summer", "Winter"]),
    ]
]
