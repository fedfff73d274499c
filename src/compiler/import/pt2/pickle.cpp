#include "compiler/import/pt2/pickle.h"

#include <bit>
#include <unordered_map>

#include "support/error.h"
#include "support/limits.h"

namespace rushlight::pt2 {
namespace {

using Kind = PickleValue::Kind;

/// As in Python's pickle.py.
enum class Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kPop = '0',
  kPopMark = '1',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kNewObj = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kFrozenSet = 0x91,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

}  // namespace

class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::string_view bytes)
      : pickle_(pickle), bytes_(bytes), copy_budget_(kCopiesPerByte * bytes.size()) {}

  const PickleValue* run() {
    for (size_t count = 0; count < kMaxPickleSteps; ++count) {
      opcode_at_ = position_;
      const auto opcode = static_cast<Opcode>(read_unsigned(1));
      if (opcode == Opcode::kStop) return &pop();
      step(opcode);
    }
    fail("expected a pickle of at most {} steps, found more", kMaxPickleSteps);
  }

 private:
  /// Shared values could otherwise make a small pickle fill memory with copies of themselves.
  static constexpr size_t kCopiesPerByte = 16;

  void step(Opcode opcode) {
    switch (opcode) {
      case Opcode::kProto: read(1); break;
      case Opcode::kFrame: read(8); break;
      case Opcode::kMark: marks_.push_back(stack_.size()); break;
      case Opcode::kPop: pop(); break;
      case Opcode::kPopMark: pop_to_mark(); break;

      case Opcode::kNone: push(Kind::kNone); break;
      case Opcode::kNewTrue: push(Kind::kBoolean).integer = 1; break;
      case Opcode::kNewFalse: push(Kind::kBoolean); break;
      case Opcode::kBinInt1: push(Kind::kInteger).integer = read_unsigned(1); break;
      case Opcode::kBinInt2: push(Kind::kInteger).integer = read_unsigned(2); break;
      case Opcode::kBinInt: push_signed(4); break;
      case Opcode::kLong1: push_signed(read_unsigned(1)); break;
      case Opcode::kBinFloat:
        push(Kind::kReal).real = std::bit_cast<double>(__builtin_bswap64(read_unsigned(8)));
        break;
      case Opcode::kShortBinBytes:
      case Opcode::kShortBinUnicode: push(Kind::kString).text = read(read_unsigned(1)); break;
      case Opcode::kBinBytes:
      case Opcode::kBinUnicode: push(Kind::kString).text = read(read_unsigned(4)); break;

      case Opcode::kEmptyTuple:
      case Opcode::kEmptyList:
      case Opcode::kEmptySet: push(Kind::kSequence); break;
      case Opcode::kTuple1: push_sequence(pop(1)); break;
      case Opcode::kTuple2: push_sequence(pop(2)); break;
      case Opcode::kTuple3: push_sequence(pop(3)); break;
      case Opcode::kTuple:
      case Opcode::kFrozenSet: push_sequence(pop_to_mark()); break;
      case Opcode::kAppend: append(pop(1)); break;
      case Opcode::kAppends:
      case Opcode::kAddItems: append(pop_to_mark()); break;
      case Opcode::kEmptyDict: push(Kind::kDict); break;
      case Opcode::kSetItem: set_items(pop(2)); break;
      case Opcode::kSetItems: set_items(pop_to_mark()); break;

      case Opcode::kGlobal: {
        const std::string_view module = read_line();
        push_global(module, read_line());
        break;
      }
      case Opcode::kStackGlobal: {
        const Values names = pop(2);
        push_global(names[0]->text, names[1]->text);
        break;
      }
      case Opcode::kReduce:
      case Opcode::kNewObj: {
        const PickleValue& arguments = pop();
        const PickleValue& callee = pop();
        push_copy(Kind::kObject, arguments).text = callee.kind == Kind::kGlobal ? callee.text : "";
        break;
      }
      case Opcode::kBuild: {
        const PickleValue& state = pop();
        top().state = &state;
        break;
      }
      case Opcode::kBinPersId: push_copy(Kind::kPersistentId, pop()); break;

      case Opcode::kBinPut: remember(read_unsigned(1)); break;
      case Opcode::kLongBinPut: remember(read_unsigned(4)); break;
      case Opcode::kMemoize: remember(memo_.size()); break;
      case Opcode::kBinGet: recall(read_unsigned(1)); break;
      case Opcode::kLongBinGet: recall(read_unsigned(4)); break;
      default: reject(fmt::format("opcode {:#04x} is not supported", static_cast<int>(opcode)));
    }
  }

  using Values = std::vector<const PickleValue*>;

  [[noreturn]] void reject(std::string_view problem) const {
    fail("malformed pickle at byte {}: {}", opcode_at_, problem);
  }

  std::string_view read(size_t size) {
    if (size > bytes_.size() - position_) reject("it ends early");
    position_ += size;
    return bytes_.substr(position_ - size, size);
  }

  std::string_view read_line() {
    const std::string_view line = read(bytes_.substr(position_).find('\n'));
    read(1);
    return line;
  }

  /// Little-endian, of at most 8 bytes.
  uint64_t read_unsigned(size_t size) {
    const std::string_view digits = read(size);
    uint64_t value = 0;
    for (size_t i = 0; i < size; ++i) value |= uint64_t{static_cast<uint8_t>(digits[i])} << (8 * i);
    return value;
  }

  PickleValue& push(Kind kind) {
    stack_.push_back(&pickle_.values_.emplace_back(PickleValue{kind}));
    return *stack_.back();
  }

  void push_signed(size_t size) {
    if (size > sizeof(int64_t)) {
      read(size);
      push(Kind::kOther);
      return;
    }
    const size_t unused_bits = (64 - 8 * size) % 64;
    push(Kind::kInteger).integer =
        static_cast<int64_t>(read_unsigned(size) << unused_bits) >> unused_bits;
  }

  void push_sequence(Values items) { push(Kind::kSequence).items = std::move(items); }

  void charge(size_t copies) {
    if (copies > copy_budget_) reject("it repeats itself too often");
    copy_budget_ -= copies;
  }

  PickleValue& push_copy(Kind kind, const PickleValue& sequence) {
    charge(sequence.items.size());
    PickleValue& value = push(kind);
    value.items = sequence.items;
    return value;
  }

  void push_global(std::string_view module, std::string_view name) {
    charge(module.size() + name.size());
    push(Kind::kGlobal).text =
        pickle_.global_names_.emplace_back(fmt::format("{}.{}", module, name));
  }

  void require(size_t count) const {
    const size_t floor = marks_.empty() ? 0 : marks_.back();
    if (stack_.size() - floor < count) reject("the stack has too few values");
  }

  PickleValue& top() const {
    require(1);
    return *stack_.back();
  }

  PickleValue& pop() {
    PickleValue& value = top();
    stack_.pop_back();
    return value;
  }

  Values pop(size_t count) {
    require(count);
    Values values(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return values;
  }

  Values pop_to_mark() {
    if (marks_.empty()) reject("the stack has no mark");
    Values values = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return values;
  }

  void append(const Values& values) const {
    Values& items = top().items;
    items.insert(items.end(), values.begin(), values.end());
  }

  void set_items(const Values& values) const {
    if (values.size() % 2 != 0) reject("a key has no value");
    PickleValue& dict = top();
    for (size_t i = 0; i < values.size(); i += 2)
      dict.entries.emplace_back(values[i], values[i + 1]);
  }

  void remember(uint64_t index) { memo_[index] = &top(); }

  void recall(uint64_t index) {
    const auto found = memo_.find(index);
    if (found == memo_.end()) reject(fmt::format("memo {} was never stored", index));
    stack_.push_back(found->second);
  }

  Pickle& pickle_;
  std::string_view bytes_;
  size_t copy_budget_;
  size_t position_ = 0;
  size_t opcode_at_ = 0;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, PickleValue*> memo_;
};

Pickle::Pickle(std::string_view bytes) { root_ = Machine(*this, bytes).run(); }

const PickleValue& PickleValue::item(size_t index) const {
  if (index >= items.size()) {
    fail("expected a pickled value with {} items, found {}", index + 1, items.size());
  }
  return *items[index];
}

int64_t PickleValue::as_integer() const {
  if (kind != Kind::kInteger) fail("expected a pickled integer of at most 64 bits");
  return integer;
}

}  // namespace rushlight::pt2
