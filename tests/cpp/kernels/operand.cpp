#include "kernels/operand.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include <sys/mman.h>
#include <unistd.h>

#include "base/index.h"
#include "base/scalar.h"
#include "format/panels.h"

namespace rushlight::test {
namespace {

constexpr size_t kMargin = 256;

// Uniform in [-1, 1), and the same on every platform.
double next_random() {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return static_cast<double>(state >> 11) * 0x1p-52 - 1;
}

}  // namespace

std::shared_ptr<std::byte> guarded_memory(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = round_up(bytes, page);
  void* start =
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) std::abort();
  std::byte* end = static_cast<std::byte*>(start) + usable;
  std::memset(start, 0xFF, usable);
  if (mprotect(end, page, PROT_NONE) != 0) std::abort();
  return {end - bytes, [=](std::byte*) { munmap(start, usable + page); }};
}

Operand::Operand(DType dtype, const Shape& shape, const Storage& storage)
    : view_(TensorView::dense(nullptr, dtype, shape)) {
  int64_t stride = storage.step;
  int64_t last = 0;
  for (int i = view_.rank - 1; i >= 0; --i) {
    const int dim = storage.order.empty() ? i : storage.order[i];
    view_.strides[dim] = stride;
    last += (shape[dim] - 1) * stride;
    stride = stride * shape[dim] + storage.gap;
  }
  allocate(view_.element_count() == 0 ? 0 : last + 1);
  if (dtype == DType::kBool) {
    for (const int64_t offset : offsets()) {
      view_.as<uint8_t>()[offset] = static_cast<uint8_t>(std::max(0.0, next_random() * 200 + 50));
    }
  } else {
    filled([&](int64_t, double) { return next_random() * (is_float(dtype) ? 1 : 101); });
  }
}

Operand Operand::panels(const Shape& shape) {
  Operand weight = floats({0});
  weight.view_ = panel_view(nullptr, DType::kF32, shape);
  const int64_t count = packed_element_count(weight.view_);
  weight.allocate(count);
  std::fill_n(weight.view_.as<float>(), count, 0.0F);
  return weight.filled([](int64_t, double) { return next_random(); });
}

int64_t multiplier_for(int64_t row, int64_t group) {
  if (row < 2) return row == 0 ? kMaxMultiplier : -kMaxMultiplier;
  return (row * 7 + group * 11) % (2 * kMaxMultiplier + 1) - kMaxMultiplier;
}

Operand Operand::packed(Layout layout) const {
  Operand weight = floats({0});
  const TensorView& to = weight.view_ = panel_view(nullptr, view_.dtype, view_.shape(), layout);
  weight.allocate(packed_element_count(to));
  std::memset(to.data, has_nibbles(layout) ? kNibbleBias * 0x11 : 0, weight.size_ - kMargin);
  const int64_t size = lane_size(layout, to.dtype);
  const int64_t depth = lane_depth(layout, to.dtype);
  for (Odometer at(view_.shape()); !at.done(); at.advance()) {
    Index line = *at;
    line[0] = 0;
    line[1] = line_of(layout, to.dtype, at[1]);
    const int64_t offset = channel_offset(to, at[0]) + offset_of(to, line) + at[1] % size;
    const Scalar value = load(view_, offset_of(view_, *at));
    if (has_nibbles(layout)) {
      to.as<uint8_t>()[offset] += value.integer() * (at[1] % depth < size ? 1 : 16);
    } else {
      store(to, offset, value);
    }
    if (layout != Layout::kScaledNibblePanels) continue;
    const int64_t group = at[1] / kScaledGroup;
    to.as<int8_t>()[channel_offset(to, at[0]) + multiplier_line(at[1]) * to.strides[1] +
                    group % kScaledBlockGroups] = static_cast<int8_t>(multiplier_for(at[0], group));
  }
  return weight;
}

void Operand::allocate(int64_t elements) {
  size_ = kMargin + elements * size_of(view_.dtype);
  memory_ = guarded_memory(size_);
  view_.data = memory_.get() + kMargin;
}

Operand Operand::flipped(int dim) const {
  Operand result = *this;
  const int64_t span = (view_.sizes[dim] - 1) * view_.strides[dim];
  result.view_.data = view_.as<std::byte>() + span * size_of(view_.dtype);
  result.view_.strides[dim] *= -1;
  return result;
}

Operand Operand::broadcast(const Shape& shape) const {
  Operand result = *this;
  for (int dim = 0; dim < view_.rank; ++dim) {
    if (view_.sizes[dim] != shape[dim]) result.view_.strides[dim] = 0;
    result.view_.sizes[dim] = shape[dim];
  }
  return result;
}

Operand Operand::filled(const std::function<double(int64_t, double)>& value) const {
  int64_t position = 0;
  for (const int64_t offset : offsets()) {
    const double old = convert(load(view_, offset), view_.dtype, DType::kF64).real();
    const Scalar next = Scalar::of_real(value(position++, old));
    store(view_, offset, convert(next, DType::kF64, view_.dtype));
  }
  return *this;
}

Operand Operand::filled(const std::vector<double>& values) const {
  return filled([&](int64_t position, double) { return values[position % values.size()]; });
}

Operand Operand::with_specials(const std::vector<int64_t>& positions) const {
  const double specials[] = {NAN, INFINITY, -INFINITY};
  const std::vector<int64_t> all = offsets();
  for (size_t i = 0; i < positions.size(); ++i) {
    store(view_, all.at(positions[i]), Scalar::of_real(specials[i % 3]));
  }
  return *this;
}

Operand Operand::clone() const {
  Operand result = *this;
  result.memory_ = guarded_memory(size_);
  std::memcpy(result.memory_.get(), memory_.get(), size_);
  result.view_.data = result.memory_.get() + (view_.as<std::byte>() - memory_.get());
  return result;
}

std::vector<int64_t> Operand::offsets() const {
  std::vector<int64_t> result;
  for (Odometer at(view_.shape()); !at.done(); at.advance()) {
    Index rest = *at;
    rest[0] = 0;
    result.push_back(channel_offset(view_, at[0]) + offset_of(view_, rest));
  }
  return result;
}

}  // namespace rushlight::test
