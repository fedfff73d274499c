"""Checks on the steps that `inspect` reports."""

from typing import Any


def assert_all_steps_tuned(report: dict[str, Any]) -> None:
    steps = [step for method in report["methods"] for step in method["steps"]]
    assert steps, "the program has no steps"
    slow = [f"{s['kernel']} ({s['source']})" for s in steps if s["backend"] == "reference"]
    assert not slow, f"steps on reference kernels: {', '.join(slow)}"
