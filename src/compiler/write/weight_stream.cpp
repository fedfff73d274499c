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

// Up to 16 rows of float32 as one panel.
void pack_panel(const TensorView& rows, std::vector<float>& panel) {
  const TensorView packed = panel_view(panel.data(), rows.dtype, rows.shape());
  if (rows.sizes[0] < kPanelWidth) std::ranges::fill(panel, 0);
  TensorView taps = rows;  // One index for each tap of a convolution's window.
  taps.sizes[0] = 1;
  for (Odometer at = Odometer::lines(taps, 1); !at.done(); at.advance()) {
    const float* from = rows.as<float>() + offset_of(rows, *at);
    float* to = panel.data() + offset_of(packed, *at);
    for (int64_t k = 0; k < rows.sizes[1]; ++k, from += rows.strides[1], to += kPanelWidth) {
      for (int64_t lane = 0; lane < rows.sizes[0]; ++lane) to[lane] = from[lane * rows.strides[0]];
    }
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
