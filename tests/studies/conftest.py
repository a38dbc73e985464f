import ast
from types import ModuleType

import pytest

from hem.io.resources import resource


@pytest.fixture(scope="session")
def page():
    """The functions that the claims chapter defines, without running the chapter."""
    tree = ast.parse(resource("notebooks/claims.py").read_text(encoding="utf-8"))
    wanted = ast.Import | ast.ImportFrom | ast.FunctionDef
    tree.body = [node for node in tree.body if isinstance(node, wanted)]
    module = ModuleType("claims")
    exec(compile(tree, "claims.py", "exec"), vars(module))
    return module
