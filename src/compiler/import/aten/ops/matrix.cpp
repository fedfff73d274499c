// Matrix products and attention.
#include "compiler/ops/matrix.h"

#include <cmath>

#include "compiler/error.h"
#include "compiler/import/aten/call.h"
#include "compiler/ops/attention.h"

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
Value add_product(const Call& call, std::string_view a, std::string_view b) {
  const auto scaled = [&](Value x, std::string_view factor) {
    return call.real(factor) == 1 ? x : x * call.tensor(factor, x.dtype());
  };
  const Value result = scaled(matmul(widened(call.tensor(a)), widened(call.tensor(b))), "alpha");
  return cast(call.real("beta") == 0 ? result : result + scaled(widened(call.self()), "beta"),
              call.result_dtype());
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
      {"matmul(self, other)", [](Call& c) { return matmul(c.self(), c.tensor("other")); }},
      {"mm bmm(self, mat2)", [](Call& c) { return matmul(c.self(), c.tensor("mat2")); }},
      {"mv(self, vec)", [](Call& c) { return matmul(c.self(), c.tensor("vec")); }},
      {"dot(self, tensor)", [](Call& c) { return matmul(c.self(), c.tensor("tensor")); }},
      {"addmm(self, mat1, mat2, beta=1, alpha=1)",
       [](Call& c) { return add_product(c, "mat1", "mat2"); }},
      {"addmv(self, mat, vec, beta=1, alpha=1)",
       [](Call& c) { return add_product(c, "mat", "vec"); }},
      {"baddbmm(self, batch1, batch2, beta=1, alpha=1)",
       [](Call& c) { return add_product(c, "batch1", "batch2"); }},
      {"scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
       "is_causal=False, scale=None, enable_gqa=False)",
       scaled_dot_product_attention},
  };
}

}  // namespace rushlight::aten
