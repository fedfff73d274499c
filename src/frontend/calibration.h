// Calibration data in files. docs/quantization.md describes the arrangements.
#pragma once

#include <filesystem>

#include "rushlight/program.h"
#include "rushlight/quantization.h"

namespace rushlight {

/// Reads a .npz, a .npy or a folder of them. There is at least one sample.
std::vector<Sample> read_samples(const MethodInfo& method, const std::filesystem::path& path);

}  // namespace rushlight
