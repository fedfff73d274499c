"""The classes of arguments and results that this process knows. A file never causes an import."""

import sys
import weakref
from typing import Any

#: Classes that torch has no name for, by the names that `compile` gave them.
named_by_compile: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()


def find(name: str) -> type | None:
    registered = _pytree_table("SERIALIZED_TYPE_TO_PYTHON_TYPE").get(name)
    return registered if isinstance(registered, type) else named_by_compile.get(name)


def pytree_registration(cls: type | None) -> Any:
    """How torch takes such an object apart and puts it together, or None."""
    return _pytree_table("SUPPORTED_NODES").get(cls)


def _pytree_table(name: str) -> dict[Any, Any]:
    return getattr(sys.modules.get("torch.utils._pytree"), name, {})
