// The instruction set that a kernel is being compiled for.
//
// It is turned on for the code between RUSHLIGHT_BEGIN_ISA and RUSHLIGHT_END_ISA, and not by a
// compiler flag. With a flag, an inline function from any other header would be compiled for it
// too, and the linker could pick that copy for every CPU. So include nothing between the two.
//
// An extension, such as VNNI, needs no build of its own: its micro-kernels have its instructions in
// assembly, and are chosen at run time.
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

#define RUSHLIGHT_BEGIN_ISA \
  RUSHLIGHT_PUSH_FEATURES(RUSHLIGHT_FEATURES) namespace rushlight::cpu::RUSHLIGHT_ISA {
#define RUSHLIGHT_END_ISA \
  }                       \
  RUSHLIGHT_POP_FEATURES

/// For a function whose vectors must stay in its caller's registers.
#define RUSHLIGHT_INLINE [[gnu::always_inline]] inline
#define RUSHLIGHT_INLINE_LAMBDA __attribute__((always_inline))
/// For a function that many tiles call outside their inner loops. GCC sees which registers a
/// file-local function uses, so a call saves no others. On x86, inlining it would add a tenth to
/// the library.
#if defined(__x86_64__) && !defined(__clang__)
#define RUSHLIGHT_LEAF [[gnu::noinline, maybe_unused]] static
#else
#define RUSHLIGHT_LEAF RUSHLIGHT_INLINE
#endif
/// Before a loop over an array of vectors, which stays in registers only if the loop is unrolled.
#define RUSHLIGHT_UNROLL _Pragma("GCC unroll 32")

namespace rushlight::cpu::RUSHLIGHT_ISA {

// A GEMM's register tile needs a register for each accumulator, for each vector of weights and for
// at least one activation.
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

/// Beside another set, `portable` does without the shapes of tile that gain least.
#ifdef RUSHLIGHT_FEW_TILES
inline constexpr bool kHasFewTiles = true;
#else
inline constexpr bool kHasFewTiles = false;
#endif

}  // namespace rushlight::cpu::RUSHLIGHT_ISA

// Beside another set, `portable` is optimised for size. The compiler then decides what to inline,
// except in the files that have register tiles.
#if defined(RUSHLIGHT_ISA_PORTABLE) && defined(__OPTIMIZE_SIZE__) && !defined(RUSHLIGHT_HAS_TILES)
#undef RUSHLIGHT_INLINE
#undef RUSHLIGHT_INLINE_LAMBDA
#define RUSHLIGHT_INLINE inline
#define RUSHLIGHT_INLINE_LAMBDA
#endif
