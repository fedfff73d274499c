// Reads archives that PyTorch wrote. The scripts beside them hold the expected values.
#include "compiler/import/pt2/reader.h"

#include <algorithm>

#include <gmock/gmock.h>

#include "pt2/support.h"

namespace rushlight::pt2 {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

const aten::StoredTensor& attribute(const aten::Program& program, std::string_view name) {
  const auto found = std::ranges::find(program.attributes, name, &aten::Attribute::qualified_name);
  return program.attributes.at(found - program.attributes.begin()).tensor;
}

const aten::Node& node(const aten::Graph& graph, std::string_view target) {
  const auto found = std::ranges::find(graph.nodes, target, &aten::Node::target);
  return graph.nodes.at(found - graph.nodes.begin());
}

const float* floats(const aten::StoredTensor& tensor) {
  return reinterpret_cast<const float*>(tensor.storage.bytes.data()) + tensor.offset;
}

/// Whether `data` is `ramp(seed) * scale + shift` of make_fixtures.py.
bool is_ramp(const float* data, int count, int seed, float scale = 1, float shift = 0) {
  for (int i = 0; i < count; ++i) {
    const auto step = static_cast<float>((i * i * 3 + i * 7 + seed * 11) % 31 - 15);
    if (data[i] != step / 32 * scale + shift) return false;
  }
  return true;
}

class Version : public testing::TestWithParam<int> {
 protected:
  // The program outlives every other owner of the archive's bytes.
  const aten::Program program =
      read(fixture("torch-2." + std::to_string(GetParam()) + ".pt2")).at(0);
};

INSTANTIATE_TEST_SUITE_P(Torch2, Version, testing::Values(6, 7, 8, 9, 10, 12, 13, 14, 15),
                         testing::PrintToStringParamName());

TEST_P(Version, HasTheWeights) {
  const aten::StoredTensor& weight = attribute(program, "conv.weight");
  EXPECT_THAT(weight.sizes, ElementsAre(4, 2, 3, 3));
  EXPECT_THAT(weight.strides, ElementsAre(18, 9, 3, 1));
  EXPECT_TRUE(is_ramp(floats(weight), 72, 0));
  EXPECT_TRUE(is_ramp(floats(attribute(program, "scale")), 4, 20, 1, 1));
  EXPECT_TRUE(is_ramp(floats(attribute(program, "shift")), 4, 21));
  EXPECT_TRUE(is_ramp(floats(attribute(program, "bn.running_mean")), 4, 22));
  EXPECT_EQ(attribute(program, "bn.num_batches_tracked").dtype.real, DType::kI64);
  // Before torch 2.8, both of the tied weights have the same qualified name.
  const auto input = [&](const char* name) {
    return std::ranges::find(program.attributes, name, &aten::Attribute::value_name);
  };
  ASSERT_NE(input("p_fc1_weight"), program.attributes.end());
  EXPECT_EQ(floats(input("p_fc1_weight")->tensor), floats(attribute(program, "fc2.weight")));
  for (const auto& [value_name, name, tensor, supplied] : program.attributes) {
    const auto address = reinterpret_cast<uintptr_t>(tensor.storage.bytes.data());
    EXPECT_EQ(address % size_of(tensor.dtype.real), 0) << name;
  }
}

TEST_P(Version, HasTheGraph) {
  EXPECT_EQ(program.name, "model");
  const aten::Node& conv = node(program.graph, "aten.conv2d.default");
  EXPECT_EQ(conv.source.module, "conv");
  EXPECT_TRUE(conv.source.module_types.ends_with(" torch.nn.modules.conv.Conv2d"));
  EXPECT_EQ(std::get<aten::Reference>(conv.inputs.at(0).argument.value).name, "x");
  EXPECT_EQ(conv.inputs.at(4).name, "padding");
  const auto& padding = std::get<std::vector<aten::Argument>>(conv.inputs.at(4).argument.value);
  EXPECT_EQ(std::get<int64_t>(padding.at(1).value), 1);

  const aten::RecordedSize& batch = program.graph.tensors.at("x").sizes.at(0);
  EXPECT_EQ(batch.hint, 2);
  EXPECT_EQ(program.ranges.at(batch.formula.text).min, 1);
  EXPECT_EQ(program.ranges.at(batch.formula.text).max, 64);
  EXPECT_THAT(program.outputs, ElementsAre("add"));
  EXPECT_EQ(program.call_structure,
            R"({"args": [{"kind": "tensor", "index": 0}], "arg_names": ["x"], "kwargs": {}, )"
            R"("result": {"kind": "tensor", "index": 0}})");
}

TEST_P(Version, HasTheSampleInputs) {
  const std::vector<SharedTensor> samples = program.sample_inputs();
  ASSERT_EQ(samples.size(), 1);
  ASSERT_EQ(samples[0].view.element_count(), 144);
  EXPECT_TRUE(is_ramp(samples[0].view.as<float>(), 144, 2, 4));
}

TEST(Reader, DoesNotCopyWeights) {
  for (const char* name : {"torch-2.8.pt2", "torch-2.15.pt2"}) {
    const SharedBytes archive = fixture(name);
    const aten::Program program = read(archive).at(0);
    EXPECT_EQ(attribute(program, "conv.weight").storage.owner, archive.owner) << name;
  }
}

class Features : public testing::Test {
 protected:
  const std::vector<aten::Program> programs = read(fixture("features.pt2"));
  const aten::Program& branch = programs.at(0);
  const aten::Program& stateful = programs.at(1);
  const aten::Program& strict = programs.at(2);
  const aten::Program& structured = programs.at(3);
};

TEST_F(Features, ProgramsAreSortedByName) {
  EXPECT_THAT((std::vector{branch.name, stateful.name, strict.name, structured.name}),
              ElementsAre("branch", "stateful", "strict", "structured"));
}

TEST_F(Features, CallStructure) {
  const std::string expected =
      R"({"args": [{"kind": "namedtuple", "type": "m.Pair", "keys": ["a", "b"], "items": [)"
      R"({"kind": "tensor", "index": 0}, {"kind": "tensor", "index": 1}]}, )"
      R"({"kind": "number", "index": 2}, )"
      R"({"kind": "dict", "type": "builtins.dict", "keys": ["k"], "items": [)"
      R"({"kind": "tensor", "index": 3}]}], "arg_names": ["pair", "n", "rest_0"], )"
      R"("kwargs": {"z": {"kind": "tensor", "index": 4}, )"
      R"("record": {"kind": "dict", "type": "m.Record", "keys": ["u", "v"], "items": [)"
      R"({"kind": "tensor", "index": 5}, {"kind": "constant", "value": null}]}, )"
      R"("s": {"kind": "constant", "value": "a\""}}, )"
      R"("result": {"kind": "tuple", "items": [)"
      R"({"kind": "dict", "type": "builtins.dict", "keys": ["y", 7], "items": [)"
      R"({"kind": "tensor", "index": 0}, {"kind": "list", "items": [)"
      R"({"kind": "constant", "value": null}, {"kind": "constant", "value": 2.0}, )"
      R"({"kind": "number", "index": 1}]}]}, )"
      R"({"kind": "namedtuple", "type": "torch.return_types.max", "keys": ["values", "indices"], )"
      R"("items": [{"kind": "tensor", "index": 2}, {"kind": "tensor", "index": 3}]}]}})";
  EXPECT_EQ(structured.call_structure, expected);
  EXPECT_EQ(structured.inputs.at(2).kind, aten::UserInput::Kind::kInteger);
}

std::vector<std::string> guards_of(const aten::Program& program) {
  std::vector<std::string> guards;
  guards.reserve(program.guards.size());
  for (const aten::Guard& guard : program.guards) {
    guards.push_back(guard.text + " is " + show(guard.condition));
  }
  return guards;
}

TEST_F(Features, GuardsNameGraphInputs) {
  std::vector<std::string> expected = {
      "pair_b.shape[0] % 2 == 0 is (== (% pair_b.0 2) 0)", "n < 9 is (< $n 9)",
      "record_u.shape[0] != 5 is (not (== record_u.0 5))", "z.shape[0] <= 99 is (<= z.0 99)"};
  EXPECT_THAT(guards_of(strict), UnorderedElementsAreArray(expected));
  // Strict export fixes the sizes of an input that is a Parameter.
  expected.emplace_back("rest_0_k.shape[0] > 3 is (< 3 rest_0_k.0)");
  EXPECT_THAT(guards_of(structured), UnorderedElementsAreArray(expected));
}

TEST(Reader, KeepsGuardsThatItCannotExpress) {
  const SharedBytes archive = with_edit(
      fixture("torch-2.14.pt2"), "model.json", R"("guards_code": [)",
      R"json("guards_code": ["((-1) + L['x'].size()[0]) != L['x'].stride()[0]", "L['y'].size()[0] > 2")json");
  EXPECT_THAT(guards_of(read(archive).at(0)),
              ElementsAre("x.shape[0] - 1 != x.stride()[0] is (not (== (+ -1 x.0) ?))",
                          "L['y'].shape[0] > 2 is (< 2 ?)"));
}

TEST_F(Features, RangesDropOnlyTheTracersMinimum) {
  const auto range = [&](const char* input) {
    return structured.ranges.at(structured.graph.tensors.at(input).sizes.at(0).formula.text);
  };
  EXPECT_EQ(range("z").min, 1);
  EXPECT_EQ(range("z").max, 99);
  EXPECT_EQ(range("rest_0_k").min, 4);
  EXPECT_EQ(range("rest_0_k").max, std::nullopt);

  ASSERT_EQ(branch.ranges.size(), 1);  // Its inputs have sizes n + 1 and 2n + 3.
  EXPECT_EQ(branch.ranges.begin()->second.min, 0);
  EXPECT_EQ(branch.ranges.begin()->second.max, 30);
}

TEST_F(Features, SampleInputsFollowTheirContainers) {
  const std::vector<SharedTensor> samples = structured.sample_inputs();
  std::vector<int64_t> counts;
  counts.reserve(samples.size());
  for (const SharedTensor& sample : samples) counts.push_back(sample.view.element_count());
  ASSERT_THAT(counts, ElementsAre(6, 4, 1, 6, 8, 10));
  EXPECT_EQ(samples[0].view.strides[1], 3);
  EXPECT_EQ(*samples[2].view.as<int64_t>(), 7);
  EXPECT_EQ(samples[4].view.dtype, DType::kBF16);
}

TEST_F(Features, MutationsAndViews) {
  ASSERT_EQ(stateful.mutations.size(), 2);
  EXPECT_EQ(stateful.mutations[0].input_name, "b_count");
  EXPECT_EQ(stateful.mutations[1].input_name, "x");
  EXPECT_EQ(stateful.outputs.size(), 1);
  EXPECT_THAT(structured.mutations, IsEmpty());

  const aten::StoredTensor& column = attribute(stateful, "column");
  EXPECT_EQ(column.storage.bytes.data(), attribute(stateful, "whole").storage.bytes.data());
  EXPECT_EQ(floats(column)[column.strides.at(0)], 10);
  // The float8 buffer is gone, since nothing reads it.
  EXPECT_EQ(stateful.attributes.size(), 3);
  EXPECT_EQ(stateful.graph.inputs.size(), 4);
}

TEST_F(Features, Arguments) {
  const auto argument = [&](const char* target, size_t index) {
    return node(stateful.graph, target).inputs.at(index).argument.value;
  };
  EXPECT_EQ(std::get<double>(argument("aten.clamp.default", 1)), -INFINITY);
  EXPECT_EQ(std::get<int64_t>(argument("aten.slice.Tensor", 3)), INT64_MAX);
  EXPECT_EQ(std::get<std::complex<double>>(argument("aten.mul.Tensor", 1)).imag(), 1);

  const aten::Argument& otherwise = node(branch.graph, "higher_order.cond").inputs.at(2).argument;
  const aten::Graph& graph = *std::get<std::shared_ptr<const aten::Graph>>(otherwise.value);
  EXPECT_EQ(graph.nodes.at(0).target, "aten.cos.default");
}

}  // namespace
}  // namespace rushlight::pt2
