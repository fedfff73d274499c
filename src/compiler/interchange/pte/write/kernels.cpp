// Braces evaluate their items in order, so the slots are numbered the same by every compiler.
#include "compiler/interchange/network/operators.h"
#include "compiler/interchange/pte/write/method.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/ordering.h"
#include "compiler/ops/reductions.h"
#include "compiler/passes/match.h"
#include "support/error.h"

namespace rushlight::pte {
namespace {

using pte_schema::Content;

// Empty if there is none. The others are called as the scalar op is, with the overload "out".
std::string kernel_for(ScalarOp op, DType dtype) {
  using enum ScalarOp;
  const std::string name(info_of(op).name);
  if (dtype == DType::kBool && (op == kAdd || op == kMaximum)) return "logical_or.out";
  if (dtype == DType::kBool && (op == kMul || op == kMinimum)) return "logical_and.out";
  if (dtype == DType::kBool && op == kSub) return "logical_xor.out";
  if (!is_float(dtype) && op == kPow) return "";  // It would round to a double.
  if (is_comparison(op) || op == kRemainder || op == kFmod || op == kClamp)
    return name + ".Tensor_out";
  switch (op) {
    case kCast: return "_to_copy.out";
    case kWhere: return "where.self_out";
    case kFloorDivide: return "div.out_mode";
    case kPow: return "pow.Tensor_Tensor_out";
    case kAnd:
    case kOr:
    case kXor: return "bitwise_" + name + ".Tensor_out";
    case kNot: return "bitwise_not.out";
    case kShiftLeft: return "bitwise_left_shift.Tensor_out";
    case kShiftRight: return "bitwise_right_shift.Tensor_out";
    case kGeluTanh: return "gelu.out";
    case kCopysign:
    case kErfc: return "";
    default: return name + ".out";
  }
}

class KernelCall {
 public:
  KernelCall(const Node& node, const SlotOf& slot_of, Assembler& out)
      : node_(node), slot_of_(slot_of), out_(out) {}

  int run() const {
    if (node_.is(kMap)) return map();
    if (node_.is(kIota)) return call("arange.out", {number("length")});
    if (node_.op->view != nullptr) return view();
    if (node_.is(kConcat)) {
      std::vector<int> parts;
      for (const Value part : node_.inputs) parts.push_back(slot_of_(part));
      return call("cat.out", {out_.list(Content::TensorSlots, parts), number("dim")});
    }
    if (node_.is(kUpdateSlice)) {
      const auto& start = node_.get<SymInt>("start");
      const auto& step = node_.get<SymInt>("step");
      if (step.range().min < 1) refuse("writing to a reversed slice");
      return call("slice_scatter.out",
                  {in(0), in(1), number("dim"), number("start"),
                   out_.integer(start + node_.inputs[1].size(node_.dim()) * step), number("step")});
    }
    if (node_.is(kTake)) return call("index_select.out", {in(0), number("dim"), in(1)});
    if (node_.is(kGather))
      return call("gather.out", {in(0), number("dim"), in(1), out_.flag(false)});
    if (node_.is(kScatter)) return scatter();
    if (node_.is(kReduce) || node_.is(kArgReduce) || node_.is(kScan)) return reduction();
    if (node_.is(kSort)) return top_positions();
    if (node_.is(kMatmul)) return product_of_matrices();
    if (node_.is(kConv) && node_.inputs[0].rank() == 4) {
      return call("convolution.out", {in(0), in(1), in(2), numbers("strides"),
                                      numbers("pads_before"), numbers("dilations"),
                                      out_.flag(false), out_.integers({0, 0}), number("groups")});
    }
    if (node_.is(kPool) && node_.inputs[0].rank() == 4) return pooling();
    if (node_.is(kSoftmax)) {
      return call(node_.integer("log") != 0 ? "_log_softmax.out" : "_softmax.out",
                  {in(0), out_.integer(-1), out_.flag(false)});
    }
    if (node_.is(kLayerNorm)) return normalization();
    refuse(node_.op->is_random ? "random numbers" : std::string(node_.op->name));
  }

 private:
  [[noreturn]] static void refuse(std::string_view what) {
    fail("its runtime has no kernel for {}; write a .rush", what);
  }

  int in(size_t index) const { return slot_of_(node_.inputs[index]); }
  int number(std::string_view name) const { return out_.integer(node_.get<SymInt>(name)); }
  int numbers(std::string_view name) const { return out_.integers(node_.get<Shape>(name)); }
  const Type& type() const { return node_.outputs[0].type(); }

  int call(const std::string& op, std::vector<int> arguments, const Type& result) const {
    const int slot = out_.tensor(result);
    out_.call_out("aten::" + op, std::move(arguments), {slot});
    return slot;
  }
  int call(const std::string& op, std::vector<int> arguments) const {
    return call(op, std::move(arguments), type());
  }

  int map() const {
    using enum ScalarOp;
    const auto& terms = node_.get<Expression>("expression");
    const Term& root = terms.back();
    if (root.op == kSize)
      return call("scalar_tensor.out", {out_.integer(node_.get<Shape>("sizes").at(0))});
    std::vector<int> arguments;
    DType dtype = root.dtype;
    for (const uint8_t position : std::span(root.operands).first(info_of(root.op).arity)) {
      const Term& leaf = terms[position];
      dtype = leaf.dtype;
      arguments.push_back(leaf.op == kInput
                              ? slot_of_(unexpanded(node_.inputs[leaf.immediate.integer()]))
                              : out_.constant(scalar_constant(leaf.dtype, leaf.immediate)));
    }
    const std::string kernel = kernel_for(root.op, dtype);
    if (kernel.empty()) refuse(network::name_of_operation(node_));
    if (kernel == "add.out" || kernel == "sub.out") arguments.push_back(out_.integer(1));
    if (kernel == "div.out_mode") arguments.push_back(out_.add(std::string("floor")));
    if (kernel == "gelu.out")
      arguments.push_back(out_.add(std::string(root.op == kGelu ? "none" : "tanh")));
    if (root.op == kCast) arguments.insert(arguments.end(), {out_.flag(false), out_.none()});
    return call(kernel, std::move(arguments));
  }

  int view() const {
    if (node_.is(kReshape)) return out_.view(in(0), type());
    if (node_.is(kPermute)) return call("permute_copy.out", {in(0), numbers("order")});
    if (node_.is(kExpand))
      return call("expand_copy.out", {in(0), numbers("shape"), out_.flag(false)});
    if (node_.is(kAsStrided))
      return call("as_strided_copy.out",
                  {in(0), numbers("shape"), numbers("strides"), number("offset")});
    int x = in(0);
    SymInt start = node_.get<SymInt>("start");
    SymInt step = node_.get<SymInt>("step");
    if (step.range().max < 0) {
      x = call("flip.out", {x, out_.integers({node_.dim()})}, node_.inputs[0].type());
      start = node_.inputs[0].size(node_.dim()) - 1 - start;
      step = -step;
    }
    const SymInt end = start + node_.get<SymInt>("length") * step;
    return call("slice_copy.Tensor_out",
                {x, number("dim"), out_.integer(start), out_.integer(end), out_.integer(step)});
  }

  int scatter() const {
    const Combiner combiner = node_.get<Combiner>("combiner");
    if (combiner != Combiner::kReplace && combiner != Combiner::kSum)
      refuse("a scatter that neither replaces nor adds");
    const int dim = node_.dim();
    const Shape& shape = node_.inputs[2].shape();
    const Value line = unexpanded(node_.inputs[1]);
    if (product(line.shape()) == shape[dim] && line.size(dim) == shape[dim] &&
        with_size(type().shape, dim, shape[dim]) == shape) {
      std::vector<int> indices(dim, -1);
      indices.push_back(out_.view(slot_of_(line), {DType::kI64, {shape[dim]}}));
      return call("index_put.out", {in(0), out_.list(Content::OptionalTensorSlots, indices), in(2),
                                    out_.flag(combiner == Combiner::kSum)});
    }
    return call(combiner == Combiner::kSum ? "scatter_add.out" : "scatter.src_out",
                {in(0), number("dim"), in(1), in(2)});
  }

  int reduction() const {
    using enum Combiner;
    Combiner combiner = node_.get<Combiner>("combiner");
    if (node_.is(kArgReduce))
      return call(combiner == kMax ? "argmax.out" : "argmin.out",
                  {in(0), number("dim"), out_.flag(true)});
    if (node_.is(kScan)) {
      if (combiner != kSum || type().dtype == DType::kBool) refuse("a running product or extreme");
      return call("cumsum.out", {in(0), number("dim"), out_.none()});
    }
    if (type().dtype == DType::kBool) combiner = combiner == kSum || combiner == kMax ? kMax : kMin;
    if (combiner == kMax || combiner == kMin)
      return call(combiner == kMax ? "amax.out" : "amin.out",
                  {in(0), numbers("dims"), out_.flag(true)});
    if (combiner != kProduct) {
      return call(combiner == kSum ? "sum.IntList_out" : "mean.out",
                  {in(0), numbers("dims"), out_.flag(true), out_.none()});
    }
    int x = in(0);
    Type partial = node_.inputs[0].type();
    for (const int dim : node_.dims("dims")) {
      partial.shape[dim] = 1;
      x = call("prod.int_out", {x, out_.integer(dim), out_.flag(true), out_.none()}, partial);
    }
    return x;
  }

  // Its topk does not keep equal elements in order, which only PyTorch's topk leaves open too.
  int top_positions() const {
    const Value x = node_.inputs[0];
    const auto& count = node_.get<SymInt>("count");
    if (!is_float(x.dtype()) || !count.is_constant() || count == x.size(node_.dim()))
      refuse("sorting, or a topk that is not of a fixed part of some floats");
    const std::vector<int> results = {out_.tensor({x.dtype(), type().shape}), out_.tensor(type())};
    out_.call_out("aten::topk.values",
                  {in(0), number("count"), number("dim"),
                   out_.flag(node_.integer("descending") != 0), out_.flag(true)},
                  results);
    return results[1];
  }

  int product_of_matrices() const {
    const auto stacked = [](const Type& whole) {
      const int rank = static_cast<int>(whole.shape.size());
      return Type{whole.dtype, joined({product(part_of(whole.shape, 0, rank - 2))},
                                      part_of(whole.shape, rank - 2, rank))};
    };
    const auto operand = [&](size_t i) {
      return out_.view(in(i), stacked(node_.inputs[i].type()));
    };
    return out_.view(call("bmm.out", {operand(0), operand(1)}, stacked(type())), type());
  }

  int pooling() const {
    if (node_.attribute("pads_before") != node_.attribute("pads_after"))
      refuse("pooling with uneven padding");
    std::vector<int> arguments = {in(0), numbers("window"), numbers("strides"),
                                  numbers("pads_before")};
    const int ceil_mode = out_.flag(node_.integer("ceil_mode") != 0);
    if (node_.get<Combiner>("combiner") == Combiner::kMean) {
      arguments.insert(arguments.end(),
                       {ceil_mode, out_.flag(node_.integer("counts_padding") != 0),
                        node_.integer("divisor") != 0 ? number("divisor") : out_.none()});
      return call("avg_pool2d.out", std::move(arguments));
    }
    arguments.insert(arguments.end(), {numbers("dilations"), ceil_mode});
    const std::vector<int> results = {out_.tensor(type()),
                                      out_.tensor({DType::kI64, type().shape})};
    out_.call_out("aten::max_pool2d_with_indices.out", std::move(arguments), results);
    return results[0];
  }

  int normalization() const {
    const Value x = node_.inputs[0];
    const Type for_each_row = {x.dtype(), with_size(x.shape(), x.rank() - 1, 1)};
    const std::vector<int> results = {out_.tensor(type()), out_.tensor(for_each_row),
                                      out_.tensor(for_each_row)};
    out_.call_out(
        "aten::native_layer_norm.out",
        {in(0), out_.integers({x.size(-1)}), in(1), in(2), out_.add(node_.get<double>("epsilon"))},
        results);
    return results[0];
  }

  const Node& node_;
  const SlotOf& slot_of_;
  Assembler& out_;
};

}  // namespace

int call_kernel(const Node& node, const SlotOf& slot_of, Assembler& out) {
  return KernelCall(node, slot_of, out).run();
}

}  // namespace rushlight::pte
