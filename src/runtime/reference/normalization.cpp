#include <cmath>

#include "runtime/reference/dot.h"
#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {
namespace {

// One line along the last dimension of x, and the same line of the output.
class Row {
 public:
  Row(const TensorView& x, const TensorView& out, const Index& start)
      : x_(x), out_(out), start_(start), last_(x_.rank - 1) {}

  int64_t size() const { return x_.sizes[last_]; }
  double operator[](int64_t i) const {
    return load(x_, offset_of(x_, start_) + i * x_.strides[last_]).real();
  }
  void set(int64_t i, double value) const {
    store(out_, offset_of(out_, start_) + i * out_.strides[last_], Scalar::of_real(value));
  }

  double sum(auto function) const {
    double total = 0;
    for (int64_t i = 0; i < size(); ++i) total += function((*this)[i]);
    return total;
  }
  double mean(auto function) const { return sum(function) / static_cast<double>(size()); }

 private:
  const TensorView& x_;
  const TensorView& out_;
  Index start_;
  int last_;
};

Status for_each_row(const auto& op, auto function) {
  for (Odometer at = Odometer::lines(op.x, op.x.rank - 1); !at.done(); at.advance()) {
    function(Row(op.x, op.out, *at));
  }
  return {};
}

double element(const TensorView& vector, int64_t i) {
  return load(vector, i * vector.strides[0]).real();
}

}  // namespace

Status softmax(const Op::Softmax& op) {
  return for_each_row(op, [&](const Row& row) {
    double peak = -INFINITY;
    for (int64_t i = 0; i < row.size(); ++i) peak = std::fmax(peak, row[i]);
    const double total = row.sum([&](double x) { return std::exp(x - peak); });
    for (int64_t i = 0; i < row.size(); ++i) {
      row.set(i, op.gives_log ? row[i] - peak - std::log(total) : std::exp(row[i] - peak) / total);
    }
  });
}

Status layer_norm(const Op::LayerNorm& op) {
  return for_each_row(op, [&](const Row& row) {
    const double mean = row.mean([](double x) { return x; });
    const double variance = row.mean([&](double x) { return (x - mean) * (x - mean); });
    const double scale = 1 / std::sqrt(variance + op.epsilon);
    for (int64_t i = 0; i < row.size(); ++i) {
      row.set(i, (row[i] - mean) * scale * element(op.weight, i) + element(op.bias, i));
    }
  });
}

Status group_norm(const Op::GroupNorm& op) {
  TensorView group = op.x;  // The elements that share a mean.
  group.sizes[0] = 1;
  group.sizes[1] /= op.groups;
  const auto count = static_cast<double>(group.element_count());
  for (int64_t i = 0; i < op.x.sizes[0] * op.groups; ++i) {
    const auto for_each = [&](const auto& function) {
      for (Odometer at(group.shape()); !at.done(); at.advance()) {
        Index index = *at;
        index[0] = i / op.groups;
        index[1] += i % op.groups * group.sizes[1];
        function(index, load(op.x, offset_of(op.x, index)).real());
      }
    };
    double sum = 0;
    for_each([&](const Index&, double x) { sum += x; });
    const double mean = sum / count;
    double squares = 0;
    for_each([&](const Index&, double x) { squares += (x - mean) * (x - mean); });
    const double scale = 1 / std::sqrt(squares / count + op.epsilon);
    for_each([&](const Index& index, double x) {
      const double y =
          (x - mean) * scale * element(op.weight, index[1]) + element(op.bias, index[1]);
      store(op.out, offset_of(op.out, index), Scalar::of_real(y));
    });
  }
  return {};
}

Status rms_norm(const Op::RmsNorm& op) {
  return for_each_row(op, [&](const Row& row) {
    const double scale = 1 / std::sqrt(row.mean([](double x) { return x * x; }) + op.epsilon);
    for (int64_t i = 0; i < row.size(); ++i) {
      row.set(i, row[i] * scale * element(op.weight, i));
    }
  });
}

}  // namespace rushlight::reference
