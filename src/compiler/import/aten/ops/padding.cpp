// Padding in all of PyTorch's modes. A negative amount removes elements.
#include "compiler/import/aten/call.h"
#include "compiler/ops/assembly.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

using PadDim = std::function<Value(Value x, int dim, const SymInt& before, const SymInt& after)>;

Value crop(Value x, int dim, const SymInt& before, const SymInt& after) {
  return slice(x, dim, max(-before, 0), x.size(dim) + min(before, 0) + min(after, 0));
}

Value reflect(Value x, int dim, const SymInt& before, const SymInt& after) {
  const SymInt size = x.size(dim);
  x.graph().require({less(max(before, after), size),
                     "expected a reflected padding below the size of {}, found {} and {}",
                     {size, before, after}});
  const Value padded = concat({slice(x, dim, max(before, 0), max(before, 0), -1), x,
                               slice(x, dim, size - 2, max(after, 0), -1)},
                              dim);
  return crop(padded, dim, before, after);
}

Value replicate(Value x, int dim, const SymInt& before, const SymInt& after) {
  const auto edge = [&](const SymInt& position, const SymInt& count) {
    return expand(slice(x, dim, position, 1), with_size(x.shape(), dim, max(count, 0)));
  };
  return crop(concat({edge(0, before), x, edge(x.size(dim) - 1, after)}, dim), dim, before, after);
}

// Unlike the others, this mode repeats only what is left after cropping.
Value wrap_around(Value x, int dim, const SymInt& before, const SymInt& after) {
  x = crop(x, dim, before, after);
  const SymInt leading = max(before, 0);
  return concat({slice(x, dim, x.size(dim) - leading, leading), x, slice(x, dim, 0, max(after, 0))},
                dim);
}

// The amounts come in pairs, from the last dimension backward.
Value pad_dims(const Call& call, std::string_view name, const PadDim& pad_dim) {
  const Shape amounts = call.sizes(name);
  Value x = call.self();
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * int64_t{x.rank()}) {
    fail("expected up to {} pairs of amounts, found {} amounts", x.rank(), amounts.size());
  }
  for (size_t i = 0; i < amounts.size(); i += 2) {
    if (amounts[i] == 0 && amounts[i + 1] == 0) continue;
    x = pad_dim(x, x.rank() - 1 - static_cast<int>(i / 2), amounts[i], amounts[i + 1]);
  }
  return x;
}

Value pad_with_value(Call& call) {
  const Operand fill = call.has("value") ? Operand(call.tensor("value")) : 0;
  return pad_dims(call, "pad", [&](Value x, int dim, const SymInt& before, const SymInt& after) {
    return pad(x, dim, before, after, fill);
  });
}

Value pad_by_mode(Call& call) {
  const std::string& mode = call.text("mode");
  if (mode == "constant") return pad_with_value(call);
  if (mode == "reflect") return pad_dims(call, "pad", reflect);
  if (mode == "replicate") return pad_dims(call, "pad", replicate);
  if (mode == "circular") return pad_dims(call, "pad", wrap_around);
  fail("expected a mode of constant, reflect, replicate or circular, found '{}'", mode);
}

}  // namespace

OpRows padding_ops() {
  constexpr OnComplex kEachPart = OnComplex::kEachPart;
  return {
      {"pad(self, pad, mode='constant', value=None)", pad_by_mode, kEachPart},
      {"constant_pad_nd(self, pad, value=0)", pad_with_value, kEachPart},
      {"reflection_pad1d reflection_pad2d reflection_pad3d(self, padding)",
       [](Call& c) { return pad_dims(c, "padding", reflect); }, kEachPart},
      {"replication_pad1d replication_pad2d replication_pad3d(self, padding)",
       [](Call& c) { return pad_dims(c, "padding", replicate); }, kEachPart},
      {"_pad_circular(self, pad)", [](Call& c) { return pad_dims(c, "pad", wrap_around); },
       kEachPart},
  };
}

}  // namespace rushlight::aten
