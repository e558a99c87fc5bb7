from argparse import ArgumentParser
from typing import Any

from jobs.commands import Command as BaseCommand
from jobs.errors import UserError
from labeling.batches.services import find_batch
from releases.console import describe
from releases.services import find_dataset, save_copy, start_export, summary


class Command(BaseCommand):
    help = "Export the labels of some batches, with their users' histories, as a new version."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("name", help="the dataset's name; without --batch, NAME or NAME@VERSION to copy again")
        add("--batch", action="extend", nargs="+", default=[], help="one or more batches")
        add("--out", metavar="DIR", help="also copy the files to this folder")
        add("--labels-only", action="store_true", help="put keys and hashes in DIR, but no text")

    def run(self, **options: Any) -> dict[str, Any]:
        name, out, labels_only = options["name"], options["out"], options["labels_only"]
        if labels_only and not out:
            raise UserError("--labels-only needs --out, the folder for the release.")
        if options["batch"]:
            batches = [find_batch(batch) for batch in options["batch"]]
            result = self.finish(start_export(name, batches, out=out, labels_only=labels_only))
        elif out:
            dataset = find_dataset(name)
            save_copy(dataset, out, labels_only=labels_only)
            result = summary(dataset) | {"out": out}
        else:
            raise UserError("Give --batch to make a new version, or --out to copy an existing one.")
        self.say(describe(result))
        if not out:
            self.say(f"To copy its files: serenlab export_dataset '{result['dataset']}' --out DIR")
        return result
