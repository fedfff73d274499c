// The operands of every op that has a kernel, and what the op means.
//
// Each struct is the one declaration of its op. Its fields read themselves in order from `read`,
// so their order is the order in a file. With a RecordReader the struct names a call's operands for
// contracts, kernels and shader generators; with the compiler's NodeReader it names a node's for
// the type rule, and yields the op's list of attributes.
#pragma once

#include <cstdint>
#include <optional>

#include "format/cell.h"
#include "format/record.h"

namespace rushlight::operands {

/// Out of line, so that the ops which share a struct also share the code that reads it.
template <class Base, class... Form>
[[gnu::noinline]] Base read_as(const decltype(Base::read)& reader, Form... form) {
  return {reader, form...};
}

/// One of several ops that share a struct, whose fields after `read` tell them apart.
template <class Base, auto... kForm>
struct Variant : Base {
  explicit Variant(decltype(Base::read) reader) : Base(read_as<Base>(reader, kForm...)) {}
  explicit Variant(const Base& operands) : Base(operands) {}
};

/// x -> the same elements.
template <class R>
struct Copy {
  R read;
  typename R::Tensor x = read.input();
  typename R::Tensor out = read.output();
};

/// A scalar expression, with the tensors and the run-time sizes that its terms read. The tensors
/// have the output's shape. In an epilogue, input 0 is the op's own result and these follow it.
template <class R>
struct Formula {
  explicit Formula(R& read)
      : inputs(read.other_inputs()),
        terms(read.expression()),
        sizes(read.other_integers("sizes")) {}

  typename R::Tensors inputs;
  ExpressionView terms;
  typename R::Integers sizes;
};

/// The formula's value. The output may be the very same view as an input.
template <class R>
struct Map {
  R read;
  Formula<R> formula{read};
  typename R::Tensor out = read.output();
};

/// -> int64 [length], counting from 0.
template <class R>
struct Iota {
  R read;
  typename R::Integer length = read.integer("length");
  typename R::Tensor out = read.output();
};

/// x -> a tensor of the same rank, with size 1 in each of `dims`.
template <class R>
struct Reduce {
  R read;
  typename R::Tensor x = read.input();
  Combiner combiner = read.combiner();
  typename R::Integers dims = read.other_integers("dims");
  typename R::Tensor out = read.output();
};

/// `reduce` of a formula's values, which are not stored. The formula has at least one input, whose
/// shape is the one that is reduced. `dims` has a bit for each reduced dimension.
template <class R>
struct MapReduce {
  R read;
  Combiner combiner = read.combiner();
  int64_t dims = read.constant("dims");
  Formula<R> formula{read};
  typename R::Tensor out = read.output();
};

/// `scan` gives the running totals along `dim`. `arg_reduce` gives the int64 position of the first
/// extreme, with size 1 in `dim`.
template <class R>
struct Scan {
  R read;
  typename R::Tensor x = read.input();
  Combiner combiner = read.combiner();
  int64_t dim = read.constant("dim");
  typename R::Tensor out = read.output();
};

/// x -> the int64 positions along `dim` of the first `count` elements in sorted order. A NaN is the
/// largest, and equal elements keep their order.
template <class R>
struct Sort {
  R read;
  typename R::Tensor x = read.input();
  int64_t dim = read.constant("dim");
  bool descending = read.flag("descending");
  typename R::Integer count = read.integer("count");
  typename R::Tensor out = read.output();
};

/// sorted [..., N], values [..., M] -> int64 [..., M]: where in its ascending line each value
/// belongs, in the order of `sort`.
template <class R>
struct Search {
  R read;
  typename R::Tensor sorted = read.input();
  typename R::Tensor values = read.input();
  bool after_equals = read.flag("after_equals");
  typename R::Tensor out = read.output();
};

/// Non-maximum suppression. boxes [4, N] -> [N] of their dtype, with 1 for each box that stays and
/// 0 for the others. The rows are left, top, right and bottom. A box stays unless its intersection
/// over union with an earlier one that stays, worked out in that dtype, exceeds `threshold`.
template <class R>
struct Nms {
  R read;
  typename R::Tensor boxes = read.input();
  double threshold = read.real("threshold");
  typename R::Tensor out = read.output();
};

// In the ops below that take int64 positions, one outside its dimension fails the call. With
// `wraps`, a negative one counts from the end.

/// x, positions [n] -> x with size n in `dim`. If `dim` is 0, a matrix x may be packed in panels.
template <class R>
struct Take {
  R read;
  typename R::Tensor x = read.input();
  typename R::Tensor positions = read.input();
  int64_t dim = read.constant("dim");
  bool wraps = read.flag("wraps");
  typename R::Tensor out = read.output();
};

/// As torch.gather: the positions have x's rank, and the result has their shape.
template <class R>
struct Gather {
  R read;
  typename R::Tensor x = read.input();
  typename R::Tensor positions = read.input();
  int64_t dim = read.constant("dim");
  typename R::Tensor out = read.output();
};

/// As torch.scatter_reduce. The updates have the positions' shape, and apply in row-major order.
template <class R>
struct Scatter {
  R read;
  typename R::Tensor out = read.updated();
  typename R::Tensor positions = read.input();
  typename R::Tensor updates = read.input();
  int64_t dim = read.constant("dim");
  Combiner combiner = read.combiner();
  bool wraps = read.flag("wraps");
};

/// table [N, K], positions [n], bounds [M + 1] and perhaps float32 weights [n] -> float32 [M, K]:
/// the sum, mean or maximum of the weighted rows at the positions from one bound up to the next.
/// The bounds must not fall, and count as at least 0 and at most n. An empty bag gives zeros.
template <class R>
struct Bag {
  R read;
  typename R::Tensor table = read.input();
  typename R::Tensor positions = read.input();
  typename R::Tensor bounds = read.input();
  typename R::Optional weights = read.optional_input();
  Combiner combiner = read.combiner();
  /// The row that is in no bag, or -1.
  typename R::Integer padding = read.integer("padding");
  typename R::Tensor out = read.output();
};

/// bool x [n] -> int64 [count, rank]: the indices of the true elements, with x seen as row-major in
/// `shape`. `count` must be their number.
template <class R>
struct Nonzero {
  R read;
  typename R::Tensor x = read.input();
  typename R::Integer count = read.integer("count");
  typename R::Integers shape = read.other_integers("shape");
  typename R::Tensor out = read.output();
};

/// float32 x [B, C, H, W] -> [B, C, H', W']. Each new column is a weighted sum of columns, whose
/// int64 positions and float32 weights are [W', taps]. So is each new row, if rows are given.
template <class R>
struct Resample {
  R read;
  typename R::Tensor x = read.input();
  typename R::Tensor columns = read.input();
  typename R::Tensor column_weights = read.input();
  typename R::Optional rows = read.optional_input();
  typename R::Optional row_weights = read.optional_input();
  /// Whether a tap outside x is left out of its sum. Otherwise it reads the nearest element.
  bool skips = read.flag("skips");
  typename R::Tensor out = read.output();
};

/// float32 x [B, ..., C] with A spatial dimensions, and points [B, P, A] -> [B, P, C], as
/// torch.nn.functional.grid_sample. A point's first coordinate is along the last spatial dimension.
template <class R>
struct GridSample {
  R read;
  typename R::Tensor x = read.input();
  typename R::Tensor points = read.input();
  Interpolation interpolation = static_cast<Interpolation>(read.constant("interpolation"));
  Beyond beyond = static_cast<Beyond>(read.constant("beyond"));
  GridFrame frame = static_cast<GridFrame>(read.constant("frame"));
  typename R::Tensor out = read.output();
};

/// int64 seed [] -> [length], from the outputs of SplitMix64. A normal draw takes its radius from
/// `seed`, and its angle from `second_seed`.
template <class R>
struct Random {
  R read;
  typename R::Tensor seed = read.input();
  typename R::Optional second_seed = read.optional_input();
  Distribution distribution = static_cast<Distribution>(read.constant("distribution"));
  typename R::Integer length = read.integer("length");
  typename R::Tensor out = read.output();
};

/// a [..., M, K], b [..., K, N] with equal leading sizes -> [..., M, N].
template <class R>
struct Matmul {
  R read;
  typename R::Tensor a = read.input();
  typename R::Tensor b = read.input();
  typename R::Tensor out = read.output();
};

/// Gaussian elimination with partial pivoting, A = P L U: a [..., M, N] -> [..., M + 1, N].
///
/// The first M rows are as in LAPACK: U, and below its diagonal L, whose own diagonal is ones. In
/// the last row, element i is the row that step i swapped with row i, counted from 0, and any
/// further elements are 0. The column under a pivot of 0 is not divided.
template <class R>
struct Lu {
  R read;
  typename R::Tensor a = read.input();
  typename R::Tensor out = read.output();
};

/// a [..., N, N], b [..., N, K] with equal leading sizes -> X such that a X = b. Only one triangle
/// of `a` is read.
///
/// int64 pivots [..., P] make `a` the P L of `lu`, or if it is upper the transpose of that. So they
/// swap the rows of b in order, or those of X in reverse order. One outside N fails the call.
template <class R>
struct TriangularSolve {
  R read;
  typename R::Tensor a = read.input();
  typename R::Tensor b = read.input();
  typename R::Optional pivots = read.optional_input();
  bool is_upper = read.flag("upper");
  bool has_unit_diagonal = read.flag("unit_diagonal");
  typename R::Tensor out = read.output();
};

/// The sliding window of a convolution or a pool. Each list has an entry for each spatial axis.
template <class R>
struct Window {
  Window() = default;
  /// A convolution's window has the sizes of its weight's filters.
  Window(R& read, size_t axes, std::optional<typename R::Integers> filter = std::nullopt)
      : strides(read.integers("strides", axes)),
        dilations(read.integers("dilations", axes)),
        pads_before(read.integers("pads_before", axes)),
        pads_after(read.integers("pads_after", axes)),
        sizes(filter ? *filter : read.integers("window", axes)) {}

  /// The input position that `tap` reads for output position `at`; it may lie in the padding.
  int64_t source(int axis, int64_t at, int64_t tap) const {
    return at * strides[axis] + tap * dilations[axis] - pads_before[axis];
  }

  typename R::Integers strides, dilations, pads_before, pads_after, sizes;
};

enum class Arithmetic : uint8_t {
  /// x, weight and bias have one dtype. Beside a float32 x the weight may be a half-width float; if
  /// it is bfloat16, a tuned kernel may round x to that too.
  kFloat,
  /// x is float32. The weight is int8, and stands for its values times `scales`.
  kDequantizing,
  /// x is int8 too. With one group of scales, the result is exactly `float(dot(x - zero point,
  /// weight)) * (x's scale * scale) + bias`, with each float32 operation rounded on its own. With
  /// more, the groups' sums are scaled and added in floats. Padding stands for zero.
  kInteger,
  /// x is float32. The result is that of kInteger, with one group of scales, after `quantize_rows`.
  kDynamic,
};

/// A GEMM or convolution with a weight in any layout, then a bias [N] and an epilogue:
///
///   linear   x [..., K], weight [N, K] -> [..., N]
///   conv     x [B, C, ...], weight [N, C / groups, ...] -> [B, N, ...]
///
/// `transposed_conv` adds each element of x to the positions that its window would read. The
/// padding is cut from the result, and where `pads_after` is negative the result grows.
///
/// A grouped `linear` is a mixture of experts: x [R, K], weight [E * N, K], bias [E, N] -> [R, N].
/// Each row reads the N channels of its own expert, and N is a whole number of panels. It is
/// fastest if the rows that have one expert are adjacent.
template <class R>
struct Layer {
  R read;
  bool is_conv;
  Arithmetic arithmetic;
  bool is_grouped = false;
  bool is_quantized = arithmetic != Arithmetic::kFloat;
  bool is_dynamic = arithmetic == Arithmetic::kDynamic;
  bool is_integer = arithmetic == Arithmetic::kInteger || is_dynamic;

  typename R::Tensor x = read.input();
  typename R::Tensor weight = read.input();
  /// Its dtype is that of the accumulators that the epilogue gets: float32 in a quantized layer.
  typename R::Tensor bias = read.input();
  /// float32 or float16 [N, ceil(K / group_size)], in any layout. A convolution has one group.
  typename R::Tensor scales = read.input_if(is_quantized);
  /// [N]. They only spare a tuned kernel some work: with one group of scales each is the int32 sum
  /// of its row, and with more the float32 sum of what its row stands for.
  typename R::Tensor weight_sums = read.input_if(is_integer);
  /// float32, for each row of x [..., 1] or each image [B]. format/quantization.h has the rounding.
  typename R::Tensor x_scale = read.input_if(is_integer && !is_dynamic);
  typename R::Tensor x_zero = read.input_if(is_integer && !is_dynamic);
  /// float32 [K], as in `quantize_rows`.
  typename R::Tensor factors = read.input_if(is_dynamic);
  /// int64 [R]. One that is not below E, or is negative, fails the call.
  typename R::Tensor experts = read.input_if(is_grouped);

  int64_t group_size = is_quantized && !is_conv ? read.constant("group_size") : INT64_MAX;
  Window<R> window =
      is_conv ? Window<R>(read, R::spatial_sizes(x).size(), R::spatial_sizes(weight)) : Window<R>();
  int64_t groups = is_conv ? read.constant("groups") : 1;
  /// If so, the scale of each row of x is divided by sqrt(the row's mean square + epsilon).
  bool normalizes = is_dynamic && read.flag("normalizes");
  double epsilon = is_dynamic ? read.real("epsilon") : 0;
  Formula<R> epilogue{read};
  typename R::Tensor out = read.output();

  int channel_dim() const { return is_conv ? 1 : out.rank - 1; }
};

/// x [B, C, ...] -> [B, C, ...]: the maximum or the mean under each window.
///
/// `integer_pool` goes from int8 to int8, and its mean is `quantized(sum of (x - zero_point),
/// ratio / count, result_zero_point)`. `ratio` is x's scale over the result's.
template <class R>
struct Pooling {
  R read;
  bool is_integer;
  typename R::Tensor x = read.input();
  Window<R> window{read, R::spatial_sizes(x).size()};
  Combiner combiner = read.combiner();
  bool ceil_mode = read.flag("ceil_mode");
  /// A mean counts the padding, but never what overhangs the padding.
  bool counts_padding = read.flag("counts_padding");
  /// If it is not 0, a mean divides by this.
  int64_t divisor = read.constant("divisor");
  double zero_point = is_integer ? read.real("zero_point") : 0;
  double ratio = is_integer ? read.real("ratio") : 0;
  double result_zero_point = is_integer ? read.real("result_zero_point") : 0;
  typename R::Tensor out = read.output();
};

/// Along the last dimension.
template <class R>
struct Softmax {
  R read;
  typename R::Tensor x = read.input();
  bool gives_log = read.flag("log");
  typename R::Tensor out = read.output();
};

/// x [..., N] over the root mean square of each row, times weight [N]. `layer_norm` first subtracts
/// the row's mean, and at the end adds bias [N].
template <class R>
struct Norm {
  R read;
  bool is_centred;
  typename R::Tensor x = read.input();
  typename R::Tensor weight = read.input();
  typename R::Tensor bias = read.input_if(is_centred);
  double epsilon = read.real("epsilon");
  typename R::Tensor out = read.output();
};

/// x [B, C, ...], weight [C], bias [C] -> x, with each of a sample's `groups` runs of channels
/// brought to mean 0 and variance 1, and then each channel scaled and shifted.
template <class R>
struct GroupNorm {
  R read;
  typename R::Tensor x = read.input();
  typename R::Tensor weight = read.input();
  typename R::Tensor bias = read.input();
  typename R::Integer groups = read.integer("groups");
  double epsilon = read.real("epsilon");
  typename R::Tensor out = read.output();
};

/// q [B, H, S, D], k [B, G, T, D], v [B, G, T, E] -> [B, H, S, E]. Head h reads the keys and values
/// of head h / (H / G). Beside a float32 q, k and v may both be float16. In `int8_attention`
/// they are int8, and each of their rows stands for itself times its scale.
///
/// Query i sees key j only if j < valid_length and, when causal, j <= i + causal_offset.
template <class R>
struct Attention {
  R read;
  bool has_scales;
  typename R::Tensor q = read.input();
  typename R::Tensor k = read.input();
  typename R::Tensor v = read.input();
  /// float32 [B, G, T, 1].
  typename R::Tensor k_scales = read.input_if(has_scales);
  typename R::Tensor v_scales = read.input_if(has_scales);
  /// [B, H, S, T]. It is bool (true to attend), or else is added to the scaled scores.
  typename R::Optional mask = read.optional_input();
  bool causal = read.flag("causal");
  typename R::Integer causal_offset = read.integer("causal_offset");
  typename R::Integer valid_length = read.integer("valid_length");
  double scale = read.real("scale");
  /// The result of a query that sees nothing: 0 or NaN.
  double masked_row = read.real("masked_row");
  /// Whether a tuned kernel may round the operands of both products to 16 bits.
  bool may_round = read.optional_flag("may_round");
  typename R::Tensor out = read.output();
};

/// Gate inputs x [T, B, G], weight [G, P] in any layout, bias [G], the first state [B, S] and
/// perhaps a projection [P, H] -> the state after each step [T, B, S].
template <class R>
struct Recurrence {
  R read;
  typename R::Tensor x = read.input();
  typename R::Tensor weight = read.input();
  typename R::Tensor bias = read.input();
  typename R::Tensor state = read.input();
  typename R::Optional projection = read.optional_input();
  Cell cell = static_cast<Cell>(read.constant("cell"));
  typename R::Tensor out = read.output();
};

/// Rows [..., N] -> the real and then the imaginary parts of each row's discrete Fourier transform
/// [2, ..., bins], unscaled. `bins` is at most N.
template <class R>
struct Fft {
  R read;
  typename R::Tensor real = read.input();
  typename R::Optional imaginary = read.optional_input();
  typename R::Integer bins = read.integer("bins");
  typename R::Tensor out = read.output();
};

/// The first N / 2 + 1 frequencies of real rows -> those rows [..., N], times N. The imaginary
/// parts that must be zero for that are ignored.
template <class R>
struct InverseRealFft {
  R read;
  typename R::Tensor real = read.input();
  typename R::Tensor imaginary = read.input();
  typename R::Integer length = read.integer("length");
  typename R::Tensor out = read.output();
};

/// float32 x [..., K] -> int8 [..., K], scales [..., 1] and zero points [..., 1], which are those
/// of `affine_spanning` each row's extremes. A row that is not finite has a scale of NaN.
/// With float32 factors [K], the row is first rotated: it is multiplied by them, and each whole
/// block of kRotationBlock is replaced by its `hadamard_transform`.
template <class R>
struct QuantizeRows {
  R read;
  typename R::Tensor x = read.input();
  typename R::Optional factors = read.optional_input();
  typename R::Tensor out = read.output();
  typename R::Tensor scales = read.output();
  typename R::Tensor zero_points = read.output();
};

/// table [N, K] and its scales, as in a quantized layer, and positions [n] -> float32 [n, K].
template <class R>
struct DequantizingTake {
  R read;
  typename R::Tensor table = read.input();
  typename R::Tensor scales = read.input();
  typename R::Tensor positions = read.input();
  int64_t group_size = read.constant("group_size");
  bool wraps = read.flag("wraps");
  typename R::Tensor out = read.output();
};

/// int8 x, int8 table [256] -> for each element, the entry at its byte read as unsigned. The output
/// may be the very same view as x.
template <class R>
struct Lookup {
  R read;
  typename R::Tensor x = read.input();
  typename R::Tensor table = read.input();
  typename R::Tensor out = read.output();
};

/// Every struct above, for one kind of reader.
template <class R>
struct Catalog {
  using Reader = R;
  using AnyAttention = operands::Attention<R>;
  using Formula = operands::Formula<R>;
  using Layer = operands::Layer<R>;
  using Norm = operands::Norm<R>;
  using Pooling = operands::Pooling<R>;
  using Window = operands::Window<R>;

// X(the op's name, its name as a type, its operands)
#define RUSHLIGHT_KERNEL_OPS(X)                                                                \
  X(arg_reduce, ArgReduce, operands::Scan<R>)                                                  \
  X(attention, Attention, Variant<AnyAttention, false>)                                        \
  X(bag, Bag, operands::Bag<R>)                                                                \
  X(conv, Conv, Variant<Layer, true, Arithmetic::kFloat>)                                      \
  X(copy, Copy, operands::Copy<R>)                                                             \
  X(dequantizing_linear, DequantizingLinear, Variant<Layer, false, Arithmetic::kDequantizing>) \
  X(dequantizing_take, DequantizingTake, operands::DequantizingTake<R>)                        \
  X(dynamic_linear, DynamicLinear, Variant<Layer, false, Arithmetic::kDynamic>)                \
  X(fft, Fft, operands::Fft<R>)                                                                \
  X(gather, Gather, operands::Gather<R>)                                                       \
  X(group_norm, GroupNorm, operands::GroupNorm<R>)                                             \
  X(grid_sample, GridSample, operands::GridSample<R>)                                          \
  X(grouped_dequantizing_linear, GroupedDequantizingLinear,                                    \
    Variant<Layer, false, Arithmetic::kDequantizing, true>)                                    \
  X(grouped_integer_linear, GroupedIntegerLinear,                                              \
    Variant<Layer, false, Arithmetic::kInteger, true>)                                         \
  X(grouped_linear, GroupedLinear, Variant<Layer, false, Arithmetic::kFloat, true>)            \
  X(int8_attention, Int8Attention, Variant<AnyAttention, true>)                                \
  X(integer_conv, IntegerConv, Variant<Layer, true, Arithmetic::kInteger>)                     \
  X(integer_linear, IntegerLinear, Variant<Layer, false, Arithmetic::kInteger>)                \
  X(integer_pool, IntegerPool, Variant<Pooling, true>)                                         \
  X(inverse_real_fft, InverseRealFft, operands::InverseRealFft<R>)                             \
  X(iota, Iota, operands::Iota<R>)                                                             \
  X(layer_norm, LayerNorm, Variant<Norm, true>)                                                \
  X(linear, Linear, Variant<Layer, false, Arithmetic::kFloat>)                                 \
  X(lookup, Lookup, operands::Lookup<R>)                                                       \
  X(lu, Lu, operands::Lu<R>)                                                                   \
  X(map, Map, operands::Map<R>)                                                                \
  X(map_reduce, MapReduce, operands::MapReduce<R>)                                             \
  X(matmul, Matmul, operands::Matmul<R>)                                                       \
  X(nms, Nms, operands::Nms<R>)                                                                \
  X(nonzero, Nonzero, operands::Nonzero<R>)                                                    \
  X(pool, Pool, Variant<Pooling, false>)                                                       \
  X(quantize_rows, QuantizeRows, operands::QuantizeRows<R>)                                    \
  X(random, Random, operands::Random<R>)                                                       \
  X(recurrence, Recurrence, operands::Recurrence<R>)                                           \
  X(reduce, Reduce, operands::Reduce<R>)                                                       \
  X(resample, Resample, operands::Resample<R>)                                                 \
  X(rms_norm, RmsNorm, Variant<Norm, false>)                                                   \
  X(scan, Scan, operands::Scan<R>)                                                             \
  X(scatter, Scatter, operands::Scatter<R>)                                                    \
  X(search, Search, operands::Search<R>)                                                       \
  X(softmax, Softmax, operands::Softmax<R>)                                                    \
  X(sort, Sort, operands::Sort<R>)                                                             \
  X(take, Take, operands::Take<R>)                                                             \
  X(transposed_conv, TransposedConv, Variant<Layer, true, Arithmetic::kFloat>)                 \
  X(triangular_solve, TriangularSolve, operands::TriangularSolve<R>)

#define RUSHLIGHT_ALIAS(name, Name, ...) using Name = __VA_ARGS__;
  RUSHLIGHT_KERNEL_OPS(RUSHLIGHT_ALIAS)
#undef RUSHLIGHT_ALIAS
};

}  // namespace rushlight::operands

namespace rushlight {

/// The operands of a call at run time, such as `Op::Conv`.
using Op = operands::Catalog<RecordReader<TensorView, int64_t>>;

}  // namespace rushlight
