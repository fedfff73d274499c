#include "runtime/interpreter.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/extent.h"
#include "format/panels.h"
#include "runtime/kernel.h"

namespace rushlight {
namespace {

using schema::Opcode;

// False on overflow or division by zero.
bool calculate(Opcode opcode, int64_t a, int64_t b, int64_t& result) {
  switch (opcode) {
    case Opcode::Add: return !__builtin_add_overflow(a, b, &result);
    case Opcode::Mul: return !__builtin_mul_overflow(a, b, &result);
    case Opcode::FloorDiv: result = b == 0 ? 0 : floor_div(a, b); return b != 0;
    case Opcode::Mod: result = b == 0 ? 0 : floor_mod(a, b); return b != 0;
    case Opcode::Min: result = std::min(a, b); return true;
    case Opcode::Max: result = std::max(a, b); return true;
    case Opcode::Equal: result = a == b ? 1 : 0; return true;
    case Opcode::Less: result = a < b ? 1 : 0; return true;
    default: return false;
  }
}

Status bad_arithmetic(Opcode opcode) {
  const bool divides = opcode == Opcode::FloorDiv || opcode == Opcode::Mod;
  return Status(ErrorCode::kCheckFailed, "the model's size arithmetic ",
                divides ? "divides by zero" : "overflows", " for these inputs");
}

// A model's weights push its program out of the caches. A FlatBuffer is written backwards, so what
// the next step needs lies between its record and this one's, and can arrive while this one runs.
void fetch_between(const void* next, const void* current) {
  constexpr ptrdiff_t kMaxBytes = 1536;
  const auto* first = static_cast<const char*>(next);
  const ptrdiff_t size = std::min(static_cast<const char*>(current) - first, kMaxBytes);
  for (ptrdiff_t at = 0; at < size; at += kAlignment) __builtin_prefetch(first + at, 0, 2);
}

// Packed weights are read in whole panels.
std::optional<Extent> stored_extent(const TensorView& view) {
  if (view.layout == Layout::kStrided) return extent_of(view);
  if (view.rank == kMaxRank || view.sizes[0] < 0 || view.sizes[0] > INT32_MAX) return std::nullopt;
  TensorView panels = view;
  panels.sizes[0] = ceil_div(view.sizes[0], kPanelWidth);
  if (view.sizes[1] < 0 || view.sizes[1] > INT32_MAX) return std::nullopt;
  panels.sizes[1] = line_count(view.layout, view.dtype, view.sizes[1]);
  panels.sizes[panels.rank] = kPanelWidth * lane_size(view.layout, view.dtype);
  panels.strides[panels.rank++] = 1;
  return extent_of(panels);
}

}  // namespace

bool Interpreter::should_cancel(Opcode next) const {
  if (is_cancelled()) return true;
  // The other instructions take less time than the check, and cannot repeat without a jump.
  return cancel_check_.is_requested != nullptr &&
         (next == Opcode::Call || next == Opcode::Launch || next == Opcode::Jump) &&
         cancel_check_.is_requested(cancel_check_.context);
}

Status Interpreter::execute(size_t next) {
  const auto instructions = span_of(method_->instructions());
  while (next < instructions.size()) {
    const schema::Instruction& instruction = instructions[next++];
    if (should_cancel(instruction.opcode()))
      return Status(ErrorCode::kCancelled, "the call was cancelled");
    const uint32_t a = instruction.a();
    const uint32_t b = instruction.b();
    switch (instruction.opcode()) {
      case Opcode::Call: RUSHLIGHT_TRY(call(a)); break;
      case Opcode::Read: RUSHLIGHT_TRY(read(b, registers_[a])); break;
      case Opcode::Check:
        if (registers_[a] == 0) return explain(*method_->failures()->Get(b));
        break;
      case Opcode::Reserve:
        if (static_cast<uint64_t>(registers_[b]) > SIZE_MAX / 2 ||
            !arenas_[a].reserve(static_cast<size_t>(registers_[b]))) {
          return Status(ErrorCode::kOutOfMemory, "out of memory: this call needs ", registers_[b],
                        " bytes of working memory");
        }
        break;
      case Opcode::ReserveDevice: RUSHLIGHT_TRY(accelerator_->reserve(a, registers_[b])); break;
      case Opcode::Launch:
        RUSHLIGHT_TRY(accelerator_->launch(a, *this));
        if (accelerator_->is_asynchronous()) {
          resumes_at_ = next;
          return {};
        }
        RUSHLIGHT_TRY(accelerator_->collect(*this));
        break;
      case Opcode::Grow:
        RUSHLIGHT_TRY(states_.grow(a, registers_[instruction.c()] = registers_[b]));
        break;
      case Opcode::Jump: next = a; break;
      case Opcode::JumpIfZero:
        if (registers_[b] == 0) next = a;
        break;
      default:
        if (!calculate(instruction.opcode(), registers_[b], registers_[instruction.c()],
                       registers_[a])) {
          return bad_arithmetic(instruction.opcode());
        }
    }
  }
  return {};
}

Status Interpreter::call(uint32_t step) {
  const schema::Step& record = *method_->steps()->Get(step);
  if (step + 1 < method_->steps()->size()) fetch_between(method_->steps()->Get(step + 1), &record);
  std::array<TensorView, kMaxOperands> views;
  size_t count = 0;
  for (const auto* operands : {record.inputs(), record.outputs()}) {
    for (const uint32_t tensor : span_of(operands)) {
      if (!resolve(tensor, views[count++])) return out_of_block(tensor);
    }
  }
  std::array<int64_t, kMaxIntegers> integers;
  const auto sources = span_of(record.integers());
  std::ranges::transform(sources, integers.begin(), [&](uint32_t i) { return registers_[i]; });

  const Kernel& kernel = reinterpret_cast<const Kernel*>(program_.tables_.data())[record.kernel()];
  const auto operands = std::span(views).first(count);
  const Call arguments = {{.inputs = operands.first(record.inputs()->size()),
                           .outputs = operands.last(record.outputs()->size()),
                           .integers = std::span(integers).first(sources.size()),
                           .reals = span_of(record.reals()),
                           .expression = terms_of(record.expression())},
                          &executor_,
                          &scratch_,
                          &kernel};
  const bool has_work = std::ranges::any_of(
      arguments.outputs, [](const TensorView& output) { return output.element_count() > 0; });

  // An app's kernel or an NPU must not see damaged bytes. Built-in kernels are safe on any bytes,
  // so their weights are verified afterwards, while they are still in the cache.
  if (kernel.op.empty()) RUSHLIGHT_TRY(verify_inputs(record));
  if (observer_ != nullptr) observer_->before_step(static_cast<int>(step));
  Status status = has_work ? kernel.run(arguments) : Status();
  if (const Status verified = verify_inputs(record); !verified.ok()) {
    has_read_damage_ = true;
    return verified;
  }
  if (!status.ok()) {
    append_source(status, record.source());
  } else if (observer_ != nullptr) {
    observer_->after_step(static_cast<int>(step), arguments.inputs, arguments.outputs);
  }
  return status;
}

Status Interpreter::verify(uint32_t tensor) const {
  const schema::Tensor& record = *method_->tensors()->Get(tensor);
  if (record.space() != schema::Space::Weight || program_.is_verified(record.block())) return {};
  return program_.verify_segment(record.block(), executor_);
}

Status Interpreter::verify_inputs(const schema::Step& step) const {
  for (const uint32_t tensor : span_of(step.inputs())) RUSHLIGHT_TRY(verify(tensor));
  return {};
}

Status Interpreter::too_small(uint32_t result) const {
  return Status(ErrorCode::kInvalidArgument, "output ", result - 1, ": expected room for ",
                text_of(method_->outputs()->Get(result - 1)->shape()), ", found a buffer of ",
                buffer_for(result).size(), " bytes");
}

Status Interpreter::out_of_block(uint32_t tensor) const {
  const uint32_t result = method_->tensors()->Get(tensor)->result();
  if (!buffer_for(result).empty()) return too_small(result);
  return Status(ErrorCode::kInvalidFile, "a tensor lies outside its memory at these sizes");
}

Status Interpreter::read(uint32_t tensor, int64_t& value) const {
  TensorView view;
  if (!resolve(tensor, view) || view.element_count() != 1) return out_of_block(tensor);
  RUSHLIGHT_TRY(verify(tensor));
  value = load(view, 0).integer();
  return {};
}

Status Interpreter::explain(const schema::Failure& failure) const {
  Status status(failure.blames_input() ? ErrorCode::kInvalidArgument : ErrorCode::kCheckFailed);
  std::string_view rest = text_of(failure.message());
  for (const uint32_t source : span_of(failure.registers())) {
    const size_t slot = rest.find("{}");
    if (slot == std::string_view::npos) break;
    status.append(std::string_view(rest.begin(), rest.begin() + slot));
    status.append(registers_[source]);
    rest.remove_prefix(slot + 2);
  }
  status.append(rest);
  append_source(status, failure.source());
  return status;
}

void Interpreter::append_source(Status& status, uint32_t source) const {
  const schema::Source& place = *program_.root_->sources()->Get(source);
  const std::string_view module = text_of(place.module_path());
  const std::string_view line = text_of(place.line());
  if (module.empty() && line.empty()) return;
  status.append(module.empty() ? " (" : " (module ");
  status.append(module);
  if (!module.empty() && !line.empty()) status.append(", ");
  status.append(line);
  status.append(")");
}

std::span<std::byte> Interpreter::block_of(const schema::Tensor& tensor) const {
  switch (tensor.space()) {
    case schema::Space::State: return states_.bytes(tensor.block());
    case schema::Space::Arena:
      return {arenas_[tensor.block()].data(), arenas_[tensor.block()].capacity()};
    case schema::Space::Input: return inputs_[tensor.block()].bytes;
    case schema::Space::Weight: break;
  }
  const schema::Segment& segment = *program_.root_->segments()->Get(tensor.block());
  // Validation has made sure that no step writes to a weight.
  return {const_cast<std::byte*>(program_.bytes_.data()) + segment.offset(),
          static_cast<size_t>(segment.size())};
}

bool Interpreter::resolve(uint32_t tensor, TensorView& view) const {
  const schema::Tensor& record = *method_->tensors()->Get(tensor);
  const auto sources = span_of(record.registers());
  view.dtype = static_cast<DType>(record.dtype());
  view.layout = static_cast<Layout>(record.layout());
  view.rank = static_cast<int>(sources.size() / 2);
  for (int dim = 0; dim < view.rank; ++dim) {
    view.sizes[dim] = registers_[sources[1 + dim]];
    view.strides[dim] = registers_[sources[1 + view.rank + dim]];
  }
  const std::span<std::byte> buffer = buffer_for(record.result());
  const std::span<std::byte> block = buffer.empty() ? block_of(record) : buffer;
  view.data = block.data();
  const std::optional<Extent> extent = stored_extent(view);
  if (!extent) return false;
  if (extent->end == 0) return true;  // An empty tensor's offset means nothing.

  const int64_t offset = registers_[buffer.empty() ? sources[0] : record.result_offset()];
  if (offset < 0 || (offset & (size_of(view.dtype) - 1)) != 0 || offset + extent->begin < 0 ||
      extent->end > static_cast<int64_t>(block.size()) - offset) {
    return false;
  }
  view.data = block.data() + offset;
  return true;
}

}  // namespace rushlight
