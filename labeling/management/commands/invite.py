from argparse import ArgumentParser
from typing import Any

from jobs.commands import Command as Base
from labeling.services.studies import find_study
from labeling.services.workers import invite, link, numbered_names


class Command(Base):
    help = "Make personal links to a study's pool batches. A known name keeps its link."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="*", metavar="NAME", help="a name or e-mail address")
        parser.add_argument(
            "--count", type=int, default=1, metavar="N", help="without names: this many links"
        )
        parser.add_argument("--study", help="default: the first study")

    def run(self, **options: Any) -> dict[str, Any]:
        names = options["names"] or numbered_names(options["count"])
        visits = invite(find_study(options["study"]), names)
        links = {name: link(visit) for name, visit in visits.items()}
        for name, url in links.items():
            self.say(f"{name}\t{url}")
        return {"links": links}
