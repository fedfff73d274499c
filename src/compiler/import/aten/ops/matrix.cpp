// Matrix products and attention.
#include "compiler/ops/matrix.h"

#include <cmath>
#include <utility>

#include "compiler/import/aten/ops/common.h"
#include "compiler/import/aten/ops/loops.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

Value linear_layer(Call& call) {
  const Value weight = call.tensor("weight");
  const Value bias = call.optional_tensor("bias");
  if (weight.rank() == 2 && (!bias || bias.shape() == Shape{weight.size(0)})) {
    return linear(call.self(), weight, bias);
  }
  const Value result = matmul(call.self(), weight.rank() == 2 ? transpose(weight, 0, 1) : weight);
  return bias ? result + bias : result;
}

// beta * self + alpha * (a @ b). With a beta of 0, even a NaN in self is ignored.
Value add_product(const Call& call, Value a, Value b) {
  const auto scaled = [&](Value x, std::string_view factor) {
    return call.real(factor) == 1 ? x : x * call.tensor(factor, x.dtype());
  };
  const Value result = scaled(matmul(widened(a), widened(b)), "alpha");
  return cast(call.real("beta") == 0 ? result : result + scaled(widened(call.self()), "beta"),
              call.result_dtype());
}

// A sum of products is one product of the matrices side by side.
Value add_products(Call& call) {
  const Value a = transpose(call.tensor("batch1"), 0, 1);
  const Value b = call.tensor("batch2");
  return add_product(call, reshape(a, with_joined_dims(a.shape(), 1, 3)),
                     reshape(b, with_joined_dims(b.shape(), 0, 2)));
}

// Each expert of a mixture multiplies its own run of rows. "offs" holds where the runs end.
Value grouped_product(Call& call) {
  const Value rows = call.self();
  const Value weights = call.tensor(call.has("mat2") ? "mat2" : "weight");
  if (rows.rank() != 2 || weights.rank() != 3 || !weights.size(0).is_constant() ||
      call.has("bias")) {
    fail("expected rows [M, K], a fixed number of matrices [G, K, N], and no bias");
  }
  Value result = full(call.graph(), call.result_dtype(), {rows.size(0), weights.size(2)}, 0);
  SymInt start;
  for (int64_t group = 0; group < weights.size(0).value(); ++group) {
    const SymInt end = call.scope().read_integer(select(call.tensor("offs"), 0, group));
    const Value part = matmul(slice(rows, 0, start, end - start), select(weights, 0, group));
    result = update_slice(result, cast(part, result.dtype()), 0, std::exchange(start, end));
  }
  return result;
}

// x1 [..., I] times weight [O, I, J] times x2 [..., J]. The first product is a linear layer, whose
// result is I times the size of the second's, so it is made for some rows at a time.
Value bilinear_form(const Call& call, Value x1, Value weight, Value x2) {
  const Shape batch = part_of(x1.shape(), 0, x1.rank() - 1);
  const SymInt count = product(batch);
  const SymInt& outputs = weight.size(0);
  const auto some_rows = [&](const Chunk& chunk, const Values& read) {
    const Value flat = reshape(read[2], with_joined_dims(weight.shape(), 0, 2));
    const Value partial = reshape(linear(widened(chunk.of(read[1])), widened(flat), Value()),
                                  {chunk.length, outputs, weight.size(1)});
    return squeeze(reduce(Combiner::kSum, partial * unsqueeze(widened(chunk.of(read[0])), 1), {2}),
                   2);
  };
  const SymInt data = product(x1.shape()) + product(x2.shape()) + product(weight.shape());
  const Chunks chunks = chunks_within(count, 2 * outputs * weight.size(1), data + count * outputs);
  const Values read = {reshape(x1, {count, x1.size(-1)}), reshape(x2, {count, x2.size(-1)}),
                       weight};
  const Value result =
      join_chunks(call, chunks, {compute_dtype(x1.dtype()), {count, outputs}}, 0, read, some_rows);
  return reshape(result, joined(batch, {outputs}));
}

Value bilinear_layer(Call& call) {
  const Value result =
      bilinear_form(call, call.self(), call.tensor("weight"), call.tensor("input2"));
  return cast(call.has("bias") ? result + widened(call.tensor("bias")) : result,
              call.result_dtype());
}

Value trilinear(Call& call) {
  if (call.sizes("expand1") != Shape{1, 3} || call.sizes("expand2") != Shape{0} ||
      call.sizes("expand3") != Shape{1, 2} || call.sizes("sumdim") != Shape{2, 3}) {
    fail("only the form that a bilinear layer calls is supported");
  }
  return cast(bilinear_form(call, call.self(), call.tensor("i2"), call.tensor("i3")),
              call.result_dtype());
}

Value outer(Call& call) {
  return unsqueeze(call.tensor("self", call.result_dtype()), 1) *
         call.tensor("vec2", call.result_dtype());
}

Value cross(Call& call) {
  const int dim = call.dim();
  const auto component = [&](std::string_view name, int i) {
    const Value x = widened(call.tensor(name));
    call.require(equal(x.size(dim), 3), "expected vectors of 3 elements, found {}", {x.size(dim)});
    return slice(x, dim, i % 3, 1);
  };
  Values parts;
  for (int i = 1; i <= 3; ++i) {
    parts.push_back(component("self", i) * component("other", i + 1) -
                    component("self", i + 1) * component("other", i));
  }
  return cast(concat(parts, dim), call.result_dtype());
}

Value scaled_dot_product_attention(Call& call) {
  if (call.real("dropout_p") != 0)
    fail("dropout_p is not 0; call .eval() before exporting the model");
  Value query = call.tensor("query");
  double scale = 1;
  if (call.has("scale")) {
    scale = call.real("scale");
  } else if (query.size(-1).is_constant()) {
    scale = 1 / std::sqrt(static_cast<double>(query.size(-1).value()));
  } else {
    query = query * rsqrt(full(call.graph(), query.dtype(), {}, query.size(-1)));
  }
  return attention(query, call.tensor("key"), call.tensor("value"),
                   call.optional_tensor("attn_mask"), call.flag("is_causal"), scale);
}

}  // namespace

OpRows matrix_ops() {
  return {
      {"linear(input, weight, bias=None)", linear_layer},
      {"bilinear(input1, input2, weight, bias=None)", bilinear_layer},
      {"_trilinear(i1, i2, i3, expand1, expand2, expand3, sumdim, unroll_dim=1)", trilinear},
      {"matmul linalg_matmul(self, other)",
       [](Call& c) { return matmul(c.self(), c.tensor("other")); }},
      {"mm bmm(self, mat2)", [](Call& c) { return matmul(c.self(), c.tensor("mat2")); }},
      {"mv(self, vec)", [](Call& c) { return matmul(c.self(), c.tensor("vec")); }},
      {"dot(self, tensor)", [](Call& c) { return matmul(c.self(), c.tensor("tensor")); }},
      {"vdot(self, other)", [](Call& c) { return matmul(c.self(), c.tensor("other")); }},
      {"outer ger(self, vec2)", outer},
      {"linalg_cross(self, other, dim=-1)", cross},
      {"addmm(self, mat1, mat2, beta=1, alpha=1)",
       [](Call& c) { return add_product(c, c.tensor("mat1"), c.tensor("mat2")); }},
      {"addbmm(self, batch1, batch2, beta=1, alpha=1)", add_products},
      {"_grouped_mm(self, mat2, offs=None, bias=None, out_dtype=None)", grouped_product},
      {"transformers::grouped_mm_fallback.default(input, weight, offs)", grouped_product},
      {"addmv(self, mat, vec, beta=1, alpha=1)",
       [](Call& c) { return add_product(c, c.tensor("mat"), c.tensor("vec")); }},
      {"baddbmm(self, batch1, batch2, beta=1, alpha=1)",
       [](Call& c) { return add_product(c, c.tensor("batch1"), c.tensor("batch2")); }},
      {"scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
       "is_causal=False, scale=None, enable_gqa=False)",
       scaled_dot_product_attention},
  };
}

}  // namespace rushlight::aten
