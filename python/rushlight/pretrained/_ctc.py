"""Speech models that are trained with connectionist temporal classification."""

from typing import Any

from rushlight.pretrained._task import Request, Task


def suits(_config: Any) -> bool:
    return False


def export(request: Request, config: Any) -> Task:
    raise NotImplementedError
