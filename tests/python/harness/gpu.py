"""What is expected of a program that is compiled for a GPU."""

import zlib
from typing import Any

GPU_BACKENDS = ("vulkan", "webgpu")
#: Each stands where a backend's name would, and gives the options to compile with.
GPU_TARGETS = {
    "vulkan-buffer": {"backend": "vulkan", "gpu_storage": "buffer"},
    "vulkan-texture": {"backend": "vulkan", "gpu_storage": "texture"},
    "webgpu": {"backend": "webgpu"},
}

_DOUBLES, _SORTS = "float64", "sort"
_FOURIER = "fft|copies a tensor that is on the CPU"

#: The only cases that `fallback=False` refuses, each with a pattern for the reasons that it gives.
STAYS_ON_CPU = {
    "complex_arithmetic": _DOUBLES,
    "convolution_by_weights_that_are_inputs": "of int64",
    "eigenvalues_and_singular_values_without_their_vectors": _SORTS,
    "experts_as_a_grouped_product": _SORTS,
    "fake_quantization_with_observers_on_and_off": _DOUBLES,
    "fourier_convolution_at_any_length": _FOURIER,
    "fourier_transforms_of_every_kind": f"{_FOURIER}|{_DOUBLES}",
    "framed_power_spectrum": _FOURIER,
    "histogram_of_colours": _DOUBLES,
    "histograms_of_values_on_the_edges": _DOUBLES,
    "inverse_short_time_transforms": _FOURIER,
    "letterbox_scales_the_longer_side": _DOUBLES,
    "linear_systems_of_any_size": f"lu|triangular_solve|{_DOUBLES}",
    "log_mel_front_end": _FOURIER,
    "modes_and_medians_that_skip_nan": _SORTS,
    "products_and_convolutions_of_doubles_and_integers": f"of int|{_DOUBLES}",
    "routing_to_experts": _SORTS,
    "searches_and_counts": _SORTS,
    "short_time_transforms": _FOURIER,
    "singular_values_of_any_number_of_points": _SORTS,
    "singular_values_of_fewer_points_than_coordinates": _SORTS,
    "stable_sort_of_ties_and_nans": _SORTS,
    "suppression_by_class_after_a_score_filter": _SORTS,
    "suppression_of_ties_and_of_no_boxes": _SORTS,
    "top_k_of_a_dynamic_count": _SORTS,
    "unique_values_with_inverse_and_counts": _SORTS,
    "writes_convert_to_the_targets_dtype": _DOUBLES,
}


def is_sampled(name: str, form: str, target: str) -> bool:
    """One variant in 24. A software driver takes about a second to compile each one's shaders."""
    return zlib.crc32(f"{name} {form} {target}".encode()) % 24 == 0


def reasons(report: dict[str, Any]) -> set[str]:
    """Why steps are not on the GPU."""
    steps = [step for method in report["methods"] for step in method["steps"]]
    return {step["reason"] for step in steps if step["backend"] not in GPU_BACKENDS}


def placement(report: dict[str, Any]) -> list[Any]:
    """Each method's partitions, and which of its steps are on the GPU."""
    return [
        (method["partitions"], [step["backend"] in GPU_BACKENDS for step in method["steps"]])
        for method in report["methods"]
    ]


def assert_one_partition(report: dict[str, Any]) -> None:
    assert not reasons(report)
    assert [method["partitions"] for method in report["methods"]] == [1] * len(report["methods"])
