// How much a source file may ask for. Each is far above any real model, and low enough that a file
// which goes past it is refused in seconds and in under 2 GiB. docs/format.md lists them all.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rushlight {

inline constexpr size_t kMostGraphNodes = 1'000'000;
inline constexpr size_t kMostJsonValues = 16'000'000;
inline constexpr int kMostJsonDepth = 512;
inline constexpr size_t kMostPickleSteps = 4'000'000;
inline constexpr int kMostPteNesting = 32;

// Of a size expression as a .pt2 writes it, and of all that a program has.
inline constexpr int kMostFormulaDepth = 200;
inline constexpr size_t kMostFormulaTerms = 100'000;
inline constexpr size_t kMostTermsOfAllFormulas = 8'000'000;

// Of one that has been multiplied out.
inline constexpr int kMostPolynomialDepth = 400;
inline constexpr size_t kMostMonomials = 100'000;
inline constexpr size_t kMostDegree = 64;

// Of each part of a tokenizer.
inline constexpr size_t kMostStages = 100;
inline constexpr size_t kMostReplacementBytes = 64;
inline constexpr size_t kMostTemplateTokens = 1000;

/// Of a text that has been through some stages. Normalizing can make one 11 times as long.
constexpr size_t most_grown_bytes(size_t text_bytes) { return 1024 + 64 * text_bytes; }

/// Of all the compressed members of a zip archive. Weights hardly compress.
constexpr uint64_t most_inflated_bytes(uint64_t archive_bytes) {
  return (uint64_t{256} << 20) + 16 * archive_bytes;
}

}  // namespace rushlight
