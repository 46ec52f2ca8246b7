"""import-linter orders the packages. This holds the modules within each."""

from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    """Imports inside functions count. Those that only a type checker sees do not."""
    graph = grimp.build_graph("lightning_text", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100  # A CycleError names the modules.
