from argparse import ArgumentParser
from typing import Any

from jobs.commands import Command as BaseCommand
from jobs.errors import UserError
from urcw.models import Corpus
from urcw.services import corpus_folder, start_import, start_indexing


class Command(BaseCommand):
    help = "Import files of reviews as a corpus, and index it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("name", help="a name for the new corpus")
        add("files", nargs="+", help="JSON lines, CSV, TSV or Parquet; plain, gzip, zip or zstd")
        add("--items", metavar="FILE", help="item metadata: titles and categories")
        add(
            "--column",
            action="append",
            default=[],
            metavar="ROLE=NAME",
            help="which column holds the text, user, item, time or rating, as in text=body",
        )
        add("--encoding", help="of a CSV or TSV file, such as cp1252")
        add("--date-order", choices=["day-first", "month-first"], help="of dates like 01/02/2024")
        add("--no-index", action="store_true", help="return once searchable; a worker will index")

    def run(self, **options: Any) -> dict[str, Any]:
        for mapping in options["column"]:
            if "=" not in mapping:
                raise UserError(f"Write --column {mapping} as ROLE=NAME, such as text=body.")
        job = start_import(
            options["name"],
            options["files"],
            items=options["items"],
            columns=dict(mapping.split("=", 1) for mapping in options["column"]),
            encoding=options["encoding"],
            date_order=options["date_order"],
        )
        result = self.finish(job)
        corpus = Corpus.objects.get(name=result["corpus"])
        self._describe(corpus)
        if not corpus.indexed and not options["no_index"]:
            self.say("It can be searched now. Building the index, which makes that quicker.")
            try:
                result["index_seconds"] = self.finish(start_indexing(corpus))["seconds"]
            except UserError as error:
                self.say(f"The index was not built. {error} The corpus's page has a button for it.")
        return result | {name: corpus.report[name] for name in ("without_text", "problems")}

    def _describe(self, corpus: Corpus) -> None:
        report = corpus.report
        for file in report["files"]:
            columns = ", ".join(f"{role}={name}" for role, name in file["columns"].items())
            self.say(f"{file['name']}: {file['format']} ({columns})")
        self.say(
            f"Imported {corpus.reviews:,} reviews by {corpus.users:,} users on {corpus.items:,} "
            f"items as “{corpus.name}”."
        )
        if report["without_text"]:
            self.say(f"Without text, and kept for histories: {report['without_text']:,}.")
        if not corpus.has_histories:
            self.say("It lacks user or item ids: it can be mined and labelled, but not trained on.")
        if corpus.skipped:
            self._list("Malformed rows skipped", corpus.skipped, report["problems"])
        if corpus.skipped > len(report["problems"]):
            self.say(f"All of them are listed in {corpus_folder(corpus) / 'skipped.txt'}")
        if (items := report["metadata"]) and items["skipped"]:
            self._list("Malformed metadata rows skipped", items["skipped"], items["problems"])

    def _list(self, title: str, count: int, lines: list[str]) -> None:
        self.say("\n  ".join([f"{title}: {count:,}.", *lines]))
