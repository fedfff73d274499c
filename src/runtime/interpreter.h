// Executes a method's instructions. Session is its public face.
#pragma once

#include <span>

#include "base/array.h"
#include "format/schema.h"
#include "runtime/accelerator.h"
#include "rushlight/session.h"

namespace rushlight {

class Interpreter final : Caller {
 public:
  Interpreter(const Program& program, Allocator& allocator, Executor& executor,
              Accelerator* accelerator);

  /// Allocates all that does not depend on a call's sizes. Call it once, first.
  Status prepare(Allocator& allocator);
  Status run(int method, std::span<const TensorView> inputs);
  bool is_suspended() const { return resumes_at_ != 0; }
  Status resume();
  void cancel() { resumes_at_ = 0; }
  std::span<const TensorView> outputs() const { return outputs_.items().first(output_count_); }
  void reset();
  void set_observer(StepObserver* observer) { observer_ = observer; }

 private:
  /// The row-major bytes that the method sees for one input.
  struct BoundInput {
    explicit BoundInput(Allocator& allocator) : copy(allocator) {}

    std::span<std::byte> bytes;
    Block copy;  ///< Holds them when the caller's own do not fit.
  };

  Status bind_inputs(std::span<const TensorView> inputs);
  bool lies_in_arena(const TensorView& input) const;
  void write_back(std::span<const TensorView> inputs);

  Status proceed(size_t next);
  Status execute(size_t next);
  Status call(uint32_t step);
  Status read(uint32_t tensor, int64_t& value) const;
  Status explain(const schema::Failure& failure) const;

  std::span<std::byte> block_of(const schema::Tensor& tensor) const;

  std::span<const int64_t> registers() const override { return registers_; }
  bool resolve(uint32_t tensor, TensorView& view) const override;
  void append_source(Status& status, uint32_t source) const override;
  StepObserver* observer() const override { return observer_; }

  const Program& program_;
  Executor& executor_;
  Accelerator* accelerator_;
  StepObserver* observer_ = nullptr;
  Array<Block> register_files_;  // One for each method.
  Array<Block> states_;
  Array<Block> arenas_;  // Shared by the methods.
  Array<BoundInput> inputs_;
  Array<TensorView> outputs_;
  Block scratch_;
  size_t output_count_ = 0;

  // Of the call in progress.
  const schema::Method* method_ = nullptr;
  std::span<int64_t> registers_;
  std::span<const TensorView> arguments_;
  size_t resumes_at_ = 0;  // The instruction after the launch at which it is suspended.
};

}  // namespace rushlight
