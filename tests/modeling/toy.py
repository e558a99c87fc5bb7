"""A small dataset with structure to learn."""

import numpy as np
import pandas as pd


def histories(users=60, items=240, topics=6, length=14, seed=0):
    """Users who keep to one topic. Targets sit in mid-history, and every fifth user has two."""
    rng = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        topic = user % topics
        own = rng.choice(np.arange(topic, items, topics), length, replace=False)
        for step, item in enumerate(own):
            label = step == length - 5 or (user % 5 == 0 and step == length - 2)
            words = " ".join(f"topic{topic}word{n}" for n in rng.integers(8, size=5))
            text = f"{'I stumbled upon it. ' * label}{words} note{user}x{step}"
            rows.append((f"u{user:03}", f"i{item:04}", 10**9 + step * 86400, text, 5, int(label)))
    return pd.DataFrame(
        rows, columns=["user_id", "item_id", "timestamp", "review", "rating", "label"]
    )
