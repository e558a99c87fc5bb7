from dataclasses import asdict
from typing import Any

from django.core.management import CommandParser

from jobs.commands import Command as Base
from modeling import services
from modeling.core.evaluation.tables import SIMULATED


class Command(Base):
    help = "List the items that a finished run ranks highest for one of its dataset's users."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", type=int, help="the number that train printed")
        parser.add_argument("user", help="a user_id in the run's dataset")
        parser.add_argument("-k", type=int, default=10, metavar="N", help="how many (default: 10)")
        parser.add_argument("--model", help="default: SerenEnhance, or else the run's first")

    def run(self, **options: Any) -> dict[str, Any]:
        run = services.require_finished(services.find_run(options["run"]))
        model = options["model"] or run.results["reference"]
        items = services.recommend(run, options["user"], options["k"], model)
        for rank, item in enumerate(items, start=1):
            title = (
                "" if item.title == item.item_id else "".join(filter(str.isprintable, item.title))
            )
            self.say(f"{rank:>3}  {item.score:>8.3f}  {item.item_id}  {title}".rstrip())
        if run.simulated:
            self.say(SIMULATED)
        return {"model": model, "simulated": run.simulated, "items": list(map(asdict, items))}
