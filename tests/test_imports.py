"""The shape of the import graph, beyond the layers that import-linter checks."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and under `TYPE_CHECKING` count too."""
    graph = grimp.build_graph("vtbench", "vtbench_adapters", "vtbench_datasets", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "vtbench_adapters.sam_pm.training" in imports["vtbench_adapters.sam_pm.trainer"]  # Inside a function.
    ordered = list(TopologicalSorter(imports).static_order())  # Raises a CycleError that names the circle.
    assert set(ordered) == graph.modules
