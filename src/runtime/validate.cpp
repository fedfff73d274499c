#include "runtime/validate.h"

#include <algorithm>
#include <cstring>

#include "base/checksum.h"
#include "format/header.h"
#include "format/panels.h"
#include "format/random_state.h"
#include "format/schema.h"
#include "runtime/kernel.h"

namespace rushlight {
namespace {

template <class... Parts>
Status invalid(const Parts&... parts) {
  return Status(ErrorCode::kInvalidFile, parts...);
}

Status validate_header(std::span<const std::byte> file, FileHeader& header) {
  const auto starts_with = [&](std::string_view text) {
    return file.size() >= text.size() && std::memcmp(file.data(), text.data(), text.size()) == 0;
  };
  if (starts_with("PK\x03\x04")) {
    return invalid("expected a .rush file, found a zip archive; if it is a .pt2, compile it first");
  }
  if (!starts_with({kMagic.data(), kMagic.size()}) || file.size() < sizeof(header)) {
    return invalid("expected a .rush file, found ", file.size(),
                   " bytes that do not start with its header");
  }
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.version != kFormatVersion) {
    return Status(ErrorCode::kUnsupported, "expected format version ", kFormatVersion, ", found ",
                  header.version, "; use a newer Rushlight, or compile the model with this one");
  }
  if (header.file_size > file.size()) {
    return invalid("the file is cut off: expected ", header.file_size, " bytes, found ",
                   file.size());
  }
  if (header.program_size > file.size() - sizeof(header)) return damaged("its header");
  if (reinterpret_cast<uintptr_t>(file.data()) % kAlignment != 0) {
    return Status(ErrorCode::kInvalidArgument, "a program's bytes must be aligned to ", kAlignment);
  }
  return {};
}

class MethodValidator {
 public:
  MethodValidator(const schema::Program& program, const schema::Method& method, int64_t& allowance)
      : program_(program), method_(method), allowance_(allowance) {}

  Status run() const {
    if (!affords(method_.registers()) || !affords(method_.instructions())) return damaged("a step");
    if (!is_aligned(method_.registers())) return damaged("a register");
    if (!all(*method_.inputs())) return damaged("an input");
    if (!all(*method_.outputs())) return damaged("an output");
    if (!all(*method_.tensors())) return damaged("a tensor");
    if (!all(*method_.steps())) return damaged("a step");
    if (!all(*method_.failures())) return damaged("a check");
    if (!all(*method_.instructions())) return damaged("an instruction");
    if (method_.arena_count() > method_.instructions()->size()) return damaged("an arena");
    return {};
  }

 private:
  bool all(const auto& items) const {
    for (const auto* item : items) {
      if (!valid(*item)) return false;
    }
    return true;
  }

  bool affords(const auto* list) const { return (allowance_ -= list->size()) >= 0; }

  size_t registers() const { return method_.registers()->size(); }
  size_t tensors() const { return method_.tensors()->size(); }

  bool valid(const schema::Dim& dim) const {
    return dim.min() >= 0 && (dim.min() == dim.max() || dim.size_register() < registers());
  }

  bool valid(const schema::Input& input) const {
    return input.dtype() < kDTypeCount && is_aligned(input.dims()) &&
           input.dims()->size() <= kMaxRank && all(*input.dims());
  }

  bool valid(const schema::Output& output) const {
    return output.tensor() < tensors() && is_aligned(output.dims()) &&
           output.dims()->size() <= kMaxRank;
  }

  size_t block_count(schema::Space space) const {
    switch (space) {
      case schema::Space::Weight: return program_.segments()->size();
      case schema::Space::State: return program_.states()->size();
      case schema::Space::Input: return method_.inputs()->size();
      case schema::Space::Arena: return method_.arena_count();
    }
    return 0;
  }

  bool valid(const schema::Tensor& tensor) const {
    const size_t count = tensor.registers()->size();
    const auto layout = static_cast<Layout>(tensor.layout());
    return tensor.dtype() < kDTypeCount && tensor.block() < block_count(tensor.space()) &&
           suits(layout, static_cast<DType>(tensor.dtype())) &&
           (layout == Layout::kStrided || count / 2 >= 2) && count % 2 == 1 &&
           count / 2 <= kMaxRank && all_below(tensor.registers(), registers()) &&
           tensor.result() <= method_.outputs()->size() && tensor.result_offset() < registers();
  }

  bool valid(const schema::Step& step) const {
    return is_aligned(step.reals()) && is_aligned(step.expression()) &&
           step.kernel() < program_.kernels()->size() &&
           step.source() < program_.sources()->size() &&
           step.inputs()->size() + step.outputs()->size() <= kMaxOperands &&
           step.integers()->size() <= kMaxIntegers && step.expression()->size() <= kMaxTerms &&
           all_below(step.inputs(), tensors()) && all_below(step.outputs(), tensors()) &&
           all_below(step.integers(), registers()) &&
           (step.after() == nullptr ||
            (affords(step.after()) && all_below(step.after(), method_.steps()->size()))) &&
           std::ranges::all_of(
               span_of(step.outputs()), [&](uint32_t i) { return is_writable(method_, i); });
  }

  bool valid(const schema::Failure& failure) const {
    return failure.source() < program_.sources()->size() && affords(failure.registers()) &&
           all_below(failure.registers(), registers());
  }

  bool is_callable(uint32_t step) const {
    const uint32_t kernel = method_.steps()->Get(step)->kernel();
    return !is_on_device(program_, *program_.kernels()->Get(kernel));
  }

  size_t device_memories() const {
    return program_.device() != nullptr ? program_.device()->memories()->size() : 0;
  }

  const schema::DeviceMemory& device_memory(uint32_t index) const {
    return *program_.device()->memories()->Get(index);
  }

  bool owns_partition(uint32_t index) const {
    if (program_.device() == nullptr || index >= program_.device()->partitions()->size())
      return false;
    const uint32_t owner = program_.device()->partitions()->Get(index)->method();
    return owner < program_.methods()->size() && program_.methods()->Get(owner) == &method_;
  }

  bool valid(const schema::Instruction& instruction) const {
    const uint32_t a = instruction.a();
    const uint32_t b = instruction.b();
    const size_t end = method_.instructions()->size();
    switch (instruction.opcode()) {
      case schema::Opcode::Call: return a < method_.steps()->size() && is_callable(a);
      case schema::Opcode::Read: return a < registers() && b < tensors();
      case schema::Opcode::Check: return a < registers() && b < method_.failures()->size();
      case schema::Opcode::Reserve: return a < method_.arena_count() && b < registers();
      case schema::Opcode::ReserveDevice:
        return a < device_memories() && device_memory(a).space() == schema::Space::Arena &&
               b < registers();
      case schema::Opcode::Launch: return owns_partition(a);
      case schema::Opcode::Grow:
        return a < program_.states()->size() && std::max(b, instruction.c()) < registers();
      case schema::Opcode::Jump: return a <= end;
      case schema::Opcode::JumpIfZero: return a <= end && b < registers();
      default:
        return instruction.opcode() <= schema::Opcode::MAX &&
               std::max({a, b, instruction.c()}) < registers();
    }
  }

  const schema::Program& program_;
  const schema::Method& method_;
  int64_t& allowance_;
};

Status validate_weights(const schema::Program& program, uint64_t file_size) {
  if (!is_aligned(program.segments())) return damaged("a weight's position");
  const auto segments = span_of(program.segments());
  for (const schema::Segment& segment : segments) {
    if (segment.offset() % kAlignment != 0 || segment.offset() > file_size ||
        segment.size() > file_size - segment.offset()) {
      return damaged("a weight's position");
    }
  }
  for (const schema::State* state : *program.states()) {
    if (state->size() > SIZE_MAX / 2) return damaged("a state's size");
    const uint64_t runs = state->runs(), rows = state->rows();
    if ((runs != 0 || rows != 0) &&
        (runs == 0 || rows == 0 || state->size() == 0 || state->size() % runs != 0 ||
         state->size() / runs % rows != 0 || state->initial_segment() >= 0 ||
         is_random_counter(state))) {
      return damaged("a state's size");
    }
    if (state->initial_segment() < 0) continue;
    const auto index = static_cast<size_t>(state->initial_segment());
    if (index >= segments.size() || segments[index].size() != state->size()) {
      return damaged("a state's initial value");
    }
  }
  for (const schema::Attachment* attachment : *program.attachments()) {
    if (attachment->segment() >= segments.size()) return damaged("an attachment");
  }
  return {};
}

Status validate_plan(const schema::Program& program, const FileHeader& header) {
  RUSHLIGHT_TRY(validate_weights(program, header.file_size));
  // Tables can share a long list, which would let a small file cost its size squared.
  int64_t allowance = header.program_size;
  for (const schema::Method* method : *program.methods()) {
    RUSHLIGHT_TRY(MethodValidator(program, *method, allowance).run());
  }
  return {};
}

}  // namespace

Status damaged(std::string_view part) {
  return invalid("the file is damaged: ", part, " is not valid; compile the model again");
}

bool all_below(const flatbuffers::Vector<uint32_t>* indices, size_t limit) {
  return std::ranges::all_of(span_of(indices), [&](uint32_t index) { return index < limit; });
}

bool is_writable(const schema::Method& method, uint32_t index) {
  const schema::Tensor& tensor = *method.tensors()->Get(index);
  if (tensor.space() != schema::Space::Input) return tensor.space() != schema::Space::Weight;
  return method.inputs()->Get(tensor.block())->is_mutated();
}

Result<const schema::Program*> validate(std::span<const std::byte> file) {
  FileHeader header;
  RUSHLIGHT_TRY(validate_header(file, header));
  const auto table = file.subspan(sizeof(header), header.program_size);
  if (checksum(table) != header.program_checksum) return damaged("its checksum");

  constexpr unsigned kMaxDepth = 8;
  if (table.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return damaged("its header");
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(table.data()), table.size(),
                                 kMaxDepth, /*max_tables=*/header.program_size);
  if (!schema::VerifyProgramBuffer(verifier)) return damaged("its table of contents");

  const schema::Program* program = schema::GetProgram(table.data());
  RUSHLIGHT_TRY(validate_plan(*program, header));
  if (const schema::Program* plan = program->cpu_plan()) {
    if (plan->device() != nullptr || plan->cpu_plan() != nullptr) return damaged("its CPU plan");
    RUSHLIGHT_TRY(validate_plan(*plan, header));
  }
  return program;
}

}  // namespace rushlight
