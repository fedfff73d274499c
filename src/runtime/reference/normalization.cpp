#include <cmath>

#include "runtime/reference/dot.h"
#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {
namespace {

// One line along the last dimension of the first input, and the same line of the output.
class Row {
 public:
  Row(const Call& call, const Index& start)
      : x_(call.inputs[0]), out_(call.outputs[0]), start_(start), last_(x_.rank - 1) {}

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

Status for_each_row(const Call& call, auto function) {
  const TensorView& x = call.inputs[0];
  for (Odometer at = Odometer::lines(x, x.rank - 1); !at.done(); at.advance()) {
    function(Row(call, *at));
  }
  return {};
}

double element(const TensorView& vector, int64_t i) {
  return load(vector, i * vector.strides[0]).real();
}

}  // namespace

Status softmax(const Call& call) {
  const bool is_log = call.integers[0] != 0;
  return for_each_row(call, [&](const Row& row) {
    double peak = -INFINITY;
    for (int64_t i = 0; i < row.size(); ++i) peak = std::fmax(peak, row[i]);
    const double total = row.sum([&](double x) { return std::exp(x - peak); });
    for (int64_t i = 0; i < row.size(); ++i) {
      row.set(i, is_log ? row[i] - peak - std::log(total) : std::exp(row[i] - peak) / total);
    }
  });
}

Status layer_norm(const Call& call) {
  return for_each_row(call, [&](const Row& row) {
    const double mean = row.mean([](double x) { return x; });
    const double variance = row.mean([&](double x) { return (x - mean) * (x - mean); });
    const double scale = 1 / std::sqrt(variance + call.reals[0]);
    for (int64_t i = 0; i < row.size(); ++i) {
      row.set(i, (row[i] - mean) * scale * element(call.inputs[1], i) + element(call.inputs[2], i));
    }
  });
}

Status rms_norm(const Call& call) {
  return for_each_row(call, [&](const Row& row) {
    const double scale = 1 / std::sqrt(row.mean([](double x) { return x * x; }) + call.reals[0]);
    for (int64_t i = 0; i < row.size(); ++i) {
      row.set(i, row[i] * scale * element(call.inputs[1], i));
    }
  });
}

}  // namespace rushlight::reference
