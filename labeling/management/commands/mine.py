import os
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jobs.commands import Command as BaseCommand
from jobs.commands import progress_bar
from jobs.errors import UserError
from urcw.core.keywords import Query, hint_for
from urcw.models import Mining
from urcw.options import add_query_arguments, query_from_options
from urcw.services import find_corpus, start_mining

if TYPE_CHECKING:
    import pyarrow as pa

    from labeling.core.ranker import Ranker


class Command(BaseCommand):
    help = "Find the reviews that match keywords, and keep them as candidates."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("corpus")
        add_query_arguments(parser)
        parser.add_argument(
            "--examples", metavar="FILE", help="rank the matches, learning from review,label rows"
        )
        parser.add_argument("--out", metavar="FILE.csv", type=Path, help="write the matches")

    def run(self, **options: Any) -> dict[str, Any]:
        corpus, query = find_corpus(options["corpus"]), query_from_options(options)
        out, examples = options["out"], options["examples"]
        if options["queue"] and (out or examples):
            raise UserError("--out and --examples need the result at once. Leave out --queue.")
        if out and (out.is_dir() or not os.access(out.parent, os.W_OK)):
            raise UserError(f"Cannot write {out}. Name a file in a folder that you may write to.")
        ranker = _learn(query, examples) if examples else None

        result = self.finish(start_mining(corpus, query, may_be_empty=True))
        width = max(len(f"{count:,}") for count in result["keywords"].values())
        for keyword in query.keywords:
            self.say(f"{result['keywords'][keyword]:>{width},}  {keyword}")
            if not result["keywords"][keyword] and (hint := hint_for(keyword)):
                self.say(hint)
        if not corpus.indexed:
            self.say(f"“{corpus}” has no index, so searching is slow. Run serenlab index_corpus.")
        mining = Mining.objects.filter(pk=result["mining"]).first()
        if mining is None:
            self.say(f"No review in “{corpus}” matches. Try other keywords.")
        else:
            self.say(
                f"{mining.matches:,} of {corpus.reviews:,} reviews match ({result['seconds']:.2f} "
                f"s). Mining {mining.pk} holds {mining.texts:,} distinct texts."
            )
            if mining.copied < mining.matches:
                self.say(f"A random {mining.copied:,} are kept as candidates, and can be ranked.")
        if out or ranker:
            self._give(mining, ranker, out)
        return result

    def _give(self, mining: Mining | None, ranker: "Ranker | None", out: Path | None) -> None:
        from labeling.lab.ranking import ranked_candidates
        from urcw.selectors import MATCHES, match_tables

        if ranker is None:
            tables = match_tables(mining) if mining else [MATCHES.empty_table()]
        else:
            with progress_bar("Ranking") as progress:
                tables = [ranked := ranked_candidates(mining, ranker, progress)]
            for row in ranked.slice(0, 0 if out else 10).to_pylist():
                self.say(f"{row['score']:.2f}  {' '.join(row['review'].split())[:100]!r}")
        if out:
            _write(tables, out)
            self.say(f"Wrote {out}.")


def _learn(query: Query, path: str) -> "Ranker":
    from labeling.core.answers import read_examples
    from labeling.core.ranker import fit_ranker, passages_for

    texts, labels = zip(*read_examples(path), strict=True)
    return fit_ranker(passages_for(query, texts), labels)


def _write(tables: Iterable["pa.Table"], out: Path) -> None:
    """The file appears whole or not at all. A pipe or a device is written to directly."""
    from urcw.core.spreadsheet import write_csv

    special = out.exists() and not out.is_file()
    draft = out if special else out.with_name(f".{out.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            for number, table in enumerate(tables):
                write_csv(table, file, header=not number)
        if not special:
            draft.replace(out)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}.") from error
    finally:
        if not special:
            draft.unlink(missing_ok=True)
