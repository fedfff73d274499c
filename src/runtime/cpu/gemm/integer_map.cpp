// A map from int8 to int8, such as a gate or a batch norm between two layers. Its int8s take the
// place of a GEMM's accumulators, so each is read, scaled and requantized in one register.
#include "runtime/cpu/gemm/requantize.h"
#include "runtime/cpu/planes.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

class IntegerMap {
 public:
  IntegerMap(const Op::Map& op, Planner& planner)
      : count_(op.formula.inputs.size() + 1), planes_(loops_of(op, planner)) {
    if (planes_.column_strides()[0] != 1) return;
    ChainPlanes usable = {1};
    float largest[kMaxNestTensors];
    for (size_t i = 1; i < count_; ++i) {
      const bool is_dense = planes_.column_strides()[i] == 1;
      usable.dense |= uint32_t{is_dense} << i;
      usable.per_column |= uint32_t{is_dense && planes_.row_strides()[i] == 0} << i;
      const bool is_one_row =
          is_dense && tensors_[i]->dtype == DType::kF32 && planes_.is_one_row(i);
      largest[i] = is_one_row ? largest_of(tensors_[i]->as<float>(), planes_.columns()) : INFINITY;
    }
    const ExpressionView terms = op.formula.terms;
    chain_ = PostOpChain(terms, terms.back(), usable);
    const std::optional<ChainInput> source = PostOpChain::input_of(terms, *chain_.source(), usable);
    if (!source || !source->from_int8) return;
    source_ = *source;
    const float scale = source->from_int8->factor;
    chain_.assume(255 * scale, largest);
    // These round alike as a layer's scales and bias.
    if (scale == 1) factors_ = chain_.take_first(ChainLink::Op::kMultiply, usable.per_column);
    bias_ = chain_.take_first(ChainLink::Op::kAdd, usable.per_column);
  }

  Step* plan(Planner& planner) const {
    if (source_.plane == 0) return nullptr;
    return &planes_.plan(planner, [this](const Offsets& at, int64_t rows, int64_t columns,
                                         Scratch&) { run(at, rows, columns); });
  }

 private:
  // Each strip of this many rows is done before the next rows, so that they stay cached.
  static constexpr int64_t kRowsAtOnce = 96;

  LoopNest& loops_of(const Op::Map& op, Planner& planner) {
    tensors_[0] = &op.out;
    for (size_t i = 1; i < count_; ++i) tensors_[i] = &op.formula.inputs[i - 1];
    return all_loops(planner, std::span(tensors_).first(count_));
  }

  void run(Offsets at, int64_t rows, int64_t columns) const {
    if (rows > 1 || columns <= kIntegerStrip || factors_ != 0 || bias_ != 0 || chain_.has_slopes())
      return run_rows(at, planes_.row_strides(), rows, columns);
    // One long row is folded into many.
    Offsets strides;
    strides.fill(kIntegerStrip);
    run_rows(at, strides, columns / kIntegerStrip, kIntegerStrip);
    for (int64_t& offset : at) offset += columns / kIntegerStrip * kIntegerStrip;
    run_rows(at, strides, 1, columns % kIntegerStrip);
  }

  void run_rows(const Offsets& at, const Offsets& strides, int64_t rows, int64_t columns) const {
    const auto [scale, zero_point] = *source_.from_int8;
    StripParams strip;
    strip.x = {};
    std::fill_n(strip.offsets, kIntegerStrip, -static_cast<int32_t>(zero_point));
    std::fill_n(strip.factors, kIntegerStrip, scale);
    std::fill_n(strip.bias, kIntegerStrip, -0.0F);
    Plane planes[kMaxNestTensors];
    for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
      for (int64_t column = 0; column < columns; column += kIntegerStrip) {
        strip.columns = std::min(kIntegerStrip, columns - column);
        for (size_t i = 0; i < count_; ++i) {
          planes[i] = plane_of(*tensors_[i],
                               at[i] + row * strides[i] + column * planes_.column_strides()[i],
                               strides[i], 1);
        }
        for (const auto& [plane, to] : {std::pair(factors_, +strip.factors), {bias_, strip.bias}}) {
          const auto* from = static_cast<const float*>(planes[plane].data);
          for_each_vector(plane != 0 ? strip.columns : 0,
                          [&](int64_t i, const auto& lanes)
                              RUSHLIGHT_INLINE_LAMBDA { store(lanes.read(from + i), to + i); });
        }
        requantize_in_tiles(
            strip, {.rows = std::min(kRowsAtOnce, rows - row), .levels = &planes[source_.plane]},
            chain_, planes);
      }
    }
  }

  std::array<const TensorView*, kMaxNestTensors> tensors_;
  size_t count_;
  Planes planes_;
  PostOpChain chain_;
  ChainInput source_;
  int factors_ = 0, bias_ = 0;  // Planes, or 0 for none.
};

}  // namespace

Step& integer_map(const Op::Map& op, Planner& planner) {
  Step* step = planner.make<IntegerMap>(op, planner).plan(planner);
  return step != nullptr ? *step : map(op, planner);
}

RUSHLIGHT_END_ISA
