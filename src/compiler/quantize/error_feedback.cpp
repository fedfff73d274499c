#include "compiler/quantize/error_feedback.h"

#include <algorithm>
#include <numeric>

#include <Eigen/Cholesky>
#include <Eigen/Core>

#include "base/arithmetic.h"
#include "compiler/quantize/rounding.h"
#include "support/parallel.h"

namespace rushlight {
namespace {

using Matrix = Eigen::MatrixXf;

// These three only size the matrix products for the cache.
constexpr int64_t kPendingRows = 128;
constexpr int64_t kWeightRows = 128;
constexpr int64_t kPanel = 32;

// What is added to the diagonal, as a share of its mean. It keeps errors from being passed to
// inputs that are quiet in these rows but may not be in others. The fewer the rows, the more are.
float damping(int64_t size, int64_t rows) {
  return 0.01F + 0.3F * static_cast<float>(size) / static_cast<float>(rows);
}

}  // namespace

InputMoments::InputMoments(int64_t groups, int64_t width, int64_t block_size)
    : groups_(groups), width_(width) {
  const int64_t step = ceil_div(width, ceil_div(width, block_size));
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t first = 0; first < width; first += step)
      blocks_.push_back({group * width + first, std::min(step, width - first)});
  }
}

int64_t InputMoments::useful_rows() const { return std::max<int64_t>(8 * blocks_[0].size, 2048); }

std::span<float> InputMoments::next_row() {
  const int64_t length = groups_ * width_;
  // Many rows at once are quicker to add, but should take no more memory than the sums do.
  if (std::ssize(pending_) == std::min(kPendingRows, blocks_[0].size) * length) add_pending();
  pending_.resize(pending_.size() + length);
  ++rows_;
  return std::span(pending_).last(length);
}

void InputMoments::add_pending() {
  const int64_t length = groups_ * width_;
  const Eigen::Map<const Matrix> rows(pending_.data(), length, std::ssize(pending_) / length);
  for (auto& [first, size, sums] : blocks_) {
    sums.resize(size * size);
    Eigen::Map<Matrix>(sums.data(), size, size)
        .selfadjointView<Eigen::Lower>()
        .rankUpdate(rows.middleRows(first, size));
  }
  pending_.clear();
}

std::optional<ErrorFeedback> InputMoments::feedback() && {
  if (rows_ < std::min(width_, kMaxFeedbackBlock)) return std::nullopt;
  add_pending();
  pending_.shrink_to_fit();
  ErrorFeedback result(groups_, width_);
  for (InputBlock& block : blocks_) {
    Eigen::Map<Matrix> sums(block.matrix.data(), block.size, block.size);
    const float mean = sums.diagonal().mean();
    if (!std::isfinite(mean)) return std::nullopt;
    // The last is rounded first, and has the most others to take back its error.
    std::vector<int> order(block.size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int i) { return std::pair(sums(i, i), i); });
    Matrix ordered = Matrix(sums.selfadjointView<Eigen::Lower>())(order, order);
    if (mean > 0) ordered /= mean;
    ordered.diagonal().array() += damping(block.size, rows_);
    if (Eigen::LLT<Eigen::Ref<Matrix>>(ordered).info() != Eigen::Success) return std::nullopt;
    sums = ordered * ordered.diagonal().cwiseInverse().asDiagonal();
    std::vector<float> costs(block.size);
    Eigen::Map<Eigen::VectorXf>(costs.data(), block.size) = ordered.diagonal().cwiseAbs2() * mean;
    result.factors_.push_back({std::move(block), std::move(order), std::move(costs)});
  }
  return result;
}

void ErrorFeedback::round(std::span<const float> weights, const WeightGrid& grid,
                          int8_t* integers) const {
  const int64_t rows_in_group = std::ssize(weights) / width_ / groups_;
  const int64_t pieces = ceil_div(rows_in_group, kWeightRows);
  parallel_for(std::ssize(factors_) * pieces, [&](int64_t task) {
    const Factor& factor = factors_[task / pieces];
    const int64_t done = task % pieces * kWeightRows;
    round(factor, weights, factor.shares.first / width_ * rows_in_group + done,
          std::min(kWeightRows, rows_in_group - done), grid, integers);
  });
}

double ErrorFeedback::energy_of(std::span<const float> rows) const {
  const Eigen::Map<const Matrix> all(rows.data(), width_, std::ssize(rows) / width_);
  double total = 0;
  for (const auto& [block, order, costs] : factors_) {
    const Eigen::Map<const Matrix> shares(block.matrix.data(), block.size, block.size);
    const Matrix ordered = all.middleRows(block.first, block.size)(order, Eigen::all);
    const Matrix unshared = shares.triangularView<Eigen::Lower>().transpose() * ordered;
    total += unshared.rowwise().squaredNorm().dot(
        Eigen::Map<const Eigen::VectorXf>(costs.data(), block.size));
  }
  return total;
}

void ErrorFeedback::round(const Factor& factor, std::span<const float> weights, int64_t first_row,
                          int64_t row_count, const WeightGrid& grid, int8_t* integers) const {
  const int64_t size = factor.shares.size;
  const int64_t scales_in_row = ceil_div(width_, grid.group_size);
  const Eigen::Map<const Matrix> shares(factor.shares.matrix.data(), size, size);
  Matrix errors(row_count, size);
  for (int64_t end = size; end > 0; end -= kPanel) {
    const int64_t begin = std::max<int64_t>(end - kPanel, 0);
    Matrix owed = errors.rightCols(size - end) * shares.block(end, begin, size - end, end - begin);
    for (int64_t j = end - 1; j >= begin; --j) {
      const int64_t column = factor.shares.first % width_ + factor.order[j];
      for (int64_t i = 0; i < row_count; ++i) {
        const int64_t row = first_row + i;
        const float weight = weights[row * width_ + column];
        const float scale = grid.scales[row * scales_in_row + column / grid.group_size];
        const int8_t level =
            nearest_integer(weight + owed(i, j - begin), scale, grid.low, grid.high);
        integers[row * width_ + column] = level;
        errors(i, j) = weight - static_cast<float>(level) * scale;
      }
      owed.leftCols(j - begin).noalias() += errors.col(j) * shares.block(j, begin, 1, j - begin);
    }
  }
}

}  // namespace rushlight
