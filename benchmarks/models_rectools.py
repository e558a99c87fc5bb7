"""RecTools' SASRec, epoch by epoch. `models_next_item.py` runs this in RecTools' environment.

Prints one JSON line per epoch: CPU seconds spent on training alone, and validation HR@10.
"""

import argparse
import json
import logging
import time
import warnings

import pandas as pd
import torch
from pytorch_lightning import seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", help="CSV of user_id, item_id, datetime")
    parser.add_argument("validation", help="CSV of user_id, item_id")
    parser.add_argument("settings", type=json.loads, help="SASRecModel's arguments, as JSON")
    parser.add_argument("--goal", type=float, required=True, help="stop at this HR@10")
    parser.add_argument("--seconds", type=float, required=True, help="or after this much CPU")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    torch.set_num_threads(1)
    seed_everything(0)

    rows = pd.read_csv(args.train).assign(weight=1.0)
    rows["datetime"] = pd.to_datetime(rows["datetime"], unit="s")
    dataset, wanted = Dataset.construct(rows), pd.read_csv(args.validation)
    model = SASRecModel(**args.settings)
    spent = hit_rate = 0.0
    while spent < args.seconds and hit_rate < args.goal:
        # fit_partial prepares the data again on each call, which one long fit would not.
        start = time.process_time()
        if model.is_fitted:
            model.data_preparator.process_dataset_train(dataset)
        repeated = time.process_time() - start
        start = time.process_time()
        model.fit_partial(dataset, 1, 1)
        spent += time.process_time() - start - repeated
        lists = model.recommend(
            wanted["user_id"], dataset, k=10, filter_viewed=True, on_unsupported_targets="ignore"
        )
        hit_rate = len(lists.merge(wanted)) / len(wanted)
        print(json.dumps({"cpu": round(spent, 1), "hr@10": hit_rate}), flush=True)


if __name__ == "__main__":
    main()
