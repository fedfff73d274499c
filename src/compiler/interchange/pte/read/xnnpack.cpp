// The operators of an XNNPACK blob, as those of a network.
#include <algorithm>

#include "compiler/interchange/pte/read/xnnpack_tensors.h"

namespace rushlight::pte {
namespace {

namespace xs = xnnpack_schema;
using network::Kind;
using network::Op;

WindowParams params_in(const auto& window) {
  return {{window.row_stride(), window.column_stride()},
          {window.row_dilation(), window.column_dilation()},
          {window.top(), window.left()},
          {window.bottom(), window.right()}};
}

class XnnpackReader {
 public:
  XnnpackReader(const Container& container, const Blob& blob, const xs::Network& root)
      : tensors_(container, blob, root, result_.network) {
    for (const xs::Node* node : tables_in(root.nodes())) {
      node_ = node;
      need(static_cast<const char*>(node->op()), "an operator");
      read_node();
    }
    tensors_.finish(result_);
  }

  XnnpackNetwork take() && { return std::move(result_); }

 private:
  template <class T>
  const T& as(uint32_t known_flags = 0) const {
    const T& table = *static_cast<const T*>(node_->op());
    if ((table.flags() & ~known_flags) != 0)
      fail("{} has flags that are not supported: {}", xs::EnumNameKind(node_->op_type()),
           table.flags());
    return table;
  }

  void add(Op op, std::initializer_list<uint32_t> inputs, uint32_t result) {
    auto place = op.inputs.begin();
    for (const uint32_t input : inputs)
      place = op.inputs.insert(place, tensors_.activation(input)) + 1;
    op.output = tensors_.activation(result);
    result_.network.ops.push_back(std::move(op));
  }

  // Only some operators heed a node's bounds.
  Op bounded(Op op) const {
    if (const xs::Bounds* bounds = node_->bounds()) {
      op.low = bounds->low();
      op.high = bounds->high();
    }
    return op;
  }

  void add_unary(Op op) { add(std::move(op), {as<xs::Unary>().x()}, as<xs::Unary>().result()); }
  void add_binary(Op op, uint32_t known_flags = 0) {
    const auto& table = as<xs::Binary>(known_flags);
    op.transposes_second = table.flags() != 0;
    add(std::move(op), {table.a(), table.b()}, table.result());
  }

  void add_layer(Op op, const auto& table, const Dims& weight_order) {
    op.quantizes_input = tensors_.is_dynamic(table.x());
    op.inputs = {tensors_.weight(table.weight(), weight_order)};
    if (table.bias() != xs::kNone) op.inputs.push_back(tensors_.activation(table.bias()));
    add(bounded(std::move(op)), {table.x()}, table.result());
  }

  void add_conv(Kind kind, const Dims& weight_order) {
    const auto& table = as<xs::Conv>(xs::kHasFloat32Weights);
    Op op = {.kind = kind, .params = params_in(table), .groups = table.groups()};
    if (kind == Kind::kTransposedConv) {
      op.params.pads_after = {int64_t{table.bottom()} - table.added_rows(),
                              int64_t{table.right()} - table.added_columns()};
    }
    add_layer(std::move(op), table, weight_order);
  }

  void add_pool(Kind kind) {
    const auto& table = as<xs::Pool>(xs::kKeepsDims);
    Op op = {.kind = kind, .params = params_in(table), .window = {table.height(), table.width()}};
    if (kind == Kind::kAveragePool) op.params.dilations = {1, 1};
    add(bounded(std::move(op)), {table.x()}, table.result());
  }

  // ExecuTorch writes it for `max` along the height or the width.
  void add_argmax_pool() {
    const auto& table = as<xs::ArgMaxPool>(xs::kKeepsDims);
    const Shape window = {table.height(), table.width()};
    const int dim = table.width() == 1 ? 1 : 2;
    const auto sizes = numbers_in<int64_t>(tensors_.record(table.x()).sizes());
    if (sizes.size() != 4 || product(window) != sizes[dim])
      fail("pooling with positions is supported only along one whole dimension");
    add({.kind = Kind::kMaxPool, .params = {window, {1, 1}, {0, 0}, {0, 0}}, .window = window},
        {table.x()}, table.result());
    add({.kind = Kind::kArgMax, .dims = {dim}}, {table.x()}, table.positions());
    result_.network.tensors[tensors_.activation(table.positions())].type.dtype = DType::kI64;
  }

  void add_concat(size_t count) {
    const auto& table = as<xs::Concat>();
    Op op = {.kind = Kind::kConcat, .dims = {static_cast<int>(table.dim())}};
    const std::array parts = {table.a(), table.b(), table.c(), table.d(), table.e()};
    for (const uint32_t part : std::span(parts).first(count))
      op.inputs.push_back(tensors_.activation(part));
    add(std::move(op), {}, table.result());
  }

  void add_leaky_relu() {
    const auto& table = as<xs::WithNumber>();
    const DType dtype = result_.network.tensors[tensors_.activation(table.x())].type.dtype;
    const DType real = is_float(dtype) ? dtype : DType::kF32;
    const int slope =
        result_.network.add({{real}, {}, scalar_constant(real, Scalar::of_real(table.number()))});
    add({.kind = Kind::kPRelu, .inputs = {slope}}, {table.x()}, table.result());
  }

  void add_rearrangement(Kind kind) {
    const auto& table = as<xs::WithList>();
    Op op = {.kind = kind, .dims = numbers_in<int>(table.list())};
    if (op.dims.size() > kMaxRank) fail_damaged("a tensor has too many dimensions");
    for (const int64_t size : numbers_in<int64_t>(table.list()))
      op.sizes.emplace_back(size == 0 ? -1 : size);
    add(std::move(op), {table.x()}, table.result());
  }

  void add_function() {
    const auto* found =
        std::ranges::find(xs::kFunctions, node_->op_type(), &std::pair<xs::Kind, ScalarOp>::first);
    if (found == xs::kFunctions.end()) {
      fail("XNNPACK's operator {} ({}) is not supported", static_cast<int>(node_->op_type()),
           xs::EnumNameKind(node_->op_type()));
    }
    const Op op = {Kind::kElementwise, found->second};
    if (info_of(op.function).arity == 1) return add_unary(op);
    add_binary(
        op.function == ScalarOp::kMinimum || op.function == ScalarOp::kMaximum ? op : bounded(op));
  }

  void read_node() {
    using enum xs::Kind;
    switch (node_->op_type()) {
      case Linear: {
        const auto& table = as<xs::Linear>(xs::kTransposesSecond | xs::kHasFloat32Weights);
        const bool is_transposed = (table.flags() & xs::kTransposesSecond) != 0;
        return add_layer({Kind::kLinear}, table, is_transposed ? Dims{1, 0} : Dims{0, 1});
      }
      case Conv: return add_conv(Kind::kConv, {0, 3, 1, 2});
      case DepthwiseConv: return add_conv(Kind::kConv, {3, 0, 1, 2});
      case TransposedConv: return add_conv(Kind::kTransposedConv, {0, 3, 1, 2});
      case Matmul: return add_binary({Kind::kMatmul}, xs::kTransposesSecond);
      case MaxPool: return add_pool(Kind::kMaxPool);
      case AveragePool: return add_pool(Kind::kAveragePool);
      case ArgMaxPool: return add_argmax_pool();
      case GlobalAverage: {
        const auto& table = as<xs::Unary>(xs::kKeepsDims);
        return add(
            bounded({.kind = Kind::kMean, .dims = {-3, -2}, .keeps_dims = table.flags() != 0}),
            {table.x()}, table.result());
      }
      case Softmax: return add_unary({Kind::kSoftmax});
      case Clamp: return add_unary(bounded({}));
      case Convert:
      case Copy: {
        const auto& table = as<xs::Unary>();
        if (!tensors_.is_dynamic(table.result())) return add_unary({});
        return tensors_.alias(table.result(), tensors_.activation(table.x()));
      }
      case Square: {
        const auto& table = as<xs::Unary>();
        return add({Kind::kElementwise, ScalarOp::kMul}, {table.x(), table.x()}, table.result());
      }
      case PRelu: return add_binary({Kind::kPRelu});
      case LeakyRelu: return add_leaky_relu();
      case Elu: {
        const auto& table = as<xs::WithNumber>();
        return add({.kind = Kind::kElu, .number = table.number()}, {table.x()}, table.result());
      }
      case Resize: {
        const auto& table = as<xs::Resize>(xs::kAlignsCorners);
        return add({.kind = Kind::kResize,
                    .sizes = {table.height(), table.width()},
                    .aligns_corners = table.flags() != 0},
                   {table.x()}, table.result());
      }
      case Transpose: return add_rearrangement(Kind::kTranspose);
      case Reshape: return add_rearrangement(Kind::kReshape);
      case Slice: {
        const auto& table = as<xs::Slice>();
        return add({.kind = Kind::kSlice,
                    .starts = numbers_in<SymInt>(table.starts()),
                    .sizes = numbers_in<SymInt>(table.sizes())},
                   {table.x()}, table.result());
      }
      case Pad: {
        const auto& table = as<xs::Pad>();
        return add({.kind = Kind::kPad,
                    .starts = numbers_in<SymInt>(table.before()),
                    .sizes = numbers_in<SymInt>(table.after()),
                    .number = table.number()},
                   {table.x()}, table.result());
      }
      case Concat2: return add_concat(2);
      case Concat3: return add_concat(3);
      case Concat4: return add_concat(4);
      case Concat5: return add_concat(5);
      default: return add_function();
    }
  }

  XnnpackNetwork result_;
  XnnpackTensors tensors_;
  const xs::Node* node_ = nullptr;
};

}  // namespace

XnnpackNetwork read_xnnpack(const Container& container, const Blob& blob) {
  const auto& root = verified_root<xs::Network>(blob.table, "its table");
  const void* start = blob.table.bytes.data();
  if (!flatbuffers::BufferHasIdentifier(start, "XN00") &&
      !flatbuffers::BufferHasIdentifier(start, "XN01")) {
    fail("expected a blob of format XN00 or XN01, found another; update Rushlight");
  }
  return XnnpackReader(container, blob, root).take();
}

}  // namespace rushlight::pte
