// A template is untrusted, so all that it does is counted. docs/chat.md lists these limits.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rushlight::tasks::jinja {

inline constexpr size_t kMaxSteps = 20'000'000;
inline constexpr size_t kMaxMemoryBytes = size_t{256} << 20;
inline constexpr size_t kMaxTextBytes = size_t{16} << 20;
inline constexpr size_t kMaxItems = 1'000'000;  ///< Of one list.
inline constexpr size_t kMaxNameBytes = 256;
inline constexpr int kMaxValueDepth = 100;
inline constexpr int kMaxTreeDepth = 200;
/// Nested nodes, counted through the calls of macros.
inline constexpr int kMaxEvaluationDepth = 400;

/// While it lives, its thread's work on values counts against it. It must outlive those values.
class Budget {
 public:
  explicit Budget(size_t steps);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  void spend(size_t steps);

 private:
  friend class Charge;

  size_t max_steps_;
  size_t steps_ = 0;
  size_t bytes_ = 0;
  Budget* outer_;
};

/// A step is about the time that one node takes. Throws if the thread's budget has run out.
void spend(size_t steps = 1);
/// For copying, comparing or searching that many bytes.
inline void spend_on_bytes(size_t bytes) { spend(1 + bytes / 64); }
/// For decoding that many bytes one character at a time.
inline void spend_on_characters(size_t bytes) { spend(1 + bytes / 4); }

/// Memory that counts against the budget under which it was made, if any, until it is freed.
class Charge {
 public:
  explicit Charge(size_t bytes = 0);
  Charge(Charge&& other) noexcept;
  Charge& operator=(Charge&& other) noexcept;
  ~Charge();

  void grow(size_t bytes);

 private:
  Budget* budget_;
  size_t bytes_ = 0;
};

}  // namespace rushlight::tasks::jinja
