"""How long light commands take from start to finish, and what the limit on worker pages costs.

python -m benchmarks.startup
"""

import os
import resource
import statistics
import tempfile
import time
import timeit
from pathlib import Path

import django

from tests.servers import Lab, Site

RUNS = 7


def measure(lab, arguments):
    """Wall and CPU seconds of one whole command."""
    cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    lab.run(*arguments, check=True)
    wall = time.perf_counter() - wall
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def row(name, timings):
    wall, cpu = map(statistics.median, zip(*timings, strict=True))
    print(f"| {name} | {wall:.2f} | {cpu:.2f} |", flush=True)


def serve_once(home):
    site, began = Site(home), time.perf_counter()
    with site:
        return time.perf_counter() - began, site.cpu_seconds()


def gate_microseconds():
    from django.test import RequestFactory

    from serenlab.limits import MinuteCounter, client_address

    counter, request = MinuteCounter(), RequestFactory().get("/work/")
    return min(timeit.repeat(lambda: counter.count(client_address(request)), number=10**5)) * 10


def main(folder):
    lab = Lab(folder / "home")
    os.environ.update(lab.env, DJANGO_SETTINGS_MODULE="serenlab.settings")
    django.setup()
    from django.conf import settings
    from django.core.management import get_commands

    print("| Command | Wall s | CPU s |\n|---|---|---|")
    first_uses = [measure(Lab(folder / f"new{n}"), ["doctor", "database"]) for n in range(RUNS)]
    row("First use, which creates the database", first_uses)
    lab.command("add_user", "owner")
    for command in ["--help", "invite", "doctor database", "add_user owner --reset"]:
        row(f"`{command}`", [measure(lab, command.split()) for _ in range(RUNS)])
    names = [name for name, app in get_commands().items() if app in settings.OWN_APPS]
    helps = {name: sorted(measure(lab, [name, "--help"]) for _ in range(3)) for name in names}
    slowest = max(helps, key=lambda name: helps[name][1])
    row(f"`{slowest} --help`, the slowest of {len(names)}", helps[slowest])
    row("`serve`, until pages load", [serve_once(folder / f"new{n}") for n in range(3)])
    print(f"\nThe rate limit costs {gate_microseconds():.1f} µs a request.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
