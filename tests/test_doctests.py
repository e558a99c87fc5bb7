import doctest
from importlib import import_module

import pytest
from django.conf import settings

from tests.servers import ROOT

WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for app in settings.OWN_APPS
    for path in sorted((ROOT / app).rglob("*.py"))
    if ">>> " in path.read_text()
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_hold(module):
    result = doctest.testmod(import_module(module))
    assert result.attempted
    assert not result.failed
