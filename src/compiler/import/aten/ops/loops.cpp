#include "compiler/import/aten/ops/loops.h"

#include "compiler/ops/assembly.h"
#include "compiler/ops/control.h"
#include "compiler/ops/reductions.h"

namespace rushlight::aten {

std::shared_ptr<rushlight::Graph> make_region(const Call& call, const Values& operands,
                                              const RegionBody& body) {
  auto region = std::make_shared<rushlight::Graph>();
  region->set_source(call.graph().source());
  for (const Value operand : operands) region->add_input(operand.type());
  region->set_outputs(body(*region, region->inputs()));
  return region;
}

Scope scope_in(const Call& call, rushlight::Graph& graph) {
  return {call.scope().source(), graph, call.scope().translation()};
}

Value any_set(Value mask) { return reshape(reduce(Combiner::kSum, flatten(mask), {0}), {}); }

void refuse_any(const Call& call, Value mask, std::string message, Shape values) {
  call.require(1 - call.scope().read_integer(any_set(mask)), std::move(message), std::move(values));
}

Values repeat_while(const Call& call, const Values& carried, const Values& read,
                    const std::function<Value(const Values& carried)>& holds,
                    const std::function<Values(const Values& carried, const Values& read)>& body) {
  // Constants are copied in, so that weights are still packed and quantized.
  Values operands = carried;
  for (const Value x : read) {
    if (constant_of(x) == nullptr) operands.push_back(x);
  }
  const GraphPtr condition = make_region(call, operands, [&](auto&, const Values& inputs) {
    return Values{holds({inputs.begin(), inputs.begin() + std::ssize(carried)})};
  });
  const GraphPtr step = make_region(call, operands, [&](auto& region, const Values& inputs) {
    const auto first_read = inputs.begin() + std::ssize(carried);
    Values inside;
    for (auto next = first_read; const Value x : read) {
      const ConstantPtr known = constant_of(x);
      inside.push_back(known != nullptr ? constant(region, known) : *next++);
    }
    return body({inputs.begin(), first_read}, inside);
  });
  return operands.at(0).graph().add({&kWhile, operands, {}, {condition, step}});
}

// The counter comes first and is read at once, which is how the writer of a .pte knows the count.
Values repeat(const Call& call, const SymInt& count, const Values& carried, const Values& read,
              const std::function<Values(const SymInt& step, const Values& carried,
                                         const Values& read)>& body) {
  if (count.range().max <= 0) return carried;
  const auto with_counter = [](Value counter, Values rest) {
    rest.insert(rest.begin(), counter);
    return rest;
  };
  const Values results = repeat_while(
      call, with_counter(full(carried.at(0).graph(), DType::kI64, {}, 0), carried), read,
      [&](const Values& now) { return lt(now[0], count); },
      [&](const Values& now, const Values& inside) {
        const SymInt step =
            scope_in(call, now[0].graph()).read_integer(now[0], {0, count.range().max});
        return with_counter(now[0] + 1, body(step, {now.begin() + 1, now.end()}, inside));
      });
  return {results.begin() + 1, results.end()};
}

Chunks chunks_within(const SymInt& rows, const SymInt& row_elements, const SymInt& data_elements) {
  constexpr int64_t kTimesTheData = 3;
  constexpr int64_t kAlwaysAllowed = 1024;
  const SymInt allowed = max(data_elements * kTimesTheData, kAlwaysAllowed);
  const SymInt length = max(floor_div(allowed, max(row_elements, 1)), 1);
  return {rows, max(ceil_div(rows, length), 1)};
}

Values for_each_chunk(const Call& call, const Chunks& chunks, const Values& carried,
                      const Values& read,
                      const std::function<Values(const Chunk& chunk, const Values& carried,
                                                 const Values& read)>& body) {
  if (chunks.count == 1) return body({0, chunks.rows, 0}, carried, read);
  const SymInt length = chunks.count == chunks.rows ? 1 : ceil_div(chunks.rows, chunks.count);
  return repeat(call, chunks.count, carried, read,
                [&](const SymInt& step, const Values& now, const Values& inside) {
                  const SymInt start = min(step * length, chunks.rows - length);
                  return body({start, length, step * length}, now, inside);
                });
}

Value join_chunks(const Call& call, const Chunks& chunks, const Type& type, int dim,
                  const Values& read,
                  const std::function<Value(const Chunk& chunk, const Values& read)>& body) {
  if (chunks.count == 1) return body({0, chunks.rows, 0}, read);
  const Value blank = full(read.at(0).graph(), type.dtype, type.shape, 0);
  return for_each_chunk(
      call, chunks, {blank}, read,
      [&](const Chunk& chunk, const Values& now, const Values& inside) {
        return Values{update_slice(now[0], body(chunk, inside), dim, chunk.start)};
      })[0];
}

}  // namespace rushlight::aten
