// A session's memory: what is allocated up front, its state, and how inputs come in.
#include "rushlight/session.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/checksum.h"
#include "base/index.h"
#include "format/header.h"
#include "format/random_state.h"
#include "format/split_mix.h"
#include "os/entropy.h"
#include "runtime/inputs.h"
#include "runtime/interpreter.h"
#include "runtime/validate.h"

namespace rushlight {
namespace {

Status out_of_memory() {
  return Status(ErrorCode::kOutOfMemory, "out of memory for the session's tables and state");
}

bool is_aligned(const TensorView& view) {
  return (reinterpret_cast<uintptr_t>(view.data) & (size_of(view.dtype) - 1)) == 0;
}

TensorView dense_like(const TensorView& view, void* data) {
  return TensorView::dense(data, view.dtype, view.shape());
}

// The header's checksum covers those of the weights. A file's plans may hold a state differently.
uint64_t identity_of(std::span<const std::byte> file, const schema::Program& plan) {
  return checksum(file.first(sizeof(FileHeader)),
                  static_cast<uint64_t>(reinterpret_cast<const std::byte*>(&plan) - file.data()));
}

// The most that any method has.
struct Counts {
  explicit Counts(const schema::Program& root) {
    for (const schema::Method* method : *root.methods()) {
      arenas = std::max(arenas, method->arena_count());
      inputs = std::max(inputs, method->inputs()->size());
      outputs = std::max(outputs, method->outputs()->size());
    }
  }

  uint32_t arenas = 0;
  uint32_t inputs = 0;
  uint32_t outputs = 0;
};

}  // namespace

int64_t Interpreter::max_bytes(const schema::Program& root) {
  uint64_t total = 0;
  const auto add = [&](uint64_t bytes) { total += round_up<uint64_t>(bytes, kAlignment); };
  const Counts counts(root);
  add(sizeof(Interpreter));
  for (const uint32_t blocks : {root.methods()->size(), counts.arenas})
    add(uint64_t{blocks} * sizeof(Block));
  add(uint64_t{root.states()->size()} * States::kBytesForEach);
  add(uint64_t{counts.inputs} * sizeof(BoundInput));
  add(uint64_t{counts.outputs} * sizeof(TensorView));
  for (const schema::State* state : *root.states()) add(state->size());
  // One arena grows in place. Of several, what each outgrows may be stranded.
  uint64_t working = 0;
  for (const schema::Method* method : *root.methods()) {
    add(uint64_t{method->registers()->size()} * sizeof(int64_t));
    const uint64_t bytes = method->example_arena_bytes();
    working = counts.arenas > 1 ? working + bytes + uint64_t{counts.arenas} * kAlignment
                                : std::max(working, bytes);
  }
  add(working);
  return static_cast<int64_t>(total);
}

Interpreter::Interpreter(const Program& program, Allocator& allocator, Executor& executor,
                         Accelerator* accelerator)
    : program_(program),
      executor_(executor),
      accelerator_(accelerator),
      register_files_(allocator),
      states_(*program.root_, identity_of(program.bytes_, *program.root_), allocator, accelerator),
      arenas_(allocator),
      inputs_(allocator),
      outputs_(allocator),
      scratch_(allocator) {}

Status Interpreter::prepare(Allocator& allocator, std::optional<uint64_t> seed) {
  const auto& methods = *program_.root_->methods();
  const auto& states = *program_.root_->states();
  const auto [arenas, inputs, outputs] = Counts(*program_.root_);
  if (!register_files_.create(methods.size(), allocator) || !arenas_.create(arenas, allocator) ||
      !inputs_.create(inputs, allocator) || !outputs_.create(outputs)) {
    return out_of_memory();
  }
  for (uint32_t i = 0; i < methods.size(); ++i) {
    const auto initial = std::as_bytes(span_of(methods[i]->registers()));
    if (!register_files_[i].reserve(initial.size())) return out_of_memory();
    std::ranges::copy(initial, register_files_[i].data());
  }
  RUSHLIGHT_TRY(states_.prepare());
  if (std::any_of(states.begin(), states.end(), is_random_counter)) {
    const Result<uint64_t> chosen = seed ? Result(*seed) : os::default_seed();
    RUSHLIGHT_TRY(chosen.status());
    // Seeds that are close must not start at counts that are, or one would give the other's draws
    // a call later.
    first_random_counter_ = split_mix::finalized(*chosen);
  }
  return reset();
}

Status Interpreter::reading_file(const auto& read) {
  const Result<uint64_t> before = program_.check_file();
  if (!before.ok()) return before.status();
  Status status = read();
  // Whatever `read` says, a change to the file is the likelier cause.
  const Result<uint64_t> after = program_.check_file();
  if (!after.ok()) {
    status = after.status();
  } else if (*after != *before) {
    status = Status(ErrorCode::kIo, "the model's file was written to during this call");
  }
  return status;
}

Status Interpreter::reset() {
  Status status = reading_file([&] { return load_initial_states(); });
  needs_reset_ = !status.ok();
  return status;
}

Status Interpreter::load_initial_states() {
  if (accelerator_ != nullptr) accelerator_->reset(first_random_counter_);
  const auto& states = *program_.root_->states();
  for (uint32_t i = 0; i < states.size(); ++i) {
    const int segment = states[i]->initial_segment();
    const std::span<std::byte> state = states_.bytes(i);
    if (is_random_counter(states[i]) && !states[i]->is_on_device()) {
      std::memcpy(state.data(), &first_random_counter_, sizeof(first_random_counter_));
    } else if (segment < 0) {
      std::ranges::fill(state, std::byte{0});
    } else {
      RUSHLIGHT_TRY(program_.verify_segment(segment, executor_));
      std::copy_n(program_.segment(segment).data(), state.size(), state.data());
    }
  }
  return {};
}

Status Interpreter::make_ready() {
  if (is_suspended()) return Status(ErrorCode::kInvalidArgument, "an earlier call has not ended");
  if (has_read_damage_) {
    return Status(ErrorCode::kInvalidFile,
                  "the file is damaged: an earlier call read weights that do not match their "
                  "checksum");
  }
  return needs_reset_ ? reset() : Status();
}

Status Interpreter::run(int method, std::span<const TensorView> inputs,
                        std::span<const std::span<std::byte>> buffers) {
  if (!is_suspended()) output_count_ = 0;
  RUSHLIGHT_TRY(make_ready());
  resumes_at_ = 0;
  is_cancelled_.store(false, std::memory_order_relaxed);
  if (method < 0 || method >= program_.method_count()) {
    return Status(ErrorCode::kInvalidArgument, "expected a method index below ",
                  program_.method_count(), ", found ", method);
  }
  if (accelerator_ == nullptr && !program_.device_backend().empty()) {
    return Status(ErrorCode::kUnsupported, "the program has steps on '", program_.device_backend(),
                  "', but was loaded without a device");
  }
  method_ = program_.root_->methods()->Get(method);
  registers_ = {reinterpret_cast<int64_t*>(register_files_[method].data()),
                method_->registers()->size()};
  RUSHLIGHT_TRY(check_inputs(*method_, inputs, registers_));
  RUSHLIGHT_TRY(check_buffers(*method_, inputs, buffers));
  RUSHLIGHT_TRY(bind_inputs(inputs));
  arguments_ = inputs;
  buffers_ = buffers;
  Status status = reading_file([&] { return proceed(0); });
  if (!status.ok()) output_count_ = 0;
  return status;
}

Status Interpreter::resume() {
  if (!is_suspended()) return Status(ErrorCode::kInvalidArgument, "there is no call to resume");
  const size_t next = std::exchange(resumes_at_, 0);
  RUSHLIGHT_TRY(accelerator_->collect(*this));
  return proceed(next);
}

Status Interpreter::proceed(size_t next) {
  RUSHLIGHT_TRY(execute(next));
  if (resumes_at_ != 0) return {};
  write_back(arguments_);
  // Last, because the inputs may be the previous call's outputs().
  for (uint32_t i = 0; i < method_->outputs()->size(); ++i) RUSHLIGHT_TRY(deliver(i));
  output_count_ = method_->outputs()->size();
  return {};
}

Status Interpreter::deliver(uint32_t output) {
  const uint32_t tensor = method_->outputs()->Get(output)->tensor();
  TensorView& view = outputs_[output];
  if (!resolve(tensor, view)) return out_of_block(tensor);
  if (!view.is_dense()) return damaged("an output");
  RUSHLIGHT_TRY(verify(tensor));
  const std::span<std::byte> buffer = buffer_for(output + 1);
  if (buffer.empty() || buffer.data() == view.data) return {};
  if (view.element_count() > std::ssize(buffer) / size_of(view.dtype)) return too_small(output + 1);
  const TensorView target = dense_like(view, buffer.data());
  copy_elements(view, target);
  view = target;
  return {};
}

bool Interpreter::lies_in_arena(const TensorView& input) const {
  return std::ranges::any_of(arenas_.items(), [&](const Block& arena) {
    return overlaps(input, {arena.data(), arena.capacity()});
  });
}

Status Interpreter::bind_inputs(std::span<const TensorView> inputs) {
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    const TensorView& input = inputs[i];
    BoundInput& bound = inputs_[i];
    const auto size = static_cast<size_t>(input.element_count() * size_of(input.dtype));
    // An earlier call's output, fed back in, lies where this call is about to write.
    const bool is_own_output = lies_in_arena(input);
    if (is_own_output && method_->inputs()->Get(i)->is_mutated()) {
      return Status(ErrorCode::kInvalidArgument, "input '",
                    text_of(method_->inputs()->Get(i)->name()),
                    "': the model writes to it, but it is an earlier output; pass a copy");
    }
    if (!is_own_output && is_aligned(input) && input.is_dense()) {
      bound.bytes = {input.as<std::byte>(), size};
      continue;
    }
    if (!bound.copy.reserve(size)) {
      return Status(ErrorCode::kOutOfMemory, "out of memory for a row-major copy of input '",
                    text_of(method_->inputs()->Get(i)->name()), "' (", size, " bytes)");
    }
    bound.bytes = {bound.copy.data(), size};
    copy_elements(input, dense_like(input, bound.bytes.data()));
  }
  return {};
}

void Interpreter::write_back(std::span<const TensorView> inputs) {
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    void* seen = inputs_[i].bytes.data();
    if (method_->inputs()->Get(i)->is_mutated() && seen != inputs[i].data) {
      copy_elements(dense_like(inputs[i], seen), inputs[i]);
    }
  }
}

Result<Session> Session::create(const Program& program, Allocator& allocator, Executor& executor,
                                Accelerator* accelerator, std::optional<uint64_t> seed) {
  Block memory(allocator);
  if (!memory.reserve(sizeof(Interpreter))) return out_of_memory();
  std::construct_at(reinterpret_cast<Interpreter*>(memory.data()), program, allocator, executor,
                    accelerator);
  Session session(std::move(memory));
  RUSHLIGHT_TRY(session.interpreter().prepare(allocator, seed));
  return session;
}

Session::~Session() {
  if (memory_.data() != nullptr) std::destroy_at(&interpreter());
}

Interpreter& Session::interpreter() const {
  return *reinterpret_cast<Interpreter*>(memory_.data());
}

Status Session::run(int method, std::span<const TensorView> inputs) {
  return interpreter().run(method, inputs, {});
}

Status Session::run(int method, std::span<const TensorView> inputs,
                    std::span<const std::span<std::byte>> buffers) {
  return interpreter().run(method, inputs, buffers);
}

bool Session::is_suspended() const { return interpreter().is_suspended(); }
Status Session::resume() { return interpreter().resume(); }
void Session::cancel() { interpreter().cancel(); }
std::span<const TensorView> Session::outputs() const { return interpreter().outputs(); }
void Session::set_cancel_check(CancelCheck check) { interpreter().set_cancel_check(check); }
void Session::reset() { static_cast<void>(interpreter().reset()); }
void Session::set_observer(StepObserver* observer) { interpreter().set_observer(observer); }

size_t Session::saved_state_size(std::string_view prefix) const {
  return interpreter().states().saved_size(prefix);
}

Status Session::save_state(std::span<std::byte> to, std::string_view prefix) {
  RUSHLIGHT_TRY(interpreter().make_ready());
  return interpreter().states().save(to, prefix);
}

Status Session::restore_state(std::span<const std::byte> saved) {
  RUSHLIGHT_TRY(interpreter().make_ready());
  return interpreter().states().restore(saved);
}

}  // namespace rushlight
