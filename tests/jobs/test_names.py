import re

from django.conf import settings

from jobs.registry import find_task
from tests.servers import ROOT


def test_every_task_has_a_name_that_leads_to_it():
    declared = {
        ".".join([*path.relative_to(ROOT).with_suffix("").parts, function]).replace(".__init__", "")
        for app in settings.OWN_APPS
        for path in (ROOT / app).rglob("*.py")
        for function in re.findall(r"^@task\(.*\ndef (\w+)", path.read_text(), re.MULTILINE)
    }
    assert declared == set(settings.TASKS.values())
    assert [find_task(name).name for name in settings.TASKS] == list(settings.TASKS)
