// The functions through which a shader reaches its operands. They hide strides, dtypes and packing,
// so one source serves them all.
#pragma once

#include "compiler/backends/gpu/shader.h"

namespace rushlight::gpu {

inline constexpr int kNoDim = -1;

/// Defines these for a tensor `x`. An `at` or a `line` is an offset in elements.
///
///   x_line(i)                          The offset of the i-th index of the dimensions `lines`.
///   x_bits(at), x_put_bits(at, bits)   An element as it is stored: a uint, or a uvec2.
///   x_at(at), x_put(at, value)         Its value: a float, an int, or for an int64 a uvec2.
///
/// And for position `j` along dimension `along`:
///
///   x_get(line, j), x_set(line, j, value)
///   x_bits4(line, j), x_set_bits4(line, j, bits)   Four elements from a multiple of 4. Those past
///   x_get4(line, j), x_set4(line, j, values)       the end are zeros. The values are floats.
void add_tensor(ShaderBuilder& shader, std::string_view name, const Placement& tensor,
                const Dims& lines, int along = kNoDim);

/// Defines these for a weight `w` [N, K, ...] in any layout. `start` is the offset in its other
/// dimensions, and `n` and `k` are inside it.
///
///   w_element_bits(start, n, k), w_element(start, n, k)
///   w_channels(start, n, k)   A vec4 from channel n on. Those past the end are not defined.
///   w_block(start, n, k)      A mat4 of those, from k on, a multiple of 4. Past K they are zeros.
///
/// It is faster if `n` is known to be a multiple of 4.
void add_weight(ShaderBuilder& shader, std::string_view name, const Placement& weight,
                bool is_n_aligned = true);

/// An expression for the offset of index `i` of these dimensions, taken in row-major order.
std::string offset_in(ShaderBuilder& shader, const Strided& where, const Dims& dims);

SymInt count_of(const Strided& where, const Dims& dims);
/// `dims` without `dim`.
Dims without(Dims dims, int dim);
bool is_multiple_of_4(const SymInt& value);

}  // namespace rushlight::gpu
