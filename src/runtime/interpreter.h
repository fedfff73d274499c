// Executes a method's instructions. Session is its public interface.
#pragma once

#include <atomic>
#include <span>

#include "base/array.h"
#include "format/schema.h"
#include "runtime/accelerator.h"
#include "runtime/states.h"
#include "rushlight/session.h"

namespace rushlight {

class Interpreter final : Caller {
 public:
  Interpreter(const Program& program, Allocator& allocator, Executor& executor,
              Accelerator* accelerator);

  /// Program::session_bytes, without what the program itself allocates.
  static int64_t max_bytes(const schema::Program& root);

  /// Allocates all that does not depend on a call's sizes. Call it once, first.
  Status prepare(Allocator& allocator, std::optional<uint64_t> seed);
  Status run(int method, std::span<const TensorView> inputs,
             std::span<const std::span<std::byte>> buffers);
  bool is_suspended() const { return resumes_at_ != 0 && !is_cancelled(); }
  Status resume();
  void cancel() { is_cancelled_.store(true, std::memory_order_relaxed); }
  std::span<const TensorView> outputs() const { return outputs_.items().first(output_count_); }
  void set_cancel_check(CancelCheck check) { cancel_check_ = check; }
  /// If it fails, the next call tries again.
  Status reset();
  void set_observer(StepObserver* observer) { observer_ = observer; }
  States& states() { return states_; }
  /// Whether the state may be read and written, as at the start of a call.
  Status make_ready();

 private:
  /// The row-major bytes that the method sees for one input.
  struct BoundInput {
    explicit BoundInput(Allocator& allocator) : copy(allocator) {}

    std::span<std::byte> bytes;
    Block copy;  ///< Holds them when the caller's own do not fit.
  };

  /// Fails if the file is written to while `read` runs, or was before.
  Status reading_file(const auto& read);
  Status load_initial_states();

  Status bind_inputs(std::span<const TensorView> inputs);
  bool lies_in_arena(const TensorView& input) const;
  void write_back(std::span<const TensorView> inputs);

  Status deliver(uint32_t output);
  /// The caller's buffer for `schema::Tensor::result`, or else empty.
  std::span<std::byte> buffer_for(uint32_t result) const {
    return result != 0 && result <= buffers_.size() ? buffers_[result - 1] : std::span<std::byte>();
  }
  Status too_small(uint32_t result) const;
  Status out_of_block(uint32_t tensor) const;

  bool is_cancelled() const { return is_cancelled_.load(std::memory_order_relaxed); }
  Status proceed(size_t next);
  Status execute(size_t next);
  bool should_cancel(schema::Opcode next) const;
  Status call(uint32_t step);
  Status verify_inputs(const schema::Step& step) const;
  Status read(uint32_t tensor, int64_t& value) const;
  Status explain(const schema::Failure& failure) const;

  std::span<std::byte> block_of(const schema::Tensor& tensor) const;

  std::span<const int64_t> registers() const override { return registers_; }
  bool resolve(uint32_t tensor, TensorView& view) const override;
  Status verify(uint32_t tensor) const override;
  void append_source(Status& status, uint32_t source) const override;
  StepObserver* observer() const override { return observer_; }

  const Program& program_;
  Executor& executor_;
  Accelerator* accelerator_;
  StepObserver* observer_ = nullptr;
  Array<Block> register_files_;  // One for each method.
  States states_;
  Array<Block> arenas_;  // Shared by the methods.
  Array<BoundInput> inputs_;
  Array<TensorView> outputs_;
  Block scratch_;
  size_t output_count_ = 0;
  CancelCheck cancel_check_;
  uint64_t first_random_counter_ = 0;
  bool needs_reset_ = false;
  bool has_read_damage_ = false;  // Its state may then hold what a damaged weight gave.

  // Of the call in progress.
  const schema::Method* method_ = nullptr;
  std::span<int64_t> registers_;
  std::span<const TensorView> arguments_;
  std::span<const std::span<std::byte>> buffers_;
  std::atomic<bool> is_cancelled_ = false;
  size_t resumes_at_ = 0;  // The instruction after the launch at which it is suspended.
};

}  // namespace rushlight
