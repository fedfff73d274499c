#include "compiler/write/weight_stream.h"

#include <algorithm>

#include "base/index.h"
#include "format/panels.h"

namespace rushlight {
namespace {

using Consume = std::function<void(std::span<const std::byte>)>;

// Small enough that a block stays in cache from its recipe to the file.
constexpr int64_t kBlockBytes = int64_t{256} << 10;

void stream_rows(const Constant& value, const Consume& consume) {
  const auto hand_over = [&](const SharedTensor& rows) {
    const SharedTensor dense = to_row_major(rows);
    consume({dense.view.as<std::byte>(),
             static_cast<size_t>(dense.view.element_count() * size_of(value.dtype()))});
  };
  if (value.shape().empty()) return hand_over(value.read());
  const int64_t rows = value.shape()[0];
  const int64_t step = std::max<int64_t>(kBlockBytes / (value.byte_count() / rows), 1);
  for (int64_t row = 0; row < rows; row += step)
    hand_over(value.read_rows(row, std::min(row + step, rows)));
}

using Quad = float __attribute__((vector_size(16), aligned(4), may_alias));

// Four elements from each of four rows, into four lanes of four lines of a panel.
void transpose_quads(const float* from, int64_t row_stride, float* to) {
  const auto row = [&](int64_t i) { return *reinterpret_cast<const Quad*>(from + i * row_stride); };
  const auto line = [&](int64_t k) -> Quad& {
    return *reinterpret_cast<Quad*>(to + k * kPanelWidth);
  };
  const auto low = [](Quad a, Quad b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
  const auto high = [](Quad a, Quad b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
  const Quad even[] = {low(row(0), row(2)), high(row(0), row(2))};
  const Quad odd[] = {low(row(1), row(3)), high(row(1), row(3))};
  for (int half = 0; half < 2; ++half) {
    line(2 * half) = low(even[half], odd[half]);
    line(2 * half + 1) = high(even[half], odd[half]);
  }
}

// The input channels of one tap of a window, for each of the rows.
void pack_lines(const TensorView& rows, const float* from, float* to) {
  int64_t k = 0;
  for (; rows.sizes[0] == kPanelWidth && rows.strides[1] == 1 && k + 4 <= rows.sizes[1]; k += 4) {
    for (int64_t lane = 0; lane < kPanelWidth; lane += 4) {
      transpose_quads(from + lane * rows.strides[0] + k, rows.strides[0],
                      to + k * kPanelWidth + lane);
    }
  }
  for (; k < rows.sizes[1]; ++k) {
    for (int64_t lane = 0; lane < rows.sizes[0]; ++lane) {
      to[k * kPanelWidth + lane] = from[lane * rows.strides[0] + k * rows.strides[1]];
    }
  }
}

// Up to 16 rows of float32 as one panel.
void pack_panel(const TensorView& rows, std::vector<float>& panel) {
  const TensorView packed = panel_view(panel.data(), rows.dtype, rows.shape());
  if (rows.sizes[0] < kPanelWidth) std::ranges::fill(panel, 0);
  TensorView taps = rows;
  taps.sizes[0] = 1;
  for (Odometer at = Odometer::lines(taps, 1); !at.done(); at.advance()) {
    pack_lines(rows, rows.as<float>() + offset_of(rows, *at),
               panel.data() + offset_of(packed, *at));
  }
}

void stream_panels(const Constant& value, const Consume& consume) {
  const int64_t rows = value.shape()[0];
  std::vector<float> panel(panel_view(nullptr, value.dtype(), value.shape()).strides[0]);
  for (int64_t row = 0; row < rows; row += kPanelWidth) {
    pack_panel(value.read_rows(row, std::min(row + kPanelWidth, rows)).view, panel);
    consume(std::as_bytes(std::span(panel)));
  }
}

}  // namespace

int64_t stored_size(const Weight& weight) {
  const Constant& value = *weight.value;
  if (weight.layout == Layout::kStrided) return value.byte_count();
  return packed_element_count(panel_view(nullptr, value.dtype(), value.shape())) *
         size_of(value.dtype());
}

void stream_weight(const Weight& weight, const Consume& consume) {
  if (weight.value->byte_count() == 0) return;
  const ConstantPtr value =
      weight.value->streams() ? weight.value : stored_constant(weight.value->read());
  (weight.layout == Layout::kPanels ? stream_panels : stream_rows)(*value, consume);
}

}  // namespace rushlight
