"""From reviews to a table for a paper. The crowd is simulated, so the figures mean nothing.

    python examples/study.py REVIEWS DATA_FOLDER

The same lines work in a notebook.
"""

import sys

from serenlab.api import Lab

reviews, home = sys.argv[1:]

lab = Lab(home)
lab.import_corpus("books", reviews)
matches = lab.mine("books", preset="paper")
print(matches["keywords"].value_counts())

lab.create_batch("first", "books", preset="paper", simulated=True, publish=True)
truth = matches.assign(label=matches["review"].str.contains("stumble", case=False))
lab.simulate_crowd("first", truth=truth, accuracy=0.9)
print(lab.labels("first")["origin"].value_counts())

lab.export_dataset("lens", batch="first")
run = lab.train("lens", ["content", "popularity", "random"], folds=2, seeds=3)
print(run.table().filter(like="HR@10"))
print(run.latex())
