#include "compiler/quantize/samples.h"

#include <cmath>

#include "base/index.h"
#include "compiler/quantize/trial.h"
#include "support/error.h"

namespace rushlight {
namespace {

// A method that takes the same inputs and does nothing, so that all samples are checked at once.
Module signature_of(const Method& method) {
  const auto graph = std::make_shared<Graph>();
  for (size_t i = 0; i < method.input_names.size(); ++i) {
    graph->add_input(method.graph->inputs()[i].type());
  }
  return {{{.name = method.name,
            .graph = graph,
            .input_names = method.input_names,
            .call_structure = method.call_structure}}};
}

void require_finite(const TensorView& input, std::string_view name, std::string_view purpose,
                    size_t sample) {
  for (Odometer at(input.shape()); is_float(input.dtype) && !at.done(); at.advance()) {
    const double value = load(input, offset_of(input, *at)).real();
    if (std::isfinite(value)) continue;
    fail("{} sample {}: input '{}': expected finite values, found {} at {}", purpose, sample, name,
         value, to_string(Shape((*at).begin(), (*at).begin() + input.rank)));
  }
}

std::vector<Sample> read_for(const Method& method, const SampleSource& source,
                             std::string_view purpose, const QuantizerConfig& settings) {
  Trial signature(signature_of(method), 0, settings);
  std::vector<Sample> samples = source(signature.method());
  for (size_t index = 0; index < samples.size(); ++index) {
    for (SharedTensor& input : samples[index]) input = to_row_major(input);
    signature.run(samples[index], index, purpose);
    for (size_t i = 0; i < samples[index].size(); ++i) {
      require_finite(samples[index][i].view, method.input_names[i], purpose, index);
    }
  }
  return samples;
}

}  // namespace

Samples samples_from(const SampleSource& source, std::string_view purpose, const Module& module,
                     const QuantizerConfig& settings) {
  Samples samples(module.methods.size());
  for (size_t i = 0; source && i < samples.size(); ++i) {
    try {
      samples[i] = read_for(module.methods[i], source, purpose, settings);
    } catch (const Error& error) {
      if (samples.size() == 1) throw;
      fail("method '{}': {}", module.methods[i].name, error.what());
    }
  }
  if (source && total_of(samples) == 0) {
    fail("the {} data is empty: expected at least one sample, found none", purpose);
  }
  return samples;
}

Samples first_of(Samples samples, size_t count) {
  for (std::vector<Sample>& list : samples) list.resize(std::min(list.size(), count));
  return samples;
}

int64_t total_of(const Samples& samples) {
  int64_t total = 0;
  for (const std::vector<Sample>& list : samples) total += std::ssize(list);
  return total;
}

bool are_blank(const std::vector<Sample>& samples) {
  if (samples.size() != 1) return false;
  bool repeats = false;
  for (const SharedTensor& input : samples[0]) {
    const TensorView& x = input.view;
    for (Odometer at(x.shape()); !at.done(); at.advance()) {
      const Scalar each = load(x, offset_of(x, *at)), first = load(x, 0);
      if (is_float(x.dtype) ? each.real() != first.real() : each.integer() != first.integer())
        return false;
    }
    repeats |= x.element_count() > 1;
  }
  return repeats;
}

Progress::Progress(const QuantizationOptions& options, std::string_view stage, int64_t total)
    : options_(options), stage_(stage), total_(total) {
  show();
}

void Progress::step() {
  // A search's total is an estimate, so only `finish` reaches it.
  if (done_ + 1 >= total_) return;
  ++done_;
  show();
}

void Progress::finish() {
  done_ = total_;
  show();
}

void Progress::show() const {
  if (options_.progress && total_ > 0) options_.progress(stage_, done_, total_);
}

}  // namespace rushlight
