#include "compiler/write/weight_stream.h"

#include <algorithm>
#include <cstring>

#include "base/index.h"
#include "compiler/ir/nibbles.h"
#include "format/panels.h"
#include "support/bytes.h"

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

using Quad = uint32_t __attribute__((vector_size(16), aligned(1), may_alias));

// Four words from each of four rows, into four lanes of four lines of a panel.
void transpose_quads(const std::byte* from, int64_t row_bytes, std::byte* to) {
  const auto row = [&](int64_t i) { return *reinterpret_cast<const Quad*>(from + i * row_bytes); };
  const auto line = [&](int64_t k) -> Quad& {
    return *reinterpret_cast<Quad*>(to + k * kPanelWidth * 4);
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

// Each of these packs the input channels of one tap of a window, for each of the rows.
using PackLines = void (*)(const TensorView& rows, int64_t from, const TensorView& panel,
                           int64_t to);

template <class T>
void pack_elements(const TensorView& rows, int64_t from, const TensorView& panel, int64_t to) {
  const int64_t depth = lane_depth(panel.layout, panel.dtype);
  for (int64_t k = 0; k < rows.sizes[1]; ++k) {
    const T* column = rows.as<T>() + from + k * rows.strides[1];
    T* line = panel.as<T>() + to + k / depth * panel.strides[1] + k % depth;
    for (int64_t lane = 0; lane < rows.sizes[0]; ++lane) {
      line[lane * depth] = column[lane * rows.strides[0]];
    }
  }
}

PackLines packer_for(int64_t element_bytes) {
  switch (element_bytes) {
    case 1: return pack_elements<uint8_t>;
    case 2: return pack_elements<uint16_t>;
    case 4: return pack_elements<uint32_t>;
    default: return pack_elements<uint64_t>;
  }
}

// Where each lane of a line is one word, and each row is a run of such words.
void pack_words(const TensorView& rows, int64_t from, const TensorView& panel, int64_t to) {
  const int64_t element = size_of(rows.dtype);
  const int64_t depth = lane_depth(panel.layout, panel.dtype);
  const int64_t row_bytes = rows.strides[0] * element;
  TensorView rest = rows;
  for (; rest.sizes[1] >= 4 * depth; rest.sizes[1] -= 4 * depth) {
    for (int64_t lane = 0; lane < kPanelWidth; lane += 4) {
      transpose_quads(rows.as<std::byte>() + from * element + lane * row_bytes, row_bytes,
                      panel.as<std::byte>() + to * element + lane * 4);
    }
    from += 4 * depth;
    to += 4 * panel.strides[1];
  }
  packer_for(element)(rest, from, panel, to);
}

void pack_nibbles(const TensorView& rows, int64_t from, const TensorView& panel, int64_t to) {
  for (int64_t lane = 0; lane < rows.sizes[0]; ++lane) {
    const int8_t* row = rows.as<int8_t>() + from + lane * rows.strides[0];
    uint8_t* bytes = panel.as<uint8_t>() + to + lane * 4;
    for (int64_t first = 0; first < rows.sizes[1]; first += 8) {
      uint8_t* own = bytes + line_of(panel.layout, DType::kI8, first) * panel.strides[1];
      // The byte holds two zeros, so adding keeps each half from 0 to 15.
      for (int64_t k = 0; k < std::min<int64_t>(8, rows.sizes[1] - first); ++k)
        own[k % 4] += row[(first + k) * rows.strides[1]] * (k < 4 ? 1 : 16);
    }
  }
}

// A multiplier that stands for no weight keeps the bits of two zero nibbles.
void pack_multipliers(const TensorView& rows, const TensorView& panel) {
  for (int64_t lane = 0; lane < rows.sizes[0]; ++lane) {
    for (int64_t group = 0; group < rows.sizes[1]; ++group) {
      panel.as<int8_t>()[multiplier_line(group * kScaledGroup) * panel.strides[1] + lane * 4 +
                         group % kScaledBlockGroups] =
          rows.as<int8_t>()[lane * rows.strides[0] + group * rows.strides[1]];
    }
  }
}

// Up to 16 rows as one panel.
void pack_panel(const TensorView& rows, const TensorView& panel) {
  const int64_t element = size_of(rows.dtype);
  const int64_t depth = lane_depth(panel.layout, panel.dtype);
  const bool is_whole = rows.sizes[0] == kPanelWidth && rows.sizes[1] % depth == 0;
  PackLines pack = packer_for(element);
  if (has_nibbles(panel.layout)) {
    std::memset(panel.data, kNibbleBias * 0x11, panel.strides[0]);
    pack = pack_nibbles;
  } else if (!is_whole) {
    std::memset(panel.data, 0, panel.strides[0] * element);
  } else if (depth * element == 4 && rows.strides[1] == 1) {
    pack = pack_words;
  }
  TensorView taps = rows;
  taps.sizes[0] = 1;
  for (Odometer at = Odometer::lines(taps, 1); !at.done(); at.advance()) {
    pack(rows, offset_of(rows, *at), panel, offset_of(panel, *at));
  }
}

void stream_panels(const Constant& value, const Constant* multipliers, Layout layout,
                   const Consume& consume) {
  TensorView panel = panel_view(nullptr, value.dtype(), value.shape(), layout);
  std::vector<std::byte> bytes(panel.strides[0] * size_of(value.dtype()));
  panel.data = bytes.data();
  const int64_t rows = value.shape()[0];
  for (int64_t row = 0; row < rows; row += kPanelWidth) {
    const int64_t end = std::min(row + kPanelWidth, rows);
    pack_panel(value.read_rows(row, end).view, panel);
    if (multipliers != nullptr) pack_multipliers(multipliers->read_rows(row, end).view, panel);
    consume(bytes);
  }
}

}  // namespace

int64_t stored_size(const Weight& weight) {
  const Constant& value = *weight.value;
  if (weight.layout == Layout::kStrided) return value.byte_count();
  return packed_element_count(panel_view(nullptr, value.dtype(), value.shape(), weight.layout)) *
         size_of(value.dtype());
}

void stream_weight(const Weight& weight, const Consume& consume) {
  if (weight.value->byte_count() == 0) return;
  const ScaledNibbles* factors =
      weight.layout == Layout::kScaledNibblePanels ? factors_of(*weight.value) : nullptr;
  ConstantPtr value = factors != nullptr ? factors->nibbles : weight.value;
  if (!value->streams()) value = stored_constant(value->read());
  if (weight.layout == Layout::kStrided) return stream_rows(*value, consume);
  stream_panels(*value, factors != nullptr ? factors->multipliers.get() : nullptr, weight.layout,
                consume);
}

}  // namespace rushlight
