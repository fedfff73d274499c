// What the core asks of a device. gpu/executor.h implements it.
#pragma once

#include <span>

#include "format/schema.h"
#include "rushlight/session.h"

namespace rushlight {

/// The call in progress, as a device sees it.
class Caller {
 public:
  virtual std::span<const int64_t> registers() const = 0;
  /// False if the tensor, at this call's sizes, does not lie inside its block.
  virtual bool resolve(uint32_t tensor, TensorView& view) const = 0;
  /// If the tensor is a weight, compares it with its checksum unless that has been done.
  virtual Status verify(uint32_t tensor) const = 0;
  /// Appends the model's source location to an error.
  virtual void append_source(Status& status, uint32_t source) const = 0;
  /// May be null.
  virtual StepObserver* observer() const = 0;

 protected:
  ~Caller() = default;
};

class Accelerator {
 public:
  /// Makes one of the program's device memories at least this long. Its contents are lost.
  virtual Status reserve(uint32_t memory, int64_t bytes) = 0;
  /// Starts one of the program's partitions.
  virtual Status launch(uint32_t partition, const Caller& caller) = 0;
  /// Whether its results arrive only after control has gone back to the session's owner.
  virtual bool is_asynchronous() const = 0;
  /// Collects those results, or reports the device's error.
  virtual Status collect(const Caller& caller) = 0;
  /// Puts the state on the device back to what it was at export, and kRandomCounter to this.
  virtual void reset(uint64_t random_counter) = 0;
  /// Makes a state hold at least `rows` rows, and sets that to how many it holds.
  virtual Status grow_state(uint32_t state, int64_t& rows) = 0;
  // These copy all the rows that a state holds, with its elements as the host has them.
  virtual Status read_state(uint32_t state, std::span<std::byte> to) = 0;
  virtual Status write_state(uint32_t state, std::span<const std::byte> from) = 0;

 protected:
  ~Accelerator() = default;
};

}  // namespace rushlight
