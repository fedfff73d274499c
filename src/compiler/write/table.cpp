#include "compiler/write/table.h"

#include <cstring>
#include <map>

#include "compiler/write/device_table.h"
#include "compiler/write/output_names.h"
#include "compiler/write/registers.h"
#include "compiler/write/step_notes.h"
#include "support/error.h"

namespace rushlight {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;
using schema::Opcode;

// A list of tables of two strings each, with no repeats.
template <class Table>
class PairList {
 public:
  using Create = Offset<Table> (*)(FlatBufferBuilder&, Offset<flatbuffers::String>,
                                   Offset<flatbuffers::String>);
  PairList(FlatBufferBuilder& out, Create create) : out_(out), create_(create) {}

  uint32_t add(std::string_view first, std::string_view second) {
    const auto [entry, is_new] =
        positions_.try_emplace(fmt::format("{}\n{}", first, second), tables_.size());
    if (is_new) {
      const auto first_text = out_.CreateSharedString(first.data(), first.size());
      tables_.push_back(
          create_(out_, first_text, out_.CreateSharedString(second.data(), second.size())));
    }
    return entry->second;
  }
  auto finish() { return out_.CreateVector(tables_); }

 private:
  FlatBufferBuilder& out_;
  Create create_;
  std::unordered_map<std::string, uint32_t> positions_;
  std::vector<Offset<Table>> tables_;
};

struct SharedLists {
  PairList<schema::Kernel> kernels;
  PairList<schema::Source> sources;
  DeviceTable device;
};

// Arguments that add to the FlatBuffer are always evaluated in separate statements: C++ leaves the
// order of arguments open, and the bytes must not depend on the compiler.
class MethodWriter {
 public:
  MethodWriter(FlatBufferBuilder& out, SharedLists& lists, const LoweredMethod& method,
               std::span<const Weight> weights, uint32_t index)
      : out_(out),
        lists_(lists),
        method_(method),
        notes_(notes_on(method, weights)),
        index_(index),
        registers_(code_) {
    for (uint32_t i = 0; i < method.results.size(); ++i) {
      const Placement& result = method.results[i];
      const SymInt bytes = max(product(result.where.sizes), 0) * size_of(result.dtype);
      if (result.where.offset == 0 && method.buffers[result.buffer].bytes == bytes)
        whole_results_.try_emplace(result.buffer, i + 1);
    }
  }

  Offset<schema::Method> write() {
    const Method& signature = method_.signature;
    std::vector<Offset<schema::Input>> inputs;
    inputs.reserve(signature.input_names.size());
    for (size_t i = 0; i < signature.input_names.size(); ++i) inputs.push_back(write_input(i));
    for (const Statement& statement : method_.statements) {
      std::visit([&](const auto& kind) { emit(kind); }, statement);
    }
    std::vector<Offset<schema::Output>> outputs;
    const std::vector<std::string> names = names_of_results(signature, method_.results.size());
    for (const Placement& result : method_.results) {
      const uint32_t index = tensor(result);
      std::vector<schema::Dim> dims;
      for (const SymInt& size : result.where.sizes)
        dims.emplace_back(std::max<int64_t>(size.range().min, 0), size.range().max, size.example(),
                          0);
      outputs.push_back(schema::CreateOutputDirect(out_, names[outputs.size()].c_str(), index,
                                                   to_string(result.where.sizes).c_str(), &dims));
    }
    return schema::CreateMethodDirect(
        out_, signature.name.c_str(), &inputs, &outputs, signature.call_structure.c_str(),
        &registers_.initial_values(), &tensors_, &steps_, &failures_, &code_, method_.arena_count,
        method_.example_arena_bytes, method_.has_independent_rows);
  }

 private:
  struct OpenRegion {
    size_t pending_jump = 0;  // The instruction that must learn where the region ends.
    std::optional<uint32_t> loop_start;
  };

  Offset<schema::Input> write_input(size_t index) {
    const Method& signature = method_.signature;
    const Value input = signature.graph->inputs()[index];
    std::vector<schema::Dim> dims;
    for (const SymInt& size : input.shape()) {
      if (!size.is_constant()) registers_.bind(size, registers_.fresh());
      dims.emplace_back(size.range().min, size.range().max, size.example(), registers_.of(size));
    }
    const bool is_mutated =
        std::ranges::count(signature.mutated_inputs, static_cast<int>(index)) > 0;
    return schema::CreateInputDirect(out_, signature.input_names[index].c_str(),
                                     static_cast<uint8_t>(input.dtype()), &dims, is_mutated);
  }

  uint32_t tensor(const Placement& place) {
    const Buffer& buffer = method_.buffers[place.buffer];
    std::vector<uint32_t> key = {
        registers_.of(buffer.offset + place.where.offset * size_of(place.dtype))};
    for (const SymInt& size : place.where.sizes) key.push_back(registers_.of(size));
    for (const SymInt& stride : place.where.strides) key.push_back(registers_.of(stride));
    const std::vector<uint32_t> locations = key;
    const auto whole = whole_results_.find(place.buffer);
    const uint32_t result = whole != whole_results_.end() ? whole->second : 0;
    const uint32_t result_offset =
        result != 0 ? registers_.of(place.where.offset * size_of(place.dtype)) : 0;
    key.insert(key.end(), {result, result_offset, static_cast<uint32_t>(buffer.space),
                           static_cast<uint32_t>(buffer.block), static_cast<uint32_t>(place.dtype),
                           static_cast<uint32_t>(place.layout)});
    const auto [entry, is_new] = tensor_positions_.try_emplace(std::move(key), tensors_.size());
    if (is_new) {
      tensors_.push_back(schema::CreateTensorDirect(
          out_, static_cast<uint8_t>(place.dtype), static_cast<uint8_t>(place.layout),
          static_cast<schema::Space>(buffer.space), buffer.block, &locations, result,
          result_offset));
    }
    return entry->second;
  }

  std::vector<uint32_t> tensors(const std::vector<Placement>& places) {
    std::vector<uint32_t> indices;
    indices.reserve(places.size());
    for (const Placement& place : places) indices.push_back(tensor(place));
    return indices;
  }

  void instruction(Opcode opcode, size_t a, size_t b = 0) {
    code_.emplace_back(opcode, static_cast<uint32_t>(a), static_cast<uint32_t>(b), 0);
  }

  void emit(const Step& step) {
    std::vector<uint32_t> inputs;
    std::vector<uint32_t> outputs;
    std::vector<uint32_t> integers;
    if (step.dispatch != nullptr) {
      std::vector<uint32_t> memories;
      for (const int buffer : step.dispatch->buffers) memories.push_back(memory(buffer));
      lists_.device.add_dispatch(*step.dispatch, steps_.size(), memories, registers_);
    } else {
      inputs = tensors(step.inputs);
      outputs = tensors(step.outputs);
      integers = registers_.of_all(step.arguments.integers);
      instruction(Opcode::Call, steps_.size());
    }
    const std::vector<schema::Term> terms = stored_terms(step.arguments.expression);
    const uint32_t kernel = lists_.kernels.add(step.backend, step.kernel);
    const uint32_t source = lists_.sources.add(step.source->module, step.source->line);
    const StepNotes& notes = notes_[steps_.size()];
    steps_.push_back(schema::CreateStepDirect(
        out_, kernel, &inputs, &outputs, &integers, &step.arguments.reals, &terms,
        notes.label.c_str(), source, step.reason.empty() ? nullptr : step.reason.c_str(),
        notes.result.c_str(), &notes.after, notes.weight_bytes, step.live_bytes));
  }

  uint32_t memory(int buffer) { return lists_.device.memory(method_.buffers[buffer], index_); }

  void emit(const Transfer& transfer) {
    const uint32_t host = tensor(transfer.host);
    lists_.device.add_transfer(transfer.is_upload, host, memory(transfer.device.buffer));
  }
  void emit(const Submit& /*marker*/) {
    instruction(Opcode::Launch, lists_.device.end_partition(index_));
  }
  void emit(const ReserveSlot& reserve) {
    instruction(Opcode::ReserveDevice, memory(reserve.buffer), registers_.of(reserve.bytes));
  }

  void emit(const Check& check) {
    const Condition& condition = check.condition;
    const std::vector<uint32_t> values = registers_.of_all(condition.values);
    const uint32_t source = lists_.sources.add(check.source->module, check.source->line);
    instruction(Opcode::Check, registers_.of(condition.holds), failures_.size());
    failures_.push_back(schema::CreateFailureDirect(out_, condition.message.c_str(), &values,
                                                    condition.blames_input, source));
  }

  uint32_t read(const Placement& scalar) {
    const uint32_t index = tensor(scalar);
    const uint32_t location = registers_.fresh();
    instruction(Opcode::Read, location, index);
    return location;
  }

  void emit(const Read& statement) { registers_.bind(statement.symbol, read(statement.scalar)); }
  void emit(const Growth& growth) {
    const uint32_t reach = registers_.of(growth.reach);
    const uint32_t rows = registers_.fresh();
    code_.emplace_back(Opcode::Grow, static_cast<uint32_t>(growth.state), reach, rows);
    registers_.bind(growth.rows, rows);
  }
  void emit(const Define& definition) {
    registers_.bind(definition.symbol, registers_.of(definition.value));
  }
  void emit(const Reserve& reserve) {
    instruction(Opcode::Reserve, reserve.arena, registers_.of(reserve.bytes));
  }

  void jump_later(Opcode opcode, uint32_t condition = 0) {
    regions_.back().pending_jump = code_.size();
    instruction(opcode, 0, condition);
  }

  void land_here(size_t jump) {
    code_[jump] = {code_[jump].opcode(), static_cast<uint32_t>(code_.size()), code_[jump].b(), 0};
  }

  void emit(const If& branch) {
    regions_.emplace_back();
    jump_later(Opcode::JumpIfZero, registers_.of(branch.condition));
    registers_.enter_region();
  }

  void emit(const Else& /*marker*/) {
    const size_t to_else = regions_.back().pending_jump;
    jump_later(Opcode::Jump);
    land_here(to_else);
    registers_.leave_region();
    registers_.enter_region();
  }

  void emit(const Loop& /*marker*/) {
    regions_.push_back({.loop_start = static_cast<uint32_t>(code_.size())});
    registers_.enter_region();
  }

  void emit(const ExitUnless& exit) { jump_later(Opcode::JumpIfZero, read(exit.condition)); }

  void emit(const End& /*marker*/) {
    if (regions_.back().loop_start) instruction(Opcode::Jump, *regions_.back().loop_start);
    land_here(regions_.back().pending_jump);
    regions_.pop_back();
    registers_.leave_region();
  }

  FlatBufferBuilder& out_;
  SharedLists& lists_;
  const LoweredMethod& method_;
  std::vector<StepNotes> notes_;
  std::map<int, uint32_t> whole_results_;  // By buffer, as schema::Tensor::result.
  uint32_t index_;
  std::vector<schema::Instruction> code_;
  RegisterFile registers_;
  std::vector<OpenRegion> regions_;
  std::vector<Offset<schema::Tensor>> tensors_;
  std::map<std::vector<uint32_t>, uint32_t> tensor_positions_;
  std::vector<Offset<schema::Step>> steps_;
  std::vector<Offset<schema::Failure>> failures_;
};

Offset<schema::Program> write_plans(FlatBufferBuilder& out, std::span<const PlanSegments> plans) {
  if (plans.empty()) return {};
  const Offset<schema::Program> cpu_plan = write_plans(out, plans.subspan(1));
  const LoweredProgram& program = *plans[0].plan;
  static_assert(static_cast<schema::Space>(Buffer::Space::kArena) == schema::Space::Arena);
  SharedLists lists = {{out, schema::CreateKernel}, {out, schema::CreateSource}, DeviceTable(out)};
  std::vector<Offset<schema::Method>> methods;
  methods.reserve(program.methods.size());
  for (const LoweredMethod& method : program.methods)
    methods.push_back(MethodWriter(out, lists, method, program.weights, methods.size()).write());
  std::vector<bool> is_on_device(program.states.size());
  for (const LoweredMethod& method : program.methods) {
    for (const Buffer& buffer : method.buffers) {
      if (buffer.space == Buffer::Space::kState) is_on_device[buffer.block] = buffer.is_on_device;
    }
  }
  std::vector<Offset<schema::State>> states;
  states.reserve(program.states.size());
  for (const auto& [name, initial, dim] : program.states) {
    const Shape shape(initial->shape().begin(), initial->shape().end());
    states.push_back(schema::CreateStateDirect(
        out, name.c_str(), initial->byte_count(), plans[0].states[states.size()],
        is_on_device[states.size()], dim ? product(std::span(shape).first(*dim)).value() : 0,
        dim ? shape[*dim].value() : 0));
  }
  const auto method_list = out.CreateVector(methods);
  const auto state_list = out.CreateVector(states);
  const auto segments = out.CreateVectorOfStructs(std::vector<schema::Segment>(plans[0].count));
  const auto kernels = lists.kernels.finish();
  const auto sources = lists.sources.finish();
  const auto device = lists.device.finish(program);
  std::vector<Offset<schema::Attachment>> attachments;
  attachments.reserve(program.attachments.size());
  for (const auto& [name, segment] : program.attachments)
    attachments.push_back(schema::CreateAttachmentDirect(out, name.c_str(), segment));
  const auto attachment_list = out.CreateVector(attachments);
  const auto npu_target = out.CreateString(program.npu_target);
  return schema::CreateProgram(out, method_list, state_list, segments, kernels, sources, device,
                               cpu_plan, attachment_list, npu_target);
}

}  // namespace

ProgramTable::ProgramTable(std::span<const PlanSegments> plans) {
  FlatBufferBuilder out;
  out.Finish(write_plans(out, plans));
  const auto finished = std::as_bytes(std::span(out.GetBufferPointer(), out.GetSize()));
  bytes_.assign(finished.begin(), finished.end());
  for (const auto* plan = schema::GetProgram(bytes_.data()); plan != nullptr;
       plan = plan->cpu_plan()) {
    for (const schema::Segment* segment : *plan->segments())
      segment_places_.push_back(reinterpret_cast<const std::byte*>(segment) - bytes_.data());
  }
}

void ProgramTable::set_segment(size_t index, const SegmentRecord& record) {
  const schema::Segment segment(record.offset, record.size, record.checksum);
  std::memcpy(&bytes_[segment_places_[index]], &segment, sizeof(segment));
}

}  // namespace rushlight
