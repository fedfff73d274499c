#include "runtime/cpu/gemm/experts.h"

#include "format/panels.h"
#include "runtime/cpu/positions.h"
#include "runtime/reference/experts.h"

namespace rushlight::cpu {
namespace {

// An item is a row and a part of the columns. That of a run's first row does the whole run.
class Experts final : public Step {
 public:
  Experts(const Op::Layer& op, PlanLayer plan, Planner& planner)
      : op_(op), plan_(plan), extensions_(planner.extensions()), rows_(op.out.sizes[0]) {
    const int64_t strips = ceil_div(op.out.sizes[1], kStrip);
    // Neighbouring rows may share an expert, so the rows tell little of how many runs there are.
    int64_t runs = 0;
    for (int64_t row = 0; row < rows_; row += run_from(row)) ++runs;
    const bool is_even = runs == rows_ && runs % planner.threads() == 0;
    parts_ = {strips, is_even ? 1 : std::min(strips, ceil_div(planner.wanted_tasks(), runs))};
    tasks = one_by_one(rows_ * parts_.count);
    for (int64_t row = 0, planned = 0; row < rows_; row += planned) {
      if (const int64_t rows = run_from(row); std::exchange(planned, rows) == rows) continue;
      for (int64_t part = 0; part < parts_.count; ++part)
        bytes_ = std::max(bytes_, Product(*this, row, part).planner.scratch.bytes());
    }
    memory_ = planner.scratch.add<std::byte>(bytes_);
  }

  Status begin(Scratch& /*scratch*/) override {
    return check_positions(op_.experts, op_.bias, 0, false);
  }

  void run(Range items, Scratch& scratch) const override {
    for (int64_t item = items.begin; item < items.end; ++item) {
      const int64_t row = item / parts_.count;
      if (row > 0 && expert_of(row - 1) == expert_of(row)) continue;
      const Product product(*this, row, item % parts_.count);
      // A forged file's output may have overwritten the experts, and so have changed the runs.
      if (product.planner.scratch.bytes() > bytes_) continue;
      Scratch own = {memory_.in(scratch), memory_.in(scratch)};
      product.step.run({0, product.step.tasks.total}, own);
      scratch.divided_by_zero |= own.divided_by_zero;
    }
  }

 private:
  static constexpr int64_t kStrip = 4 * kPanelWidth;

  int64_t expert_of(int64_t row) const {
    return place_of(op_.experts.as<int64_t>()[row * op_.experts.strides[0]], op_.bias.sizes[0]);
  }

  int64_t run_from(int64_t row) const {
    int64_t end = row + 1;
    while (end < rows_ && expert_of(end) == expert_of(row)) ++end;
    return end - row;
  }

  // The GEMM of the run from `row` on, for one part of the columns and one thread.
  struct Product {
    Product(const Experts& all, int64_t row, int64_t part)
        : layer(all.op_, all.block_at(row, part)),
          planner(1, all.extensions_),
          step(all.plan_(layer.operands(), planner)) {}

    reference::ExpertLayer layer;
    Planner planner;
    Step& step;
  };

  reference::ExpertBlock block_at(int64_t row, int64_t part) const {
    const int64_t column = parts_[part].begin * kStrip;
    const int64_t end = std::min(parts_[part].end * kStrip, op_.out.sizes[1]);
    return {expert_of(row), row, run_from(row), column, end - column};
  }

  const Op::Layer& op_;
  PlanLayer plan_;
  uint32_t extensions_;
  int64_t rows_;
  Split parts_ = {1, 1};  // Of the strips.
  int64_t bytes_ = 0;
  ScratchLayout::Part<std::byte> memory_;
};

}  // namespace

Step& plan_experts(const Op::Layer& op, PlanLayer plan, Planner& planner) {
  return planner.make<Experts>(op, plan, planner);
}

}  // namespace rushlight::cpu
