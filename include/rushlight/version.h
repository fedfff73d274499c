#pragma once

namespace rushlight {

/// The release. CMake and the Python package read it from here.
inline constexpr char kVersion[] = "0.1.0";

}  // namespace rushlight
