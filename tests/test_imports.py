"""`lint-imports` keeps circles out from between siblings. One may also run through an __init__."""

from graphlib import TopologicalSorter

import grimp


def test_no_file_imports_itself_by_any_route():
    graph = grimp.build_graph("adjudge", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises, naming the files, on a circle
    assert order.index("adjudge.tasks.base") < order.index("adjudge.labelling.pipeline")
