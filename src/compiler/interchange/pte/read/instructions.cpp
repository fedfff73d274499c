// A branch is a jump past its first arm, which ends in a jump past the second. A loop counts a slot
// up from 0, and jumps back until that equals the length.
#include <algorithm>

#include "compiler/interchange/pte/read/delegates.h"
#include "compiler/interchange/pte/read/slots.h"
#include "support/limits.h"

namespace rushlight::pte {
namespace {

using pte_schema::Action;
using GraphArgument = std::shared_ptr<aten::Graph>;

struct KernelCall {
  std::string name;
  std::string overload;
  std::vector<int> slots;

  bool is(std::string_view wanted, size_t count) const {
    return name == wanted && slots.size() == count;
  }
};

// Appends what the graphs read from around them to the inputs of each, and returns that.
aten::Argument capture(std::initializer_list<GraphArgument> graphs, const Names& names) {
  std::set<std::string> outer;
  for (const GraphArgument& graph : graphs) {
    std::set<std::string> own;
    const auto describe = [&](const std::string& name) {
      if (const auto* meta = names.meta_of({aten::Reference{name}})) graph->tensors[name] = *meta;
    };
    const auto define = [&](const std::string& name) { describe(*own.insert(name).first); };
    const auto use = [&](const std::string& name) {
      describe(name);
      if (!name.empty() && !own.contains(name)) outer.insert(name);
    };
    std::ranges::for_each(aten::names_in({graph->inputs}), define);
    for (const aten::Node& node : graph->nodes) {
      std::ranges::for_each(aten::input_names(node), use);
      std::ranges::for_each(aten::output_names(node), define);
    }
    std::ranges::for_each(aten::names_in({graph->outputs}), use);
  }
  Arguments captured;
  for (const std::string& name : outer) captured.push_back({aten::Reference{name}});
  for (const GraphArgument& graph : graphs)
    graph->inputs.insert(graph->inputs.end(), captured.begin(), captured.end());
  return {captured};
}

class InstructionReader {
 public:
  InstructionReader(const Container& container, const pte_schema::Method& method)
      : container_(container), method_(method) {
    if (length_of(method.chains()) != 1) fail_damaged("a method does not have one chain");
    code_ = tables_in(method.chains()->Get(0)->instructions());
    size_t earliest_loop = code_.size();
    for (size_t at = code_.size(); at-- > 0;) {
      const auto* jump = code_[at]->action_as_JumpIfFalse();
      if (jump != nullptr && destination_of(at) <= at) {
        loop_ends_.emplace(destination_of(at), at);
        earliest_loop = std::min(earliest_loop, destination_of(at));
      }
      if (const KernelCall call = call_at(at); at >= earliest_loop && call.is("aten::copy_", 4))
        carried_.insert(call.slots[0]);
    }
  }

  void run(Slots& slots) {
    Rows rows;
    read_range(0, code_.size(), slots, rows, 0);
  }

 private:
  using Rows = std::vector<std::pair<int, aten::Argument>>;  // What a loop's body stacks, by slot.

  SourceLocation source_at(size_t at) const { return {.line = fmt::format("instruction {}", at)}; }

  size_t destination_of(size_t at) const {
    const auto* jump = at < code_.size() ? code_[at]->action_as_JumpIfFalse() : nullptr;
    if (jump == nullptr || jump->destination() < 0 || jump->destination() > std::ssize(code_))
      fail_jump(at);
    return jump->destination();
  }

  [[noreturn]] static void fail_jump(size_t at) {
    fail_damaged(fmt::format("the jumps around instruction {} make no branch and no loop", at));
  }

  // With no name if the instruction is something else.
  KernelCall call_at(size_t at) const {
    const auto* call = at < code_.size() ? code_[at]->action_as_KernelCall() : nullptr;
    if (call == nullptr) return {};
    const pte_schema::Operator& op = *item_at(method_.operators(), call->target(), "an operator");
    return {string_in(op.name()), string_in(op.overload()), numbers_in<int>(call->slots())};
  }

  void read_range(size_t at, size_t end, Slots& slots, Rows& rows, int depth) {
    if (depth > kMaxPteNesting)
      fail("expected at most {} nested branches and loops", kMaxPteNesting);
    while (at < end) {
      const auto loop = loop_ends_.find(at);
      if (loop != loop_ends_.end() && loop->second < end) {
        at = read_loop(at, loop->second, slots, depth);
      } else if (code_[at]->action_type() == Action::JumpIfFalse) {
        at = read_branch(at, end, slots, depth);
      } else {
        read_plain(at++, slots, rows);
        slots.finish_writes();
      }
    }
  }

  void read_plain(size_t at, Slots& slots, Rows& rows) {
    const pte_schema::Instruction& instruction = *code_[at];
    if (const auto* move = instruction.action_as_Move()) {
      slots.bind(move->to(), slots.read(move->from()));
    } else if (const auto* call = instruction.action_as_DelegateCall()) {
      read_delegate_call(container_, *item_at(method_.delegates(), call->target(), "a delegate"),
                         numbers_in<int>(call->slots()), source_at(at), slots);
    } else if (instruction.action_type() != Action::Free) {
      read_kernel_call(call_at(at), source_at(at), slots, rows);
    }
  }

  void read_kernel_call(KernelCall call, const SourceLocation& source, Slots& slots, Rows& rows) {
    std::vector<int>& list = call.slots;
    if (list.empty()) fail_damaged("an instruction is not valid");
    if (call.is("executorch_prim::et_copy_index", 3)) {
      rows.emplace_back(list[0], slots.read(list[1]));
      return;
    }
    if (call.is("aten::copy_", 4) && carried_.contains(list[0]))
      return slots.bind(list[0], slots.read(list[1]));

    const auto tensors_in = [&](int slot) {
      const auto* tensors = slots.at(slot).content_as_TensorSlots();
      return tensors != nullptr ? numbers_in<int>(tensors->items()) : std::vector{slot};
    };
    const std::vector<int> results = tensors_in(list.back());
    const bool gives_several = slots.at(list.back()).content_as_TensorSlots() != nullptr;
    const bool gives_tensors = gives_several || slots.tensor_at(list.back()) != nullptr;
    list.pop_back();
    const bool fills_a_list = gives_several && !list.empty() &&
                              slots.tensor_at(list.back()) == nullptr &&
                              tensors_in(list.back()) == results;
    const bool is_out =
        fills_a_list || (gives_tensors && list.size() >= results.size() &&
                         std::equal(results.rbegin(), results.rend(), list.rbegin()));
    if (is_out) list.resize(list.size() - (fills_a_list ? 1 : results.size()));

    Arguments arguments;
    for (const int slot : list) arguments.push_back(slots.read(slot));
    // An op that works in place gives its first argument, and changes nothing else.
    const bool is_in_place = !is_out && call.name.ends_with('_');
    Arguments outputs;
    for (const int slot : results)
      outputs.push_back(is_in_place ? slots.fresh(slot) : slots.write(slot));
    if (is_in_place && !results.empty() && !list.empty() && results[0] != list[0])
      slots.bind(results[0], outputs[0]);
    slots.add(make_call(plain_target(call.name, call.overload), std::move(arguments),
                        fills_a_list ? Arguments{{outputs}} : outputs, source, !is_out));
  }

  size_t read_branch(size_t at, size_t limit, Slots& slots, int depth) {
    const size_t middle = destination_of(at);
    if (middle < at + 2 || middle > limit) fail_jump(at);
    const size_t end = destination_of(middle - 1);
    const aten::Argument never =
        slots.read(code_[middle - 1]->action_as_JumpIfFalse()->condition());
    const auto* is_skipped = std::get_if<bool>(&never.value);
    if (end < middle || end > limit || is_skipped == nullptr || *is_skipped) fail_jump(at);

    const aten::Argument condition = slots.read(code_[at]->action_as_JumpIfFalse()->condition());
    const std::array graphs = {std::make_shared<aten::Graph>(), std::make_shared<aten::Graph>()};
    std::array arms = {slots.inside(*graphs[0]), slots.inside(*graphs[1])};
    Rows rows;
    read_range(at + 1, middle - 1, arms[0], rows, depth + 1);
    read_range(middle, end, arms[1], rows, depth + 1);
    Arguments outputs;
    for (const int slot : arms[0].written()) {
      if (!arms[1].written().contains(slot)) continue;
      for (const int arm : {0, 1}) graphs[arm]->outputs.push_back(arms[arm].read(slot));
      outputs.push_back(slots.write(slot));
    }
    const aten::Argument captured = capture({graphs[0], graphs[1]}, slots.names());
    slots.add(make_call("higher_order.cond", {condition, {graphs[0]}, {graphs[1]}, captured},
                        outputs, source_at(at)));
    slots.finish_writes();
    return end;
  }

  // It becomes a scan over the positions.
  size_t read_loop(size_t start, size_t jump, Slots& slots, int depth) {
    const KernelCall count = call_at(jump - 2);
    const KernelCall compare = call_at(jump - 1);
    if (jump < start + 2 || !count.is("executorch_prim::add", 3) ||
        !compare.is("executorch_prim::eq", 3) || compare.slots[0] != count.slots[2]) {
      fail_jump(jump);
    }
    const SourceLocation source = source_at(start);
    Names& names = slots.names();
    const aten::Argument positions = names.tensor(meta_for(DType::kI64, {1}, false));
    slots.add(
        make_call("aten.arange.default", {slots.read(compare.slots[1])}, {positions}, source));

    const auto body = std::make_shared<aten::Graph>();
    Slots inner = slots.inside(*body);
    std::vector<int> results;
    Arguments initial;
    for (size_t at = start; at < jump; ++at) {
      const KernelCall call = call_at(at);
      if (!call.is("aten::copy_", 4) || !slots.is_bound(call.slots[0])) continue;
      initial.push_back(slots.read(results.emplace_back(call.slots[0])));
      inner.bind(results.back(), body->inputs.emplace_back(slots.fresh(results.back())));
    }
    body->inputs.push_back(names.tensor(meta_for(DType::kI64, {}, false)));
    inner.add(make_call("aten.item.default", {body->inputs.back()}, {inner.write(count.slots[2])},
                        source));
    Rows rows;
    read_range(start, jump - 2, inner, rows, depth + 1);
    for (const int slot : results) body->outputs.push_back(inner.read(slot));
    for (const auto& [slot, row] : rows) {
      results.push_back(slot);
      body->outputs.push_back(row);
    }
    Arguments outputs;
    for (const int slot : results) outputs.push_back(slots.write(slot));
    const aten::Argument captured = capture({body}, names);
    slots.add(make_call("higher_order.scan", {{body}, {initial}, {Arguments{positions}}, captured},
                        outputs, source));
    slots.finish_writes();
    // What follows puts the count back to 0.
    return jump + (call_at(jump + 1).is("executorch_prim::sub", 3) ? 2 : 1);
  }

  const Container& container_;
  const pte_schema::Method& method_;
  std::vector<const pte_schema::Instruction*> code_;
  std::map<size_t, size_t> loop_ends_;  // From each loop's start to its jump.
  std::set<int> carried_;               // The slots that loops copy to.
};

}  // namespace

void read_instructions(const Container& container, const pte_schema::Method& method, Slots& slots) {
  InstructionReader(container, method).run(slots);
}

}  // namespace rushlight::pte
