// LSTM, GRU and plain recurrent layers: one matrix product for all the inputs, then a recurrence.
#include "compiler/import/aten/call.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/recurrence.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// One direction of one layer. The last three may be null.
struct Weights {
  Value input;
  Value hidden;
  Value input_bias;
  Value hidden_bias;
  Value projection;
};

Values first_state(const Call& call, Cell cell) {
  return cell == Cell::kLstm ? call.tensors("hx") : Values{call.tensor("hx")};
}

// From x [T, B, I] and the parts of the state, each [B, N], to those parts after every step.
Values run(Cell cell, Value x, const Weights& weights, Values state, bool is_reversed) {
  const Value gate_inputs = linear(x, weights.input, weights.input_bias);
  const Value states =
      recurrence(cell, is_reversed ? flip(gate_inputs, 0) : gate_inputs, weights.hidden,
                 weights.hidden_bias, concat(state, 1), weights.projection);
  SymInt start;
  for (Value& part : state) {
    part = slice(states, 2, start, part.size(1));
    start = start + part.size(2);
  }
  return state;
}

std::vector<Weights> weights_of(const Call& call, int64_t count) {
  const Values all = call.tensors("params");
  const bool has_biases = call.flag("has_biases");
  const int64_t plain = has_biases ? 4 : 2;
  const bool projects = std::ssize(all) == count * (plain + 1);
  if (!projects && std::ssize(all) != count * plain) {
    fail("expected {} weights, found {}", count * plain, all.size());
  }
  std::vector<Weights> layers;
  for (auto at = all.begin(); at != all.end(); at += plain + (projects ? 1 : 0)) {
    layers.push_back({at[0], at[1], has_biases ? at[2] : Value(), has_biases ? at[3] : Value(),
                      projects ? at[plain] : Value()});
  }
  return layers;
}

template <Cell kCell>
Outputs layers(Call& call) {
  const int64_t depth = call.integer("num_layers");
  if (depth < 1 || depth > INT32_MAX) fail("expected a number of layers, found {}", depth);
  if (call.flag("train") && call.real("dropout") > 0 && depth > 1) {
    fail("dropout between layers is not supported; call model.eval() before exporting");
  }
  const int directions = call.flag("bidirectional") ? 2 : 1;
  const std::vector<Weights> weights = weights_of(call, depth * directions);
  const auto swap_if_batch_first = [&](Value x) {
    return call.flag("batch_first") ? transpose(x, 0, 1) : x;
  };
  const Values first = first_state(call, kCell);
  std::vector<Values> last(first.size());

  Value x = swap_if_batch_first(call.self());
  call.require(less(0, x.size(0)), "expected a sequence of at least one step");
  for (int64_t layer = 0; layer < depth; ++layer) {
    Values outputs;
    for (int direction = 0; direction < directions; ++direction) {
      const int64_t index = layer * directions + direction;
      Values state;
      for (const Value part : first) state.push_back(select(part, 0, index));
      state = run(kCell, x, weights[index], state, direction == 1);
      outputs.push_back(direction == 1 ? flip(state[0], 0) : state[0]);
      for (size_t i = 0; i < state.size(); ++i) {
        last[i].push_back(slice(state[i], 0, x.size(0) - 1, 1));
      }
    }
    x = concat(outputs, 2);
  }
  Outputs results = swap_if_batch_first(x);
  for (const Values& parts : last) results.emplace_back(concat(parts, 0));
  return results;
}

template <Cell kCell>
Outputs one_step(Call& call) {
  const Weights weights = {call.tensor("w_ih"), call.tensor("w_hh"), call.optional_tensor("b_ih"),
                           call.optional_tensor("b_hh")};
  Values state = run(kCell, unsqueeze(call.self(), 0), weights, first_state(call, kCell), false);
  for (Value& part : state) part = squeeze(part, 0);
  return state;
}

}  // namespace

#define LAYERS \
  "(input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first)"

OpRows recurrent_ops() {
  using enum Cell;
  return {
      {"lstm.input" LAYERS, layers<kLstm>},
      {"gru.input" LAYERS, layers<kGru>},
      {"rnn_tanh.input" LAYERS, layers<kTanh>},
      {"rnn_relu.input" LAYERS, layers<kRelu>},
      {"lstm_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)", one_step<kLstm>},
      {"gru_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)", one_step<kGru>},
      {"rnn_tanh_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)", one_step<kTanh>},
      {"rnn_relu_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)", one_step<kRelu>},
  };
}

}  // namespace rushlight::aten
