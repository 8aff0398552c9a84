"""Pickles a function so that a job can often load it without importing cloudpickle.

That import takes twice as long as starting Python. A plain function needs only a few of
cloudpickle's small helpers, so the pickle carries their code. It refers to any other as usual.
"""

from __future__ import annotations

import marshal
from types import CodeType, FunctionType

import cloudpickle

# What _worker.py gives to the helpers as their globals.
PROVIDED_GLOBALS = frozenset({"__builtins__", "sys", "types"})


class FunctionPickler(cloudpickle.CloudPickler):
    def persistent_id(self, obj: object) -> bytes | None:
        if type(obj) is FunctionType and _is_standalone_helper(obj):
            return marshal.dumps(obj.__code__)
        return None


def _is_standalone_helper(function: FunctionType) -> bool:
    code, scope = function.__code__, function.__globals__
    return (
        scope.get("__package__") == "cloudpickle"
        and not (
            function.__closure__ or function.__defaults__ or function.__kwdefaults__
        )
        and not any(isinstance(constant, CodeType) for constant in code.co_consts)
        and scope.keys() & set(code.co_names) <= PROVIDED_GLOBALS
    )
