// How much a source file may ask for. Each is far above any real model, and low enough that a file
// which goes past it is refused in seconds and in under 2 GiB. docs/format.md lists them all.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rushlight {

inline constexpr size_t kMaxGraphNodes = 1'000'000;
inline constexpr size_t kMaxJsonValues = 16'000'000;
inline constexpr int kMaxJsonDepth = 512;  ///< Each nested graph takes seven levels.
inline constexpr size_t kMaxPickleSteps = 4'000'000;
inline constexpr int kMaxPteNesting = 32;

// Limits on one size expression in a .pt2, and on all of them together.
inline constexpr int kMaxFormulaDepth = 200;
inline constexpr size_t kMaxFormulaTerms = 100'000;
inline constexpr size_t kMaxTermsOfAllFormulas = 8'000'000;

// Limits on a size expression that has been expanded to a polynomial.
inline constexpr int kMaxPolynomialDepth = 400;
inline constexpr size_t kMaxMonomials = 100'000;
inline constexpr size_t kMaxDegree = 64;

// Limits on each part of a tokenizer.
inline constexpr size_t kMaxStages = 100;
inline constexpr size_t kMaxReplacementBytes = 64;
inline constexpr size_t kMaxTemplateTokens = 1000;
/// In a row, in a text that is normalized. Unicode's stream-safe form allows 30.
inline constexpr size_t kMaxCombiningMarks = 256;

/// How far a tokenizer's stages may expand a text. Normalization alone can expand it 11 times.
constexpr size_t max_grown_bytes(size_t text_bytes) { return 1024 + 64 * text_bytes; }

/// The total inflated size of a zip archive's members. Real weights hardly compress.
constexpr uint64_t max_inflated_bytes(uint64_t archive_bytes) {
  return (uint64_t{256} << 20) + 16 * archive_bytes;
}

}  // namespace rushlight
