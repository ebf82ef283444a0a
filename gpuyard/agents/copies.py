"""A copy of any module, even one that has kept its activations."""

import copy
from typing import Any, TypeVar

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

Module = TypeVar("Module", bound=nn.Module)


class _Detaching(TorchFunctionMode):
    """`deepcopy` refuses a tensor that was computed from weights."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **kwargs or {})


def copy_of(module: Module) -> Module:
    """What cannot be copied, such as a logger with its open file, is shared."""
    shared: dict[int, Any] = {}
    with _Detaching():
        for value in (value for part in module.modules() for value in vars(part).values()):
            if not isinstance(value, dict | set | Tensor | nn.Module) and not _can_be_copied(value):
                shared[id(value)] = value
        return copy.deepcopy(module, shared)


def _can_be_copied(value: Any) -> bool:
    try:
        copy.deepcopy(value)
    except Exception:  # a user's object may raise anything
        return False
    return True
