#include "compiler/interchange/network/builder.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "compiler/interchange/network/weights.h"
#include "compiler/ops/views.h"

namespace rushlight::network {
namespace {

bool is_image_op(Kind kind) {
  return kind == Kind::kConv || kind == Kind::kTransposedConv || kind == Kind::kMaxPool ||
         kind == Kind::kAveragePool;
}

// An input or output of a network. Its tensor is `permute(value, order)`, or else the constant.
struct Port {
  Value value;
  Dims order;
  ConstantPtr constant;
};

struct Subgraph {
  Network network;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

class Builder {
 public:
  explicit Builder(const BuildOptions& options) : options_(options) {}

  void add(const FusedOp& fused) {
    source_ = fused.op.source;
    if (fused.op.kind == Kind::kTranspose) return add_transpose(fused);
    if (fused.op.kind == Kind::kReshape) return add_reshape(fused);
    Op op = fused.op;
    const Dims order = order_for(fused);
    if (has_weight(op.kind)) {
      op.inputs = {read(fused.inputs[0], order)};
      add_weights(fused, op);
    } else {
      for (const Input& input : fused.inputs) op.inputs.push_back(read(input, order));
    }
    if (op.kind == Kind::kMatmul) fuse_transpose(op);
    for (int& dim : op.dims) dim = inverse(order)[dim];
    std::ranges::sort(op.dims);
    if (!op.starts.empty()) op.starts = permuted(op.starts, order);
    if (!op.sizes.empty()) op.sizes = permuted(op.sizes, order);
    while (op.kind == Kind::kConcat && op.inputs.size() > options_.max_concat_inputs)
      concat_last_inputs(op);
    write(std::move(op), fused, order);
  }

  Subgraph finish(const Values& outputs) && {
    for (const Value output : outputs) {
      const Version place = versions_.at(output.id()).front();
      const Dims order = options_.has_row_major_io ? row_major(output.rank()) : place.order;
      int tensor = read({output}, order);
      // A tensor may appear only once among the network's inputs and outputs.
      if (std::ranges::count(network_.outputs, tensor) +
          std::ranges::count(network_.inputs, tensor))
        tensor = transposed(tensor, row_major(output.rank()));
      network_.outputs.push_back(tensor);
      subgraph_.outputs.push_back({output, order});
    }
    remove_dead_ops();
    subgraph_.network = std::move(network_);
    return std::move(subgraph_);
  }

 private:
  struct Version {
    int tensor;
    Dims order;
  };

  std::optional<Dims> current_order(const Input& x) const {
    const auto found = x.value ? versions_.find(x.value.id()) : versions_.end();
    return found != versions_.end() ? std::optional(found->second.front().order) : std::nullopt;
  }

  Dims order_for(const FusedOp& fused) const {
    const Kind kind = fused.op.kind;
    const int rank = fused.result.rank();
    if (is_image_op(kind) || (kind == Kind::kMean && rank == 4 && fused.op.dims[0] >= 2))
      return channels_last();
    if (kind == Kind::kLinear || kind == Kind::kMatmul) return row_major(rank);
    for (const bool must_be_whole : {true, false}) {
      for (const Input& input : fused.inputs) {
        const std::optional<Dims> order = current_order(input);
        if (!order || (must_be_whole && input.value.shape() != fused.result.shape())) continue;
        return kind != Kind::kSoftmax || order->back() == rank - 1 ? *order : row_major(rank);
      }
    }
    return row_major(rank);
  }

  int emit(Op op, Tensor result) {
    op.source = source_;
    op.output = network_.add(std::move(result));
    return network_.ops.emplace_back(std::move(op)).output;
  }

  void write(Op op, const FusedOp& fused, const Dims& order) {
    const Type type = {fused.result.dtype(), permuted(fused.result.shape(), order)};
    versions_[fused.result.id()] = {{emit(std::move(op), {type, fused.qparams}), order}};
  }

  int transposed(int tensor, const Dims& permutation) {
    Tensor result = network_.tensors[tensor];
    const Strided layout = Strided::dense(result.type.shape).permute(permutation);
    result.type.shape = layout.sizes;
    const auto varies = [](const SymInt& size) { return !size.is_constant(); };
    if (layout.is_row_major() && std::ranges::count_if(layout.sizes, varies) <= 1)
      return emit({.kind = Kind::kReshape, .inputs = {tensor}, .sizes = layout.sizes}, result);
    return emit({.kind = Kind::kTranspose, .inputs = {tensor}, .dims = permutation}, result);
  }

  int add_input(Tensor tensor, Port port) {
    tensor.type.shape = permuted(tensor.type.shape, port.order);
    tensor.value = nullptr;
    subgraph_.inputs.push_back(std::move(port));
    return network_.inputs.emplace_back(network_.add(std::move(tensor)));
  }

  int read(const Input& x, const Dims& order) {
    if (!x.value) {
      Tensor tensor = x.tensor;
      tensor.value = permuted_constant(tensor.value, order);
      if (!options_.embeds_constants) return add_input(tensor, {{}, order, tensor.value});
      tensor.type.shape = permuted(tensor.type.shape, order);
      return network_.add(std::move(tensor));
    }
    std::vector<Version>& places = versions_[x.value.id()];
    if (places.empty()) {
      const Dims first = options_.has_row_major_io ? row_major(x.value.rank()) : order;
      places.push_back({add_input(x.tensor, {x.value, first}), first});
    }
    const auto found = std::ranges::find(places, order, &Version::order);
    if (found != places.end()) return found->tensor;
    const int tensor = transposed(places[0].tensor, permuted(inverse(places[0].order), order));
    return places.emplace_back(Version{tensor, order}).tensor;
  }

  void add_weights(const FusedOp& fused, Op& op) {
    Tensor weight = fused.inputs[1].tensor;
    Tensor bias = fused.inputs[2].tensor;
    const std::optional<Affine>& qparams = fused.inputs[0].tensor.qparams;
    const Constant* original = weight.value.get();
    if (weight.scales != nullptr) fit_integer_weights(qparams, weight, bias);
    // The steps of an unrolled layer share their weight.
    const auto [entry, is_new] = weights_.try_emplace(original, network_.tensors.size());
    const bool is_shared = !is_new && network_.tensors[entry->second].value == weight.value;
    op.inputs.push_back(is_shared ? entry->second : network_.add(std::move(weight)));
    op.inputs.push_back(network_.add(std::move(bias)));
  }

  void add_transpose(const FusedOp& fused) {
    const Input& x = fused.inputs[0];
    const Dims order = current_order(x).value_or(row_major(fused.result.rank()));
    versions_[fused.result.id()] = {{read(x, order), permuted(inverse(fused.op.dims), order)}};
  }

  // Keeps the operand's dimension order if the new shape is a view of that layout.
  void add_reshape(const FusedOp& fused) {
    const Input& x = fused.inputs[0];
    const Shape& shape = fused.result.shape();
    const Shape& before = x.tensor.type.shape;
    Dims from = current_order(x).value_or(row_major(static_cast<int>(before.size())));
    const std::optional<Strided> layout = Strided::dense(before, from).reshape(shape);
    Dims to = layout ? layout->order() : Dims();
    if (!layout || !Strided::dense(shape, to).is_same_as(*layout)) {
      from = row_major(static_cast<int>(before.size()));
      to = row_major(fused.result.rank());
    }
    write({.kind = Kind::kReshape, .inputs = {read(x, from)}, .sizes = permuted(shape, to)}, fused,
          to);
  }

  // A matmul can transpose its second operand itself, which may save a transpose.
  void fuse_transpose(Op& op) {
    if (network_.ops.empty()) return;
    Op last = network_.ops.back();
    if (last.kind != Kind::kTranspose || last.output != op.inputs[1]) return;
    const size_t rank = last.dims.size();
    if (last.dims[rank - 2] != static_cast<int>(rank) - 1) return;
    std::swap(last.dims[rank - 2], last.dims[rank - 1]);
    op.inputs[1] =
        std::ranges::is_sorted(last.dims) ? last.inputs[0] : transposed(last.inputs[0], last.dims);
    op.transposes_second = true;
  }

  void concat_last_inputs(Op& op) {
    Op inner = op;
    const auto first = op.inputs.end() - static_cast<ptrdiff_t>(options_.max_concat_inputs);
    inner.inputs.assign(first, op.inputs.end());
    op.inputs.erase(first, op.inputs.end());
    Tensor result = {network_.tensors[inner.inputs[0]].type,
                     network_.tensors[inner.inputs[0]].qparams};
    SymInt& size = result.type.shape[op.dims[0]] = 0;
    for (const int part : inner.inputs) size = size + network_.tensors[part].type.shape[op.dims[0]];
    op.inputs.push_back(emit(std::move(inner), std::move(result)));
  }

  void remove_dead_ops() {
    std::vector<bool> is_read(network_.tensors.size());
    for (const int output : network_.outputs) is_read[output] = true;
    for (const Op& op : std::views::reverse(network_.ops)) {
      for (const int input : op.inputs) is_read[input] = is_read[input] || is_read[op.output];
    }
    std::erase_if(network_.ops, [&](const Op& op) { return !is_read[op.output]; });
  }

  const BuildOptions& options_;
  Network network_;
  Subgraph subgraph_;
  SourcePtr source_;
  std::map<int, std::vector<Version>> versions_;  // By the value's id. The first is its producer's.
  std::map<const Constant*, int> weights_;
};

}  // namespace

Network network_of(const FusedOp& fused, const BuildOptions& options) {
  Builder builder(options);
  builder.add(fused);
  return std::move(builder).finish({fused.result}).network;
}

ExternalCall call_of(std::string_view backend, const Network& network, Values inputs) {
  ExternalCall call = {.backend = std::string(backend), .inputs = std::move(inputs)};
  for (const int output : network.outputs) call.results.push_back(network.tensors[output].type);
  return call;
}

GraphPtr outline_networks(const Graph& graph, const FusedOps& fused_ops,
                          const BuildOptions& options, const Replace& replace, const Keep& keep) {
  std::vector<Claim> claims;
  for (const FusedOp& fused : fused_ops.accepted) {
    claims.push_back({fused.node, {}, fused.result, options.is_worthwhile(fused)});
    for (const Input& input : fused.inputs) {
      if (input.value) claims.back().inputs.push_back(input.value);
    }
  }
  const auto emit_call = [&](std::span<const size_t> members, const Values& outputs,
                             GraphCopier& copier) {
    Builder builder(options);
    for (const size_t member : members) builder.add(fused_ops.accepted[member]);
    const Subgraph built = std::move(builder).finish(outputs);
    if (members.size() > 1 && (built.inputs.size() + outputs.size() > options.max_operands ||
                               (options.accepts && !options.accepts(built.network)))) {
      return false;
    }
    copier.graph->set_source(claims[members[0]].node->source);
    Values inputs;
    for (const Port& input : built.inputs) {
      inputs.push_back(input.value ? permute(copier.copies[input.value.id()], input.order)
                                   : constant(*copier.graph, input.constant));
    }
    const Values results = replace(built.network, *copier.graph, inputs);
    for (size_t i = 0; i < outputs.size(); ++i)
      copier.copies[outputs[i].id()] = permute(results[i], inverse(built.outputs[i].order));
    return true;
  };
  return outline(graph, claims, emit_call, keep);
}

}  // namespace rushlight::network
