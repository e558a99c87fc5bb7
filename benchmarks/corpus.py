"""Times import, indexing, search and history look-up beside ripgrep, DuckDB and Polars.

    python -m benchmarks.corpus REVIEWS.jsonl [--rg PATH] [--repeats 5] [--keyword K]...

REVIEWS.jsonl is in Amazon's 2014 format. The work folder needs twice its size. Prints Markdown.
"""

import argparse
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import duckdb
import polars as pl
import psutil
import pyarrow.parquet as pq

from tests.servers import Site, signed_in
from urcw.core.keywords import PRESETS, Query, compile_keyword
from urcw.core.search import find, tally
from urcw.core.store import Store
from urcw.core.text import all_readable

# The search was profiled on the presets and on the first of these sets, and never on the others.
SETS = {
    "Phrases of common words": [
        "by sheer luck",
        "on a lark/on a hunch",
        "give*a try/a shot",
        "where have you been",
        "lucky find/great find",
        "didn't expect*enjoy/like",
        "freebie",
    ],
    "Untuned, on discoveries": [
        "never heard of*author/book",
        "out of curiosity",
        "caught my eye",
        "take a chance/take a gamble",
        "pleasant surprise/pleasantly surprised",
        "hidden gem/hidden treasure",
        "friend/daughter/wife*recommend/suggest",
    ],
    "Untuned, on regrets": [
        "waste of money/waste of time",
        "fall apart/stop working",
        "disappointed*return/refund",
        "can't recommend/wouldn't recommend",
        "not as described/not as advertised",
        "overpriced",
        "wish I had/wish I'd",
    ],
}
KEYWORDS = [keyword for keywords in SETS.values() for keyword in keywords]
COMMON = ["the"]
REGEXES = [r"happy accident", r"\b\d+ stars\b", r"(came|ran|stumbled) (up)?on", r"\b[a-z]{17,}\b"]
USERS = 2_500
CONVERT = """
import duckdb, sys
columns = "reviewerID, asin, unixReviewTime, reviewText, overall"
duckdb.sql(f"SELECT {columns} FROM '{sys.argv[1]}'").write_parquet(sys.argv[2])
"""


class Run:
    """A child process's wall time, CPU time, output and peak memory apart from mapped files."""

    def __init__(self, *command, **variables):
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            began, cpu = time.perf_counter(), sum(os.times()[2:4])
            child = psutil.Popen(
                [sys.executable, *map(str, command)],
                stdout=out,
                stderr=errors,
                env=os.environ | variables,
            )
            self.memory = 0
            while child.poll() is None:
                used = child.memory_info()
                self.memory = max(self.memory, used.rss - used.shared)
                time.sleep(0.02)
            self.wall, self.cpu = time.perf_counter() - began, sum(os.times()[2:4]) - cpu
            out.seek(0)
            errors.seek(0)
            if child.returncode:
                sys.exit(errors.read().decode())
            self.output = out.read()


def timed(work, repeats):
    """The median time, and the result. What takes seconds is steady, and is repeated less."""
    times = []
    while len(times) < repeats and sum(times) < repeats / 2:
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return statistics.median(times), result


def preload(path):
    with Path(path).open("rb", buffering=0) as file:
        buffer = bytearray(1 << 20)
        while file.readinto(buffer):
            pass


def evict(folder):
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|---{'|--:' * (len(header) - 1)}|")
    for row in rows:
        print(
            f"| {' | '.join(str(cell).replace('|', chr(92) + '|') for cell in row)} |", flush=True
        )


class Benchmark:
    def __init__(self, options, folder):
        self.options, self.home = options, folder / "home"
        self.parquet = str(folder / "reviews.parquet")

    def serenlab(self, *arguments):
        return Run("-m", "serenlab", *arguments, SERENLAB_HOME=str(self.home))

    def import_both(self, name, source, parquet, *options):
        preload(source)
        duck = Run("-c", CONVERT, source, parquet)
        preload(source)
        ours = self.serenlab("import_corpus", name, source, "--json", *options)
        return duck, ours, json.loads(ours.output)

    def other_formats(self):
        reviews = pl.read_ndjson(self.options.reviews).drop("helpful")
        writers = {
            "csv": reviews.write_csv,
            "parquet": lambda path: pq.write_table(reviews.to_arrow(), path),
            "jsonl.gz": partial(reviews.write_ndjson, compression="gzip"),
        }

        def row(suffix):
            path = self.home / f"source.{suffix}"
            writers[suffix](path)
            runs = [
                self.import_both(f"{suffix}-{n}", path, self.home / "out.parquet", "--no-index")
                for n in range(self.options.imports)
            ]
            duck, ours = (statistics.median(run[side].wall for run in runs) for side in (0, 1))
            memory = max(run[1].memory for run in runs) / 1e6
            return suffix, f"{duck:.1f}", f"{ours:.1f}", f"{ours / duck:.2f}", f"{memory:.0f}"

        table(["Format", "DuckDB s", "SerenLab s", "× DuckDB", "Its memory, MB"], map(row, writers))

    def importing(self):
        reviews = self.options.reviews
        self.serenlab("migrate")
        ducks, imports, indexes = [], [], []
        for number in range(self.options.imports):
            shutil.rmtree(self.home / "corpora", ignore_errors=True)
            Path(self.parquet).unlink(missing_ok=True)
            self.name = f"bench-{number}"
            duck, ours, result = self.import_both(self.name, reviews, self.parquet)
            ducks.append(duck.wall)
            indexes.append(result.get("index_seconds", 0))
            imports.append((ours.wall - indexes[-1], result["seconds"]))
        [self.folder] = (self.home / "corpora").iterdir()
        size = sum(path.stat().st_size for path in self.folder.iterdir())
        raw = reviews.stat().st_size
        print(f"{result['reviews']:,} reviews, {raw / 1e9:.2f} GB. Disk: {size / raw:.2f}× that.")
        print(f"CPU seconds: DuckDB {duck.cpu:.1f}, import and index together {ours.cpu:.1f}.")
        print(f"Peak memory apart from mapped files: {ours.memory / 1e6:,.0f} MB.")
        steps = {
            "DuckDB to Parquet, whole process": ducks,
            "Import until searchable, whole command": [whole for whole, _ in imports],
            "Import until searchable, the job alone": [job for _, job in imports],
            "Index": indexes,
        }
        medians = {step: statistics.median(walls) for step, walls in steps.items()}
        duck_wall = statistics.median(ducks)
        rows = [(step, f"{wall:.1f}", f"{wall / duck_wall:.2f}") for step, wall in medians.items()]
        table(["Step", "Seconds", "× DuckDB"], rows)

    def histories(self):
        users = pl.read_parquet(self.parquet, columns=["reviewerID"])["reviewerID"].unique().sort()
        users = random.Random(0).sample(users.to_list(), min(USERS, len(users)))
        wanted = pl.DataFrame({"id": users})
        sql = f"FROM '{self.parquet}' WHERE reviewerID IN (FROM wanted)"
        database = duckdb.connect()
        database.register("wanted", wanted)
        repeats = self.options.repeats
        duck, theirs = timed(lambda: database.sql(sql).to_arrow_table(), repeats)
        seconds, ours = timed(lambda: Store(self.folder).histories(users), repeats)
        assert sorted(ours["item_id"].to_pylist()) == sorted(theirs["asin"].to_pylist())
        fetched = f"{len(users):,} histories ({len(ours):,} reviews)"
        print(f"\n{fetched}: {seconds:.2f} s; DuckDB {duck:.2f} s.")

    def peers(self, regex):
        """Each peer's time and count, in the quickest spelling of the regex that it takes."""
        unicode, ascii_only = regex, re.sub(r"[^\0-\x7f]", "", regex)

        def rg(*arguments):
            command = [self.options.rg, "--count", "--include-zero", *arguments]
            return int(subprocess.run([*command, self.options.reviews], capture_output=True).stdout)

        def polars(pattern):
            found = pl.col("reviewText").str.contains(pattern).sum()
            return pl.scan_parquet(self.parquet).select(found).collect().item()

        def duck():
            sql = f"SELECT count(*) FROM '{self.parquet}' WHERE regexp_matches(reviewText, ?)"
            return duckdb.execute(sql, [regex]).fetchone()[0]

        ways = {
            "ripgrep": [lambda: rg("-e", unicode), lambda: rg("--no-unicode", "-e", ascii_only)],
            "DuckDB": [duck],
            "Polars": [lambda: polars(unicode), lambda: polars(regex.replace(r"\b", r"(?-u:\b)"))],
        }
        results = {}
        for peer, spellings in ways.items():
            preload(self.options.reviews if peer == "ripgrep" else self.parquet)
            results[peer] = min(timed(way, self.options.repeats) for way in spellings)
        return results

    def search(self, name, keywords):
        query = Query(keywords)
        regex = "|".join(
            compile_keyword(keyword).regex.removeprefix("(?i)") for keyword in keywords
        )
        peers = self.peers(f"(?i){regex}")
        self.check_rows(query, f"(?i){regex}")
        evict(self.folder)
        cold, _ = timed(lambda: tally(Store(self.folder).shards, query), 1)
        warm, found = timed(lambda: tally(Store(self.folder).shards, query), self.options.repeats)
        mined = self.serenlab("mine", self.name, "--json", *(f"--keyword={k}" for k in keywords))
        fresh = json.loads(mined.output)["seconds"]
        best = min(seconds for seconds, _ in peers.values())
        return [
            name,
            f"{found.matches:,}",
            *(
                f"{seconds * 1000:,.0f}" + (f" ({seen:,})" if seen != found.matches else "")
                for seconds, seen in peers.values()
            ),
            f"{warm * 1000:,.{1 if warm < 0.02 else 0}f}",
            f"{best / warm:.1f}×",
            f"{fresh * 1000:,.0f}",
            f"{cold * 1000:,.0f}",
            f"{mined.wall:.1f}",
            f"{mined.memory / 1e6:.0f}",
        ]

    def check_rows(self, query, regex):
        found = pl.col("reviewText").map_batches(all_readable, pl.String).str.contains(regex)
        rows = pl.scan_parquet(self.parquet).with_row_index().filter(found).select("index")
        ours = pl.concat(pl.Series(hits.rows) for hits in find(Store(self.folder).shards, query))
        assert ours.equals(rows.collect().to_series().cast(pl.Int64)), f"{regex}: other rows"

    def searches(self):
        cases = {"The paper's seven": PRESETS["paper"], "The extended preset": PRESETS["extended"]}
        cases |= SETS
        others = [*KEYWORDS, *COMMON, *(f"re:{regex}" for regex in REGEXES)]
        cases |= {f"`{keyword}`": [keyword] for keyword in self.options.keyword or others}
        header = ["Keywords", "Matches", "ripgrep ms", "DuckDB ms", "Polars ms", "SerenLab ms"]
        header += ["Faster", "In a new process, ms", "From the disk, ms"]
        header += ["Whole `mine`, s", "Its memory, MB"]
        table(header, (self.search(name, keywords) for name, keywords in cases.items()))

    def lab(self):
        """Each search is new to the server, as when someone types."""
        cases = {"the seven": PRESETS["paper"], "one keyword": KEYWORDS[:1], "“the”": COMMON}
        site = Site(self.home)
        account = site.add_user()
        with site, closing(signed_in(site.url, *account)) as client:
            numbers = count()

            def search(keywords):
                form = {"corpus": self.options.imports, "keywords": "\n".join(keywords)}
                form["exclude"] = f"unheardof{next(numbers)}"
                reply = client.post("/admin/urcw/keywordset/results/", data=form)
                assert "reviews match" in reply.text, reply.text

            for keywords in cases.values():
                search(keywords)
            times = {n: timed(partial(search, k), 5)[0] for n, k in cases.items()}
        shown = (f"{name} {seconds * 1000:,.0f} ms" for name, seconds in times.items())
        print(f"\nThe lab, over HTTP and with snippets: {', '.join(shown)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reviews", type=Path)
    parser.add_argument("--rg", default="rg", help="the ripgrep program")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--imports", type=int, default=3, help="how often to import")
    parser.add_argument("--keyword", action="append", help="time these beside the sets")
    parser.add_argument("--formats", action="store_true", help="also import CSV, Parquet and gzip")
    parser.add_argument("--work", type=Path, help="where to make the work folder")
    options = parser.parse_args()
    rg = subprocess.check_output([options.rg, "--version"], text=True).split()[1]
    print(f"ripgrep {rg}, DuckDB {duckdb.__version__}, Polars {pl.__version__}")
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        benchmark = Benchmark(options, Path(folder))
        benchmark.importing()
        benchmark.histories()
        benchmark.searches()
        benchmark.lab()
        if options.formats:
            benchmark.other_formats()


if __name__ == "__main__":
    main()
