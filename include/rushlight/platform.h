// What the runtime core needs from its surroundings: memory, a file's bytes and threads.
// rushlight/host.h implements all three for an operating system; firmware supplies its own.
//
// The destructors are protected and not virtual, so that no `operator delete` is linked in.
#pragma once

#include <cstddef>
#include <span>

namespace rushlight {

/// Every allocation, and the first byte of a program, is aligned to this.
inline constexpr size_t kAlignment = 64;

class Allocator {
 public:
  /// Returns `bytes` (never 0) bytes aligned to kAlignment, or null.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* memory, size_t bytes) = 0;
  /// Whether any block that is released can be handed out again. Only then does a state such as a
  /// KV cache grow as it fills. Otherwise it takes all its memory when the session is created.
  virtual bool reuses_memory() const { return false; }

 protected:
  ~Allocator() = default;
};

/// Hands out the caller's buffer from front to back. Only the latest block can be given back.
class FixedAllocator final : public Allocator {
 public:
  explicit FixedAllocator(std::span<std::byte> memory);

  void* allocate(size_t bytes) override;
  void release(void* memory, size_t bytes) override;
  size_t used() const { return used_; }

 private:
  std::span<std::byte> memory_;
  size_t used_ = 0;
};

class FileMonitor;

/// The contents of a `.rush` file, which stay in place while a Program uses them.
class File {
 public:
  virtual std::span<const std::byte> bytes() const = 0;
  /// Null if the bytes cannot change. Only MappedFile has one.
  virtual FileMonitor* monitor() const { return nullptr; }

 protected:
  ~File() = default;
};

/// A file that is already in the address space, such as an array in flash.
class MemoryFile final : public File {
 public:
  explicit MemoryFile(std::span<const std::byte> bytes) : bytes_(bytes) {}
  std::span<const std::byte> bytes() const override { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
};

/// A team of threads. One call uses it at a time.
class Executor {
 public:
  using Task = void (*)(void* context, int thread);

  /// The size of the team, the calling thread included.
  virtual int thread_count() const = 0;
  /// Calls `task` on the calling thread, as thread 0, and at most once on each other thread, then
  /// waits for those calls. A thread that comes late may be left out, so a task takes its work
  /// from a shared queue and never waits for another thread to arrive.
  virtual void run(Task task, void* context) = 0;

 protected:
  ~Executor() = default;
};

/// The calling thread alone.
class SerialExecutor final : public Executor {
 public:
  int thread_count() const override { return 1; }
  void run(Task task, void* context) override { task(context, 0); }
};

/// One block from an Allocator that grows on request and is released with its owner.
class Block {
 public:
  Block() = default;
  explicit Block(Allocator& allocator) : allocator_(&allocator) {}
  Block(Block&& other) noexcept;
  Block& operator=(Block&& other) noexcept;
  ~Block();

  /// Makes room for `bytes`; growing discards the contents. On failure the block is empty.
  [[nodiscard]] bool reserve(size_t bytes) { return bytes <= capacity_ || grow(bytes); }
  std::byte* data() const { return data_; }
  size_t capacity() const { return capacity_; }

 private:
  bool grow(size_t bytes);
  void clear();

  Allocator* allocator_ = nullptr;
  std::byte* data_ = nullptr;
  size_t capacity_ = 0;
};

}  // namespace rushlight
