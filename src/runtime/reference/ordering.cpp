#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {
namespace {

bool is_less(DType dtype, Scalar a, Scalar b) {
  if (!is_float(dtype)) return a.integer() < b.integer();
  return std::isnan(b.real()) ? !std::isnan(a.real()) : a.real() < b.real();
}

// One line of a sort. Its positions in the output serve as a heap, with the latest in order on top.
class Heap {
 public:
  Heap(const Op::Sort& op, const Index& line)
      : x_(op.x),
        start_(offset_of(x_, line)),
        x_stride_(x_.strides[op.dim]),
        is_descending_(op.descending),
        slots_(op.out.as<int64_t>() + offset_of(op.out, line)),
        slot_stride_(op.out.strides[op.dim]) {}

  int64_t& operator[](int64_t slot) const { return slots_[slot * slot_stride_]; }

  bool precedes(int64_t first, int64_t second) const {
    const Scalar a = load(x_, start_ + first * x_stride_);
    const Scalar b = load(x_, start_ + second * x_stride_);
    if (is_less(x_.dtype, a, b)) return !is_descending_;
    if (is_less(x_.dtype, b, a)) return is_descending_;
    return first < second;
  }

  /// Moves the position in `slot` down to where it belongs among the first `count` slots.
  void sink(int64_t slot, int64_t count) const {
    const Heap& heap = *this;
    for (int64_t child = 2 * slot + 1; child < count; slot = child, child = 2 * slot + 1) {
      if (child + 1 < count && precedes(heap[child], heap[child + 1])) ++child;
      if (!precedes(heap[slot], heap[child])) return;
      std::swap(heap[slot], heap[child]);
    }
  }

 private:
  const TensorView& x_;
  int64_t start_;
  int64_t x_stride_;
  bool is_descending_;
  int64_t* slots_;
  int64_t slot_stride_;
};

// Which boxes stay depends on the rounding, so this computes in the boxes' own type.
template <class T>
void suppress(const Op::Nms& op) {
  const auto corner = [&](int row, int64_t box) {
    return op.boxes.as<T>()[row * op.boxes.strides[0] + box * op.boxes.strides[1]];
  };
  const auto shared = [&](int axis, int64_t a, int64_t b) {
    const T end = std::min(corner(axis + 2, a), corner(axis + 2, b));
    return std::max<T>(end - std::max(corner(axis, a), corner(axis, b)), 0);
  };
  const auto area = [&](int64_t box) {
    return (corner(2, box) - corner(0, box)) * (corner(3, box) - corner(1, box));
  };
  const auto stays = [&](int64_t box) -> T& { return op.out.as<T>()[box * op.out.strides[0]]; };
  for (int64_t box = 0; box < op.out.sizes[0]; ++box) {
    stays(box) = 1;
    for (int64_t earlier = 0; earlier < box && stays(box) != 0; ++earlier) {
      if (stays(earlier) == 0) continue;
      const T intersection = shared(0, earlier, box) * shared(1, earlier, box);
      if (intersection / (area(earlier) + area(box) - intersection) > op.threshold) stays(box) = 0;
    }
  }
}

}  // namespace

Status sort(const Op::Sort& op) {
  const auto dim = static_cast<int>(op.dim);
  const int64_t count = op.out.sizes[dim];
  for (Odometer at = Odometer::lines(op.out, dim); !at.done(); at.advance()) {
    const Heap heap(op, *at);
    for (int64_t slot = count; slot-- > 0;) {
      heap[slot] = slot;
      heap.sink(slot, count);
    }
    for (int64_t position = count; position < op.x.sizes[dim]; ++position) {
      if (!heap.precedes(position, heap[0])) continue;
      heap[0] = position;
      heap.sink(0, count);
    }
    for (int64_t left = count - 1; left > 0; --left) {
      std::swap(heap[0], heap[left]);
      heap.sink(0, left);
    }
  }
  return {};
}

Status search(const Op::Search& op) {
  const int last = op.out.rank - 1;
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const Scalar value = load(op.values, offset_of(op.values, *at));
    Index middle = *at;
    int64_t low = 0;
    for (int64_t high = op.sorted.sizes[last]; low < high;) {
      middle[last] = low + (high - low) / 2;
      const Scalar element = load(op.sorted, offset_of(op.sorted, middle));
      if (op.after_equals ? !is_less(op.values.dtype, value, element)
                          : is_less(op.values.dtype, element, value)) {
        low = middle[last] + 1;
      } else {
        high = middle[last];
      }
    }
    op.out.as<int64_t>()[offset_of(op.out, *at)] = low;
  }
  return {};
}

Status nms(const Op::Nms& op) {
  (op.out.dtype == DType::kF32 ? suppress<float> : suppress<double>)(op);
  return {};
}

}  // namespace rushlight::reference
