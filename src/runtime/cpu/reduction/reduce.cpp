// A reduction of a tensor, or of a formula whose values are made a tile at a time.
#include <algorithm>
#include <cstdlib>

#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/reduction/folds.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// At most this many outputs are totalled at once.
constexpr int64_t kMaxBand = 1024;
// A shorter loop fills too little of a vector.
constexpr int64_t kMinVectorLoop = 8;
// A band of lines has about this many terms, so that its fixed cost is small.
constexpr int64_t kTermsInBand = 16 * 1024;

// A single band of up to this many outputs is cut into parts along its terms, for threads to share.
constexpr int64_t kFewOutputs = 64;
constexpr int64_t kMaxParts = 32;

// On bools a sum is "any", and a product is "all".
Combiner effective(Combiner combiner, DType dtype) {
  if (dtype != DType::kBool) return combiner;
  return combiner == Combiner::kProduct || combiner == Combiner::kMin ? Combiner::kMin
                                                                      : Combiner::kMax;
}

// As a norm does.
bool sums_squares(ExpressionView terms, Combiner combiner) {
  return (combiner == Combiner::kSum || combiner == Combiner::kMean) && terms.size() == 2 &&
         terms[0].op == ScalarOp::kInput && terms[1].op == ScalarOp::kMul &&
         terms[1].dtype == DType::kF32;
}

// The inputs, with the least broadcast one moved to the front, and then the output.
struct ReducedTensors {
  ReducedTensors(std::span<const TensorView> inputs, const TensorView& out) : count(inputs.size()) {
    const auto broadcasts = [](const TensorView& x) {
      return std::count(x.strides.begin(), x.strides.begin() + x.rank, 0);
    };
    for (size_t i = 0; i < count; ++i) {
      all[i] = &inputs[i];
      if (broadcasts(inputs[i]) < broadcasts(inputs[leader])) leader = i;
    }
    std::swap(all[0], all[leader]);
    all[count] = &out;
  }

  std::span<const TensorView* const> list() const { return {all, count + 1}; }
  int64_t spread(const Loop& loop) const {
    int64_t sum = 0;
    for (size_t i = 0; i < count; ++i) sum += std::abs(loop.strides[i]);
    return sum;
  }

  const TensorView* all[kMaxNestTensors];
  size_t count;
  size_t leader = 0;
};

class Totaller final : public TileReader {
 public:
  Totaller(const Fold& fold, bool goes_across, std::byte* totals)
      : fold_(fold), goes_across_(goes_across), totals_(totals) {}

  void read(const Rectangle& tile, const void* values) override {
    read(tile, {const_cast<void*>(values), tile.columns, 1});
  }
  void read(const Rectangle& tile, const Plane& values) const {
    std::byte* first =
        totals_ + (goes_across_ ? tile.column : tile.row) * size_of(fold_.total_type);
    (goes_across_ ? fold_.across : fold_.along)(values, tile.rows, tile.columns, first);
  }

 private:
  const Fold& fold_;
  bool goes_across_;
  std::byte* totals_;
};

// An item is a band of outputs, or a part of the only band's terms. Those are a plane for each
// position of the outer reduced loops, in which each output has a column if the reduction goes
// across, and otherwise a row.
class Reduction final : public Step {
 public:
  [[gnu::cold]] Reduction(std::span<const TensorView> inputs, ExpressionView terms,
                          std::span<const int64_t> sizes, Combiner combiner, uint32_t dims,
                          const TensorView& out, Planner& planner)
      : tensors_(inputs, out),
        out_(out),
        kept_(tensors_.list()),
        reduced_(tensors_.list().first(inputs.size())) {
    kept_.add_in_memory_order(~dims);
    reduced_.add_in_memory_order(dims);
    const int64_t term_count = reduced_.count();
    // A broadcast loop comes innermost in memory order, but a short one would fill no vector.
    int level = kept_.depth() - 1;
    while (level > 0 && kept_[level].strides[0] == 0 && kept_[level].size < kMinVectorLoop) --level;
    if (level >= 0) kept_.move_innermost(level);
    outputs_ = kept_.remove_innermost();
    terms_ = reduced_.remove_innermost();
    planes_ = term_count == 0 ? 0 : reduced_.count();
    const bool are_outputs_closer = tensors_.spread(outputs_) < tensors_.spread(terms_);
    goes_across_ =
        terms_.size < kMinVectorLoop || (outputs_.size >= kMinVectorLoop && are_outputs_closer);

    const bool is_plain =
        inputs.size() == 1 && terms.size() == 1 && terms[0].op == ScalarOp::kInput;
    const bool are_adjacent = (goes_across_ ? outputs_ : terms_).strides[0] == 1;
    if (are_adjacent && inputs.size() == 1 && sums_squares(terms, combiner)) {
      fold_ = &sum_of_squares();
    } else if (planes_ == 0 || (are_adjacent && is_plain)) {
      fold_ = &fold_for(out.dtype, effective(combiner, out.dtype));
    } else {
      values_ = &planner.make<Evaluator>(terms, sizes, planner.scratch, true);
      fold_ = &fold_for(held_as(out.dtype), effective(combiner, out.dtype));
    }
    plan_results(combiner == Combiner::kMean, term_count, planner);

    merge_ = &fold_for(fold_->total_type, effective(combiner, out.dtype));
    plan_items(term_count, are_outputs_closer, planner);
  }

  void run(Range items, Scratch& scratch) const override {
    for (int64_t item = items.begin; item < items.end; ++item) {
      if (parts_.count > 1) {
        total({}, outputs_.size, parts_[item], totals_.shared(scratch) + item * kPartBytes,
              scratch);
        continue;
      }
      const int64_t first = item % bands_ * band_;
      const int64_t count = std::min(band_, outputs_.size - first);
      Offsets at = kept_.offsets(item / bands_);
      for (size_t i = 0; i <= tensors_.count; ++i) at[i] += first * outputs_.strides[i];
      total(at, count, {0, terms_.size}, totals_.in(scratch), scratch);
      write(at[tensors_.count], count, scratch);
    }
  }

  bool advance(Scratch& scratch) override {
    if (parts_.count == 1) return false;
    std::byte* first = totals_.in(scratch);
    merge_->across({first + kPartBytes, kPartBytes / size_of(fold_->total_type), 1},
                   parts_.count - 1, outputs_.size, first);
    write(0, outputs_.size, scratch);
    return false;
  }

 private:
  static constexpr int64_t kPartBytes = kFewOutputs * sizeof(double);

  // The order of the terms follows the parts, and the band's height unless it goes across. So those
  // must not depend on the threads.
  void plan_items(int64_t term_count, bool are_outputs_closer, Planner& planner) {
    const int64_t cuts =
        outputs_.size <= kFewOutputs ? 1 : ceil_div<int64_t>(planner.threads(), kept_.count());
    band_ = goes_across_ ? round_up<int64_t>(ceil_div(outputs_.size, cuts), kLanes)
                         : std::max(kTermsInBand / std::max<int64_t>(term_count, 1),
                                    are_outputs_closer ? kMinVectorLoop : 1);
    band_ = std::min(band_, kMaxBand);
    bands_ = ceil_div(outputs_.size, band_);
    const bool is_one_band =
        kept_.count() * bands_ == 1 && outputs_.size <= kFewOutputs && planes_ > 0;
    parts_ = {terms_.size,
              is_one_band
                  ? std::clamp<int64_t>(terms_.size * outputs_.size / kTermsInBand, 1, kMaxParts)
                  : 1};
    totals_ = planner.scratch.add<std::byte>(
        std::max<int64_t>(band_ * sizeof(double), parts_.count * kPartBytes));
    tasks = planner.ranges_of(kept_.count() * bands_ * parts_.count);
  }

  // The expression that turns a total into an output.
  void plan_results(bool is_mean, int64_t term_count, Planner& planner) {
    const DType total = fold_->total_type;
    const bool divides = is_mean && total == DType::kF64;
    const Term terms[] = {
        {.op = ScalarOp::kInput, .dtype = total},
        {.op = ScalarOp::kConstant,
         .dtype = DType::kF64,
         .immediate = Scalar::of_real(static_cast<double>(term_count))},
        {.op = divides ? ScalarOp::kDiv : ScalarOp::kCast, .dtype = total, .operands = {0, 1}},
        {.op = ScalarOp::kCast, .dtype = out_.dtype, .operands = {2}}};
    results_ = &planner.make<Evaluator>(terms, std::span<const int64_t>(), planner.scratch);
  }

  void total(const Offsets& at, int64_t count, Range terms, std::byte* totals,
             Scratch& scratch) const {
    fold_->start(totals, count);
    Totaller totaller(*fold_, goes_across_, totals);
    const Loop& down = goes_across_ ? terms_ : outputs_;
    const Loop& along = goes_across_ ? outputs_ : terms_;
    const Rectangle whole = {0, 0, goes_across_ ? terms.size() : count,
                             goes_across_ ? count : terms.size()};
    for (int64_t plane = 0; plane < planes_; ++plane) {
      const Offsets within = reduced_.offsets(plane);
      Plane inputs[kMaxExpressionInputs];
      for (size_t i = 0; i < tensors_.count; ++i) {
        inputs[i] = plane_of(*tensors_.all[i], at[i] + within[i] + terms.begin * terms_.strides[i],
                             down.strides[i], along.strides[i]);
      }
      std::swap(inputs[0], inputs[tensors_.leader]);
      values_ == nullptr ? totaller.read(whole, inputs[0])
                         : values_->run(inputs, totaller, whole.rows, whole.columns, scratch);
    }
  }

  void write(int64_t offset, int64_t count, Scratch& scratch) const {
    const Plane totals = {totals_.in(scratch), 0, 1};
    results_->run(&totals, plane_of(out_, offset, 0, outputs_.strides[tensors_.count]), 1, count,
                  scratch);
  }

  ReducedTensors tensors_;
  const TensorView& out_;
  // Each nest lacks its innermost loop, which stands beside it.
  LoopNest kept_;
  Loop outputs_;
  LoopNest reduced_;
  Loop terms_;
  int64_t planes_;
  bool goes_across_;
  const Evaluator* values_ = nullptr;  // Null if the elements are totalled where they lie.
  const Evaluator* results_;
  const Fold* fold_;
  const Fold* merge_;  // For the parts' totals.
  int64_t band_, bands_;
  Split parts_;
  ScratchLayout::Part<std::byte> totals_;
};

}  // namespace

Step& reduce(const Op::Reduce& op, Planner& planner) {
  uint32_t dims = 0;
  for (const int64_t dim : op.dims) dims |= 1U << dim;
  const Term itself[] = {{.op = ScalarOp::kInput, .dtype = op.x.dtype}};
  return planner.make<Reduction>(std::span(&op.x, 1), itself, std::span<const int64_t>(),
                                 op.combiner, dims, op.out, planner);
}

Step& map_reduce(const Op::MapReduce& op, Planner& planner) {
  return planner.make<Reduction>(op.formula.inputs, op.formula.terms, op.formula.sizes, op.combiner,
                                 op.dims, op.out, planner);
}

RUSHLIGHT_END_ISA
