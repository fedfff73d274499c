// Both vendors' compilers give back a TFLite model with one custom operator, whose constant inputs
// are what the NPU's driver needs.
#include "compiler/backends/npu/vendor.h"
#include "compiler/interchange/schemas/tables.h"
#include "compiler/interchange/schemas/tflite_generated.h"

namespace rushlight::npu {
namespace {

namespace ts = tflite_schema;

class CompiledModel {
 public:
  CompiledModel(const SharedBytes& bytes, std::string_view operator_name)
      : model_(verified_root<ts::Model>(bytes, "its output")),
        graph_(*item_at(model_.graphs(), 0, "a graph")) {
    std::string others;
    for (const ts::Operator* op : tables_in(graph_.operators())) {
      const ts::OperatorCode& code = *item_at(model_.codes(), op->code(), "an operator");
      if (string_in(code.custom_name()) == operator_name && operands_.empty()) {
        operands_ = numbers_in<int>(op->inputs());
      } else {
        others += fmt::format("{}{}", others.empty() ? "" : ", ", ts::EnumNameCode(code.code()));
      }
    }
    if (!others.empty() || operands_.size() < 3)
      fail("expected one call of the NPU, found operators that it left on the CPU: {}", others);
  }

  const ts::Graph& graph() const { return graph_; }
  const std::vector<int>& operands() const { return operands_; }
  const ts::Tensor& tensor(int index) const {
    return *item_at(graph_.tensors(), index, "a tensor");
  }

  std::vector<uint8_t> contents(int index) const { return buffer(tensor(index).buffer()); }

  std::vector<int32_t> metadata(std::string_view name) const {
    for (const ts::Metadata* entry : tables_in(model_.metadata())) {
      if (string_in(entry->name()) == name) return words_of(buffer(entry->buffer()));
    }
    fail("its output has no {}", name);
  }

  static std::vector<int32_t> words_of(const std::vector<uint8_t>& bytes) {
    std::vector<int32_t> words(bytes.size() / sizeof(int32_t));
    std::copy_n(bytes.begin(), words.size() * sizeof(int32_t),
                reinterpret_cast<uint8_t*>(words.data()));
    return words;
  }

 private:
  std::vector<uint8_t> buffer(uint32_t index) const {
    return numbers_in<uint8_t>(item_at(model_.buffers(), index, "a buffer")->data());
  }

  const ts::Model& model_;
  const ts::Graph& graph_;
  std::vector<int> operands_;
};

}  // namespace

// The operator reads the commands, the weights and the scratch. A plan of the arena says where in
// that scratch the inputs and outputs lie.
Payload read_vela_output(const SharedBytes& model) {
  const CompiledModel compiled(model, "ethos-u");
  const std::vector<int>& operands = compiled.operands();
  Payload payload = {"vela", compiled.contents(operands[0]), compiled.contents(operands[1])};
  payload.scratch_bytes = item_at(compiled.tensor(operands[2]).sizes(), 0, "a size");
  const std::vector<int32_t> plan = compiled.metadata("OfflineMemoryAllocation");
  const auto offset_of = [&](int tensor) {
    constexpr int kHeaderWords = 3;
    if (tensor < 0 || tensor + kHeaderWords >= std::ssize(plan))
      fail("its plan of memory is too short");
    return plan[tensor + kHeaderWords];
  };
  for (const auto* borders : {compiled.graph().inputs(), compiled.graph().outputs()}) {
    for (const int tensor : numbers_in<int>(borders))
      payload.offsets.push_back(offset_of(tensor) - offset_of(operands[2]));
  }
  return payload;
}

// As ExecuTorch reads it. This has not been run on the output of the real SDK.
Payload read_neutron_output(const SharedBytes& model) {
  constexpr int32_t kMicrocodeMagic = 0x64434D6E;
  constexpr size_t kScratchWord = 9;
  const CompiledModel compiled(model, "NeutronGraph");
  const auto last = std::span(compiled.operands()).last(3);
  Payload payload = {"neutron", compiled.contents(last[0]), compiled.contents(last[1]),
                     compiled.contents(last[2])};
  const std::vector<int32_t> words = CompiledModel::words_of(payload.code);
  if (words.size() <= kScratchWord || words[0] != kMicrocodeMagic || words[kScratchWord] < 0)
    fail("its microcode does not start as Neutron's does");
  payload.scratch_bytes = words[kScratchWord];
  return payload;
}

}  // namespace rushlight::npu
