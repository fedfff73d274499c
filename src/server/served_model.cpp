#include "server/served_model.h"

#include <exception>
#include <mutex>
#include <optional>

#include "runtime/file_monitor.h"
#include "server/api_error.h"
#include "support/error.h"
#include "support/stopwatch.h"
#include "tasks/task_file.h"

namespace rushlight::server {
namespace {

// After a handover, the last session's workers spin for half a millisecond and the caches are cold.
// This is long beside that, and short beside what a person notices.
constexpr double kTimeSliceSeconds = 0.01;

}  // namespace

struct ServedModel::Slot {
  Job* job = nullptr;
  const Program* program = nullptr;
  std::optional<AnyTask> task;
};

// It starts and ends with the cores held.
class ServedModel::Job final : public Lease {
 public:
  Job(ServedModel& model, const Connection& client) : model_(model), client_(client) {
    if (model.idle_.empty()) {
      try {
        slot_ = model.open_slot();
      } catch (const Error& error) {
        throw ApiError(HttpStatus::kInternalError, error.what());
      }
    } else {
      slot_ = std::move(model.idle_.back());
      model.idle_.pop_back();
    }
    slot_->job = this;
  }
  Job(const Job&) = delete;
  ~Job() { model_.idle_.push_back(std::move(slot_)); }

  void run(const std::function<void(AnyTask&, Lease&)>& work) {
    version_ = file_version();
    try {
      work(*slot_->task, *this);
    } catch (const Error&) {
      if (interruption_) std::rethrow_exception(interruption_);
      require_same_file();
      throw;
    }
    require_same_file();
  }

  void checkpoint() override {
    if (slice_.seconds() < kTimeSliceSeconds) return;
    model_.cores_.unlock();
    model_.cores_.lock();
    client_.require_wanted();
    slice_ = Stopwatch();
  }

  void require_same_file() const override {
    if (file_version() != version_)
      throw ApiError(HttpStatus::kInternalError, "the model's file was written to in the request");
  }

  // A CancelCheck. No exception may pass through the runtime, so it is kept for `run`.
  static bool should_cancel(void* slot) {
    Job* job = static_cast<Slot*>(slot)->job;
    if (job == nullptr) return false;
    try {
      job->checkpoint();
    } catch (const ApiError&) {
      job->interruption_ = std::current_exception();
    }
    return job->interruption_ != nullptr;
  }

 private:
  // A session that is given bytes cannot watch their file, as one that opens it would.
  uint64_t file_version() const {
    FileMonitor* monitor = model_.file_.monitor();
    if (monitor == nullptr) return 0;
    const Result<uint64_t> version = monitor->check(*slot_->program);
    if (version.ok()) return *version;
    throw ApiError(HttpStatus::kInternalError, std::string(version.status().message()));
  }

  ServedModel& model_;
  const Connection& client_;
  std::unique_ptr<Slot> slot_;
  uint64_t version_ = 0;
  Stopwatch slice_;
  std::exception_ptr interruption_;
};

ServedModel::ServedModel(const std::string& path, ModelOptions options, int sessions,
                         FairSemaphore& cores)
    : file_(value_of(MappedFile::open(path.c_str()))),
      kind_(kind_of(path, options)),
      options_(std::move(options)),
      cores_(cores),
      sessions_(sessions) {
  options_.verify = false;  // `kind_of` has seen to that.
  idle_.reserve(sessions);
  idle_.push_back(with_context(path, [&] { return open_slot(); }));
}

ServedModel::~ServedModel() = default;

// It also compares the weights, so that a damaged file fails at the start and not in a request.
ServedModel::Kind ServedModel::kind_of(const std::string& path, ModelOptions options) {
  options.verify = options.verify.value_or(true);
  options.device = ModelOptions::kNoDevice;
  options.threads = 1;
  const Model model = value_of(Model::open(path.c_str(), options));
  const std::string task = with_context(path, [&] { return tasks::task_of(model.program()); });
  if (task == "text generation") return std::type_identity<Generator>();
  if (task == "text encoding") return std::type_identity<Embedder>();
  if (task == "speech recognition") return std::type_identity<Transcriber>();
  fail("{}: expected a file for text generation, text encoding or speech recognition, found {}",
       path, task.empty() ? "a plain program; make one with rushlight-export" : "one for " + task);
}

std::unique_ptr<ServedModel::Slot> ServedModel::open_slot() const {
  auto slot = std::make_unique<Slot>();
  ModelOptions options = options_;
  options.cancel_check = {Job::should_cancel, slot.get()};
  Model model = value_of(Model::from_memory(file_.bytes(), options));
  slot->program = &model.program();
  std::visit([&]<class Task>(std::type_identity<Task>) { slot->task = Task(std::move(model)); },
             kind_);
  return slot;
}

void ServedModel::run_any(const Connection& client,
                          const std::function<void(AnyTask&, Lease&)>& work) {
  sessions_.lock([&] { client.require_wanted(); });
  const std::lock_guard session(sessions_, std::adopt_lock);
  const std::lock_guard turn(cores_);
  client.require_wanted();
  Job(*this, client).run(work);
}

}  // namespace rushlight::server
