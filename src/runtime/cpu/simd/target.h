// The instruction set that a kernel is being compiled for.
//
// It is turned on for the code between RUSHLIGHT_BEGIN_ISA and RUSHLIGHT_END_ISA, and not by a
// compiler flag. With a flag, an inline function from any other header would be compiled for it
// too, and the linker could pick that copy for every CPU. So include nothing between the two.
//
// Some sets only add dot products to another, and compile again just the files that use them. Those
// open with RUSHLIGHT_BEGIN_DOT_ISA (int8) or RUSHLIGHT_BEGIN_BF16_ISA. Where the set has such
// products, that is a namespace within its base's, whose names hide the base's and which shares all
// the rest. Elsewhere it is the base's own.
#pragma once

#include <cstdint>

// dispatch.cpp must ask the CPU for each of these features.
#if defined(RUSHLIGHT_ISA_AVX512)
#define RUSHLIGHT_ISA avx512
#define RUSHLIGHT_FEATURES "avx2,fma,bmi,bmi2,f16c,avx512f,avx512vl,avx512dq,avx512bw,avx512cd"
#elif defined(RUSHLIGHT_ISA_AVX2)
#define RUSHLIGHT_ISA avx2
#define RUSHLIGHT_FEATURES "avx2,fma,bmi,bmi2,f16c"
#elif defined(RUSHLIGHT_ISA_NEON)
#define RUSHLIGHT_ISA neon
// Highway 1.0 can be inlined only where this is on. No cryptographic instruction is used.
#define RUSHLIGHT_FEATURES "+crypto"
#else
#define RUSHLIGHT_ISA portable
#endif

#if !defined(RUSHLIGHT_WITH_DOT)
#define RUSHLIGHT_DOT_ISA RUSHLIGHT_ISA
#define RUSHLIGHT_DOT_FEATURES RUSHLIGHT_FEATURES
#else
#define RUSHLIGHT_DOT_ISA RUSHLIGHT_ISA::dot
#if defined(RUSHLIGHT_ISA_AVX512)
#define RUSHLIGHT_DOT_FEATURES RUSHLIGHT_FEATURES ",avx512vnni"
#elif defined(RUSHLIGHT_ISA_AVX2)
#define RUSHLIGHT_DOT_FEATURES RUSHLIGHT_FEATURES ",avxvnni"
#elif defined(__ARM_FEATURE_DOTPROD)
#define RUSHLIGHT_DOT_FEATURES RUSHLIGHT_FEATURES
#else
#define RUSHLIGHT_DOT_FEATURES "arch=armv8.2-a" RUSHLIGHT_FEATURES "+dotprod"
#endif
#endif

// A set with bfloat16 products has the int8 ones too. Its files keep the base's features, because
// they hand lambdas to the base's templates, which could not inline them otherwise. So pairs.h has
// those instructions in assembly.
#if !defined(RUSHLIGHT_WITH_BF16)
#define RUSHLIGHT_BF16_ISA RUSHLIGHT_ISA
#define RUSHLIGHT_INNERMOST_ISA RUSHLIGHT_DOT_ISA
#else
#define RUSHLIGHT_BF16_ISA RUSHLIGHT_DOT_ISA::bf16
#define RUSHLIGHT_INNERMOST_ISA RUSHLIGHT_BF16_ISA
#endif

#define RUSHLIGHT_PRAGMA_TEXT(...) _Pragma(#__VA_ARGS__)
#define RUSHLIGHT_PRAGMA(...) RUSHLIGHT_PRAGMA_TEXT(__VA_ARGS__)

#if !defined(RUSHLIGHT_FEATURES)
#define RUSHLIGHT_PUSH_FEATURES(features)
#define RUSHLIGHT_POP_FEATURES
#elif defined(__clang__)
#define RUSHLIGHT_PUSH_FEATURES(features) \
  RUSHLIGHT_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define RUSHLIGHT_POP_FEATURES RUSHLIGHT_PRAGMA(clang attribute pop)
#else
#define RUSHLIGHT_PUSH_FEATURES(features) \
  RUSHLIGHT_PRAGMA(GCC push_options) RUSHLIGHT_PRAGMA(GCC target features)
#define RUSHLIGHT_POP_FEATURES RUSHLIGHT_PRAGMA(GCC pop_options)
#endif

#define RUSHLIGHT_BEGIN(isa, features) \
  RUSHLIGHT_PUSH_FEATURES(features) namespace rushlight::cpu::isa {
#define RUSHLIGHT_BEGIN_ISA RUSHLIGHT_BEGIN(RUSHLIGHT_ISA, RUSHLIGHT_FEATURES)
#define RUSHLIGHT_BEGIN_DOT_ISA RUSHLIGHT_BEGIN(RUSHLIGHT_DOT_ISA, RUSHLIGHT_DOT_FEATURES)
#define RUSHLIGHT_BEGIN_BF16_ISA RUSHLIGHT_BEGIN(RUSHLIGHT_BF16_ISA, RUSHLIGHT_FEATURES)
#define RUSHLIGHT_END_ISA \
  }                       \
  RUSHLIGHT_POP_FEATURES

/// For a function whose vectors must stay in its caller's registers.
#define RUSHLIGHT_INLINE [[gnu::always_inline]] inline
#define RUSHLIGHT_INLINE_LAMBDA __attribute__((always_inline))
/// Before a loop over an array of vectors, which stays in registers only if the loop is unrolled.
#define RUSHLIGHT_UNROLL _Pragma("GCC unroll 32")

namespace rushlight::cpu::RUSHLIGHT_ISA {

// A register tile of the matrix product needs a register for each sum, for each vector of weights
// and for at least one activation.
#if defined(RUSHLIGHT_ISA_AVX512)
inline constexpr int kLanes = 16, kRegisters = 32, kTileRows = 6, kTileVectors = 4;
#elif defined(RUSHLIGHT_ISA_AVX2)
inline constexpr int kLanes = 8, kRegisters = 16, kTileRows = 6, kTileVectors = 2;
#elif defined(RUSHLIGHT_ISA_NEON)
inline constexpr int kLanes = 4, kRegisters = 32, kTileRows = 5, kTileVectors = 4;
#else
inline constexpr int kLanes = 4, kRegisters = 16, kTileRows = 4, kTileVectors = 2;
#endif

/// Whether part of a vector is loaded and stored as cheaply as all of it.
inline constexpr bool kHasLaneMasks = kLanes == 16;

}  // namespace rushlight::cpu::RUSHLIGHT_ISA
