// Exposing intermediate tensors would prevent the very fusions that may be at fault. So the first
// wrong layer is found by bisection: each trial truncates the exported graph, and compiles it as
// usual.
#include "rushlight/verify.h"

#include <algorithm>
#include <set>

#include "compiler/driver/artifact.h"
#include "compiler/driver/backends.h"
#include "compiler/driver/comparison.h"
#include "compiler/driver/simplified.h"
#include "compiler/import/aten/scope.h"
#include "compiler/quantize/search.h"
#include "compiler/write/rush_writer.h"
#include "support/error.h"

namespace rushlight {
namespace {

using Difference = Verification::Difference;

// The non-complex tensors that the first `count` nodes produce and that are live after them. The
// latest in-place write is included, so that whoever computes the expected values runs that far.
std::vector<std::string> live_after(const aten::Program& program, size_t count) {
  const aten::Graph& graph = program.graph;
  std::set<std::string> read(program.outputs.begin(), program.outputs.end());
  for (const aten::Mutation& mutation : program.mutations) read.insert(mutation.output_name);
  for (const aten::Node& node : std::span(graph.nodes).subspan(count)) {
    for (const std::string& name : aten::input_names(node)) read.insert(name);
  }
  std::vector<std::string> live;
  std::string last;
  for (const aten::Node& node : std::span(graph.nodes).first(count)) {
    for (const std::string& name : aten::output_names(node)) {
      const auto meta = graph.tensors.find(name);
      if (meta == graph.tensors.end() || meta->second.dtype.value().is_complex) continue;
      if (read.contains(name)) live.push_back(name);
      if (node.target.find("_.") != std::string::npos) last = name;
    }
  }
  if (!last.empty() && std::ranges::count(live, last) == 0) live.push_back(last);
  return live;
}

// The graph's names for the state and the inputs that the method writes to.
std::vector<std::string> written_by(const aten::Program& program, const Module& module) {
  std::vector<std::string> names;
  for (const int input : module.methods[0].mutated_inputs)
    names.push_back(program.inputs[input].value_name);
  for (const aten::Attribute& attribute : program.attributes) {
    if (std::ranges::count(module.states, attribute.qualified_name, &State::name) > 0)
      names.push_back(attribute.value_name);
  }
  return names;
}

class Verifier {
 public:
  Verifier(const ModelSource& source, VerifyOptions options) : options_(std::move(options)) {
    std::vector<aten::MethodSource> methods = read_methods({&source, 1}, options_.compile, stamps_);
    const std::string wanted = options_.method.empty() ? "forward" : options_.method;
    const auto found = methods.size() == 1 && options_.method.empty()
                           ? methods.begin()
                           : std::ranges::find(methods, wanted, &aten::MethodSource::name);
    if (found == methods.end()) fail("{}: there is no method '{}'", source.path.string(), wanted);
    method_ = std::move(*found);
    options_.model.seed = options_.model.seed.value_or(0);  // All runs must draw alike.
    CompileOptions& compile = options_.compile;
    compile.quantization.report = false;
    const Backend& backend = choose_backend(compile);
    backend.configure_verification(compile);
    backend.add_load_options(compile, options_.model);
    remember_samples(compile.quantization);
  }

  Verification run() {
    Verification result = {.outputs = check(method_, {}), .notes = notes_on_sources({&method_, 1})};
    is_cut_ = true;
    options_.compile.on_pass = nullptr;
    options_.compile.quantization.progress = nullptr;
    options_.compile.quantization.min_snr = 0;  // A floor is for the whole model's outputs.
    const std::vector<aten::Node>& nodes = method_.program.graph.nodes;
    Difference worst = worst_of(result.outputs);
    if (worst.is_acceptable && !written_.empty()) worst = worst_of(check_first(nodes.size()));
    if (worst.is_acceptable) return result;
    const double at_the_end = worst.largest;
    double rounding = 0;  // Of what the culprit reads.
    size_t good = 0;
    size_t bad = nodes.size();
    while (bad - good > 1) {
      const size_t middle = (good + bad) / 2;
      const Difference found = worst_of(check_first(middle));
      (found.is_acceptable ? good : bad) = middle;
      if (!found.is_acceptable) worst = found;
      if (found.is_acceptable) rounding = latest_rounding_;
    }
    // Where large values cancel, the whole difference may be the rounding error of those values.
    if (std::max(worst.largest, at_the_end) <= rounding) {
      for (Difference& output : result.outputs) output.is_acceptable |= output.largest <= rounding;
      if (worst_of(result.outputs).is_acceptable) return result;
    }
    const aten::Node culprit = bad > 0 ? nodes[bad - 1] : aten::Node();
    result.first_divergence = {culprit.target, culprit.source.module, culprit.source.line, worst};
    return result;
  }

 private:
  static Difference worst_of(const std::vector<Difference>& all) {
    const auto rank = [](const Difference& x) { return std::pair(x.is_acceptable, x.snr); };
    return all.empty() ? Difference() : std::ranges::min(all, {}, rank);
  }

  std::vector<Difference> check_first(size_t count) {
    aten::MethodSource cut = method_;
    cut.program.outputs = live_after(cut.program, count);
    cut.program.outputs.insert(cut.program.outputs.end(), written_.begin(), written_.end());
    cut.program.graph.nodes.resize(count);
    cut.program.mutations.clear();
    return cut.program.outputs.empty() ? std::vector<Difference>()
                                       : check(cut, cut.program.outputs);
  }

  std::vector<Difference> check(const aten::MethodSource& method,
                                std::span<const std::string> names) {
    CompileOptions compile = options_.compile;
    const Sample found = outputs_of(method, compile, options_.model);
    ModelOptions plain_model = {.ops = options_.model.ops,
                                .seed = options_.model.seed,
                                .cancel_check = options_.model.cancel_check};
    const CompileOptions plain = {.backend = "reference", .optimize = false};
    const Sample expected =
        options_.expected ? options_.expected(names) : outputs_of(method, plain, plain_model);
    if (expected.size() != found.size())
      fail("expected {} outputs, found {}", expected.size(), found.size());
    std::vector<Difference> differences;
    latest_rounding_ = 0;
    for (size_t i = 0; i < found.size(); ++i) {
      differences.push_back(compare(found[i], expected[i]));
      if (is_float(found[i].view.dtype))
        latest_rounding_ = std::max(latest_rounding_, rounding_of(expected[i]));
    }
    if (!is_quantized_ || worst_of(differences).is_acceptable) return differences;

    if (!choose_backend(compile).chooses_quantized_tensors()) compile.backend = "reference";
    compile.fallback = true;
    compile.gpu_storage = "auto";
    plain_model.isa = "portable";
    const Sample rounded = outputs_of(method, compile, plain_model);
    for (size_t i = 0; i < found.size(); ++i) {
      differences[i].is_acceptable =
          is_acceptable({found[i], rounded[i], expected[i], holds_labels_[i], has_own_rounding_});
    }
    return differences;
  }

  Sample outputs_of(const aten::MethodSource& method, const CompileOptions& compile,
                    const ModelOptions& options) {
    stamps_.require_unchanged();
    const Simplified simplified({method}, compile, is_cut_);
    if (!is_cut_) written_ = written_by(method.program, simplified.module);
    holds_labels_.clear();
    for (const Value output : simplified.module.methods[0].graph->outputs())
      holds_labels_.push_back(holds_labels(output));
    const Artifact artifact(simplified, FileFormat::kRush);
    has_own_rounding_ = std::ranges::any_of(method.program.graph.nodes, [](const aten::Node& node) {
      return node.target.find(".quantize_") != std::string::npos;
    });
    is_quantized_ |= artifact.report.has_value() || has_own_rounding_;
    const SharedBytes image = write_rush_bytes(artifact.program);
    Model model = value_of(Model::from_memory(image.bytes, options));
    if (!inputs_)
      inputs_ = options_.inputs ? options_.inputs(model.program().method(0))
                                : simplified.examples_of(method.name);
    Sample copies;
    std::vector<TensorView> views;
    for (const SharedTensor& input : *inputs_)
      views.push_back(copies.emplace_back(copy_of(input.view)).view);
    require_ok(model.session().run(0, views));
    Sample outputs;
    for (const TensorView& output : model.outputs()) outputs.push_back(copy_of(output));
    return outputs;
  }

  FileStamps stamps_;
  VerifyOptions options_;
  aten::MethodSource method_;
  std::optional<Sample> inputs_;
  std::vector<std::string> written_;
  std::vector<bool> holds_labels_;  // For each output of the latest run.
  double latest_rounding_ = 0;
  bool is_cut_ = false;
  bool is_quantized_ = false;
  bool has_own_rounding_ = false;
};

}  // namespace

Verification verify(const ModelSource& source, const VerifyOptions& options) {
  Verification result;
  with_internal_errors_reported([&] {
    // The noise of quantizing would hide small faults, so those are sought without it first.
    const QuantizationOptions& asked = options.compile.quantization;
    if (asked.scheme != "none" || asked.precision != "fp32" || !asked.overrides.empty()) {
      VerifyOptions in_floats = options;
      in_floats.compile = {.backend = choose_backend(options.compile).is_int8_only()
                                          ? "cpu"
                                          : options.compile.backend,
                           .data_files = options.compile.data_files,
                           .allows_custom_ops = options.compile.allows_custom_ops};
      result = Verifier(source, in_floats).run();
    }
    if (result.first_divergence) return;
    try {
      result = Verifier(source, options).run();
    } catch (const FloorError& refusal) {
      // What the compiler refuses can still be diagnosed.
      if (asked.min_snr) throw;
      VerifyOptions without_floor = options;
      without_floor.compile.quantization.min_snr = 0;
      result = Verifier(source, without_floor).run();
      result.notes.push_back(fmt::format(
          "this was verified with a min SNR of 0, since compiling would fail: {}", refusal.what()));
    }
  });
  return result;
}

}  // namespace rushlight
