from graphlib import TopologicalSorter

import grimp
from django.conf import settings


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph(*settings.OWN_APPS, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # Raises CycleError, which names the modules.
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("jobs.errors") < order.index("jobs.services")
