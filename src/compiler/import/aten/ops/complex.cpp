// Complex numbers as pairs of reals: the ways between the two, and arithmetic.
#include <numbers>

#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/fft.h"
#include "compiler/ops/matrix.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

using enum ScalarOp;

Complex operator+(const Complex& a, const Complex& b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}
Complex operator-(const Complex& a, const Complex& b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
Complex product_by(Value (*times)(Value, Value), const Complex& a, const Complex& b) {
  return {times(a.real, b.real) - times(a.imaginary, b.imaginary),
          times(a.real, b.imaginary) + times(a.imaginary, b.real)};
}
Complex operator*(const Complex& a, const Complex& b) {
  return product_by([](Value x, Value y) { return x * y; }, a, b);
}

Complex choose(Value condition, const Complex& a, const Complex& b) {
  return {where(condition, a.real, b.real), where(condition, a.imaginary, b.imaginary)};
}
Complex number_like(const Complex& z, int value) {
  const auto scalar = [&](int part) { return full(z.real.graph(), z.real.dtype(), {}, part); };
  return {scalar(value), scalar(0)};
}
Value is_zero(const Complex& z) { return eq(z.real, 0) & eq(z.imaginary, 0); }

// Smith's method, which squares nothing and so overflows only when the result does.
Complex operator/(const Complex& a, const Complex& b) {
  const Value is_wide = le(abs(b.imaginary), abs(b.real));
  const Complex top = choose(is_wide, a, {a.imaginary, -a.real});
  const Complex bottom = choose(is_wide, b, {b.imaginary, -b.real});
  const Value ratio = bottom.imaginary / bottom.real;
  const Value divisor = bottom.real + bottom.imaginary * ratio;
  return choose(
      is_zero(b), {a.real / 0, a.imaginary / 0},
      {(top.real + top.imaginary * ratio) / divisor, (top.imaginary - top.real * ratio) / divisor});
}

Value magnitude(const Complex& z) { return apply(kHypot, {z.real, z.imaginary}); }
Value phase(const Complex& z) { return apply(kAtan2, {z.imaginary, z.real}); }
Complex polar(Value size, Value angle) {
  return {size * apply(kCos, {angle}), size * apply(kSin, {angle})};
}
Complex exponential(const Complex& z) { return polar(exp(z.real), z.imaginary); }
Complex logarithm(const Complex& z) { return {log(magnitude(z)), phase(z)}; }
Complex reciprocal(const Complex& z) { return number_like(z, 1) / z; }

Complex square_root(const Complex& z) {
  const Value larger = sqrt(abs(z.real) / 2 + magnitude(z) / 2);
  const Value smaller = where(eq(larger, 0), 0, abs(z.imaginary) / (2 * larger));
  const Complex root = choose(lt(z.real, 0), {smaller, larger}, {larger, smaller});
  return {root.real, apply(kCopysign, {root.imaginary, z.imaginary})};
}

Complex sign(const Complex& z) {
  return choose(is_zero(z), z, {z.real / magnitude(z), z.imaginary / magnitude(z)});
}

Complex sine(const Complex& z) {
  return {apply(kSin, {z.real}) * apply(kCosh, {z.imaginary}),
          apply(kCos, {z.real}) * apply(kSinh, {z.imaginary})};
}

Complex cosine(const Complex& z) {
  return {apply(kCos, {z.real}) * apply(kCosh, {z.imaginary}),
          -apply(kSin, {z.real}) * apply(kSinh, {z.imaginary})};
}

Complex converted(const Complex& z, DType dtype) {
  return {cast(z.real, dtype), cast(z.imaginary, dtype)};
}

Complex operand(const Call& call, std::string_view name) {
  return converted(call.complex(name), call.result_dtype());
}

Complex times_alpha(const Call& call, std::string_view name) {
  const auto* alpha = std::get_if<int64_t>(&call.argument("alpha").value);
  const Complex z = operand(call, name);
  return alpha != nullptr && *alpha == 1 ? z : z * operand(call, "alpha");
}

Complex complex_power(Call& call) {
  const Complex base = operand(call, "self");
  const auto& literal = call.argument("exponent").value;
  if (std::holds_alternative<int64_t>(literal) || std::holds_alternative<double>(literal)) {
    const double known = call.real("exponent");
    if (known == 1) return base;
    if (known == 2) return base * base;
    if (known == 3) return base * base * base;
    if (known == 0.5) return square_root(base);
    if (known == -1) return reciprocal(base);
  }
  const Complex exponent = operand(call, "exponent");
  const Complex general = choose(is_zero(base) & lt(0, exponent.real), number_like(base, 0),
                                 exponential(exponent * logarithm(base)));
  return choose(is_zero(exponent), number_like(base, 1), general);
}

Value is_equal(Call& call) {
  const DType common = call.promoted_dtype("self", "other");
  const Complex a = converted(call.complex("self"), common);
  const Complex b = converted(call.complex("other"), common);
  return eq(a.real, b.real) & eq(a.imaginary, b.imaginary);
}

Value angle(Call& call) {
  const Complex z = operand(call, "self");
  if (call.self_item().imaginary != nullptr) return phase(z);
  return where(ne(z.real, z.real), z.real, cast(lt(z.real, 0), z.real.dtype()) * std::numbers::pi);
}

Complex from_parts(Call& call) {
  const Value real = call.tensor("real");
  const Value imaginary = call.tensor("imag");
  const Shape shape = broadcast_shapes(real.shape(), imaginary.shape());
  return {expand(real, shape), expand(imaginary, shape)};
}

Item view_as_complex(Call& call) {
  const int last = call.self().rank() - 1;
  call.require(equal(call.self().size(last), 2), "expected a last dimension of size 2, found {}",
               {call.self().size(last)});
  AliasPool& aliases = call.scope().translation().aliases;
  Alias& pairs = *call.self_item().real;
  return Tensor{aliases.view_of(pairs, select_view(last, 0, 2)),
                aliases.view_of(pairs, select_view(last, 1, 2))};
}

// For a result that shares memory with the argument in PyTorch, but is a copy here.
Item untracked_view(const Call& call, const Complex& contents) {
  AliasPool& aliases = call.scope().translation().aliases;
  const Tensor view = {aliases.fresh(contents.real),
                       contents.imaginary ? aliases.fresh(contents.imaginary) : nullptr};
  for (Alias* alias :
       {view.real, view.imaginary, call.self_item().real, call.self_item().imaginary}) {
    if (alias == nullptr) continue;
    alias->forbid_writes(fmt::format(
        "memory that {} has shared between two tensors; write to a clone()", call.node().target));
  }
  return view;
}

Item view_as_real(Call& call) {
  const Complex z = call.complex("self");
  return untracked_view(call, {interleaved(z.real, z.imaginary)});
}

Complex conjugate(const Complex& z) { return {z.real, -z.imaginary}; }

Item conjugate_view(Call& call) {
  if (call.self_item().imaginary == nullptr) return call.self_item();
  return untracked_view(call, conjugate(call.complex("self")));
}

template <auto kFunction>
Outputs unary(Call& call) {
  return kFunction(operand(call, "self"));
}

std::function<Outputs(Call&)> matrix_product(std::string_view second) {
  return [second](Call& call) {
    return product_by(matmul, operand(call, "self"), operand(call, second));
  };
}

Complex complex_ones(Call& call) {
  const Shape shape = shape_to_create(call);
  return {full(call.graph(), call.result_dtype(), shape, 1),
          full(call.graph(), call.result_dtype(), shape, 0)};
}

}  // namespace

OpRows complex_ops() {
  using enum OnComplex;
  return {
      {"complex(real, imag)", from_parts, kEither},
      {"polar(abs, angle)", [](Call& c) { return polar(c.tensor("abs"), c.tensor("angle")); },
       kEither},
      {"real(self)", [](Call& c) { return Item(Tensor{c.self_item().real}); }, kEither},
      {"imag(self)", [](Call& c) { return Item(Tensor{c.self_item().imaginary}); }, kOnly},
      {"view_as_complex(self)", view_as_complex, kEither},
      {"view_as_real(self)", view_as_real, kOnly},
      {"conj _conj(self)", conjugate_view, kEither},
      {"_neg_view(self)", [](Call& c) { return untracked_view(c, {-c.self()}); }},
      {"conj_physical _conj_physical(self)", unary<conjugate>, kOnly},
      {"ones(size, " TENSOR_OPTIONS ")", complex_ones, kOnly},
      {"ones_like(self, " LIKE_OPTIONS ")", complex_ones, kOnly},

      {"add.Tensor add.Scalar(self, other, alpha=1)",
       [](Call& c) { return operand(c, "self") + times_alpha(c, "other"); }, kOnly},
      {"sub.Tensor sub.Scalar(self, other, alpha=1)",
       [](Call& c) { return operand(c, "self") - times_alpha(c, "other"); }, kOnly},
      {"rsub.Tensor rsub.Scalar(self, other, alpha=1)",
       [](Call& c) { return operand(c, "other") - times_alpha(c, "self"); }, kOnly},
      {"mul.Tensor mul.Scalar(self, other)",
       [](Call& c) { return operand(c, "self") * operand(c, "other"); }, kOnly},
      {"div.Tensor div.Scalar true_divide.Tensor true_divide.Scalar(self, other)",
       [](Call& c) { return operand(c, "self") / operand(c, "other"); }, kOnly},
      {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar pow.Tensor(self, exponent)", complex_power,
       kOnly},
      {"square(self)", [](Call& c) { return operand(c, "self") * operand(c, "self"); }, kOnly},
      {"reciprocal(self)", unary<reciprocal>, kOnly},
      {"sqrt(self)", unary<square_root>, kOnly},
      {"exp(self)", unary<exponential>, kOnly},
      {"log(self)", unary<logarithm>, kOnly},
      {"sin(self)", unary<sine>, kOnly},
      {"cos(self)", unary<cosine>, kOnly},
      {"sgn(self)", unary<sign>, kOnly},
      {"abs absolute(self)", unary<magnitude>, kOnly},
      {"angle(self)", angle, kEither},

      {"eq.Tensor eq.Scalar(self, other)", is_equal, kOnly},
      {"ne.Tensor ne.Scalar(self, other)", [](Call& c) { return ~is_equal(c); }, kOnly},
      {"where.self where.ScalarSelf where.ScalarOther where.Scalar(condition, self, other)",
       [](Call& c) {
         return choose(c.tensor("condition", DType::kBool), operand(c, "self"),
                       operand(c, "other"));
       },
       kOnly},
      {"masked_fill.Scalar masked_fill.Tensor(self, mask, value)",
       [](Call& c) {
         return choose(c.tensor("mask", DType::kBool), operand(c, "value"), operand(c, "self"));
       },
       kOnly},

      {"matmul(self, other)", matrix_product("other"), kOnly},
      {"mm bmm(self, mat2)", matrix_product("mat2"), kOnly},
      {"mv(self, vec)", matrix_product("vec"), kOnly},
      {"dot(self, tensor)", matrix_product("tensor"), kOnly},
  };
}

}  // namespace rushlight::aten
