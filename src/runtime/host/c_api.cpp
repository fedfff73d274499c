#include <algorithm>
#include <cstring>
#include <memory>
#include <new>

#include "runtime/delegate/c_call.h"
#include "runtime/host/c_model.h"
#include "rushlight/version.h"

namespace rushlight {
namespace {

static_assert(RUSHLIGHT_CANCELLED == static_cast<int>(ErrorCode::kCancelled) &&
              RUSHLIGHT_FLOAT64 + 1 == kDTypeCount && RUSHLIGHT_MAX_RANK == kMaxRank);

thread_local char last_error[Status::kCapacity];

template <class... Parts>
Status invalid(const Parts&... parts) {
  return Status(ErrorCode::kInvalidArgument, parts...);
}

Status no_memory() { return Status(ErrorCode::kOutOfMemory, "out of memory for the model"); }

Status check_pointer(const void* pointer, std::string_view what) {
  return pointer != nullptr ? Status() : invalid("expected ", what, ", found NULL");
}

Status check_index(int32_t index, int count, std::string_view what) {
  if (index >= 0 && index < count) return {};
  return invalid("expected the index of ", what, ", below ", count, ", found ", index);
}

Result<MethodInfo> method_of(const rushlight_model* model, int32_t method) {
  RUSHLIGHT_TRY(check_pointer(model, "a model"));
  RUSHLIGHT_TRY(check_index(method, model->model->program().method_count(), "a method"));
  return model->model->program().method(method);
}

Status read_tensor(const rushlight_tensor& tensor, size_t index, TensorView& view) {
  if (tensor.dtype < 0 || tensor.dtype >= kDTypeCount || tensor.rank < 0 ||
      tensor.rank > kMaxRank || (tensor.sizes == nullptr && tensor.rank > 0)) {
    return invalid("input ", index, ": expected a dtype, a rank of at most ", kMaxRank,
                   " and sizes, found dtype ", tensor.dtype, " and rank ", tensor.rank);
  }
  view = TensorView::dense(tensor.data, static_cast<DType>(tensor.dtype),
                           {tensor.sizes, static_cast<size_t>(tensor.rank)});
  if (tensor.strides != nullptr) std::copy_n(tensor.strides, tensor.rank, view.strides.begin());
  return {};
}

Status call_c_op(void* context, const CustomCall& call) {
  const auto& op = *static_cast<const rushlight_op*>(context);
  const char* failure = call_c(op.run, op.context, call);
  return failure == nullptr ? Status() : Status(ErrorCode::kCheckFailed, failure);
}

Status prepare_calls(rushlight_model& handle) {
  const Program& program = handle.model->program();
  size_t max_inputs = 0;
  for (int i = 0; i < program.method_count(); ++i) {
    max_inputs = std::max<size_t>(max_inputs, program.method(i).input_count());
    handle.max_outputs = std::max<size_t>(handle.max_outputs, program.method(i).output_count());
  }
  const bool fits = handle.inputs.create(max_inputs) &&
                    handle.buffers.create(handle.max_outputs * program.method_count());
  return fits ? Status() : no_memory();
}

// `load` takes the handle and the options, and gives the Result<Model>.
Status open_with(const rushlight_options* given, rushlight_model** result, const auto& load) {
  RUSHLIGHT_TRY(check_pointer(static_cast<const void*>(result), "a place for the model"));
  *result = nullptr;
  rushlight_options options = {};
  if (given != nullptr && given->size < sizeof(options.size))
    return invalid("options: expected `size` to be sizeof(rushlight_options), found ", given->size);
  if (given != nullptr) std::memcpy(&options, given, std::min(given->size, sizeof(options)));
  if (options.op_count > 0) RUSHLIGHT_TRY(check_pointer(options.ops, "the custom ops"));
  if (options.plugin_count > 0)
    RUSHLIGHT_TRY(check_pointer(static_cast<const void*>(options.plugins), "the plug-ins"));

  std::unique_ptr<rushlight_model> handle(new (std::nothrow) rushlight_model);
  Array<CustomOp> ops(heap_allocator());
  if (handle == nullptr || !handle->ops.create(options.op_count) || !ops.create(options.op_count))
    return no_memory();
  for (size_t i = 0; i < options.op_count; ++i) {
    const rushlight_op& op = handle->ops[i] = options.ops[i];
    if (op.name == nullptr || op.run == nullptr)
      return invalid("custom op ", i, ": expected a name and a function, found NULL");
    ops[i] = {op.name, call_c_op, &handle->ops[i]};
  }
  ModelOptions chosen = {.threads = options.threads,
                         .isa = options.isa != nullptr ? options.isa : "",
                         .device = options.device != nullptr ? options.device : "",
                         .ops = ops.items(),
                         .plugins = {options.plugins, options.plugins + options.plugin_count}};
  if (options.verify != 0 || options.no_verify != 0) chosen.verify = options.verify != 0;
  if (options.seed != nullptr) chosen.seed = *options.seed;
  Result<Model> model = load(*handle, chosen);
  RUSHLIGHT_TRY(model.status());
  handle->model.emplace(std::move(*model));
  RUSHLIGHT_TRY(prepare_calls(*handle));
  *result = handle.release();
  return {};
}

// Describes one of a method's inputs or outputs.
Status describe_tensor(const auto& source, bool is_mutated, rushlight_tensor_info* info) {
  RUSHLIGHT_TRY(check_pointer(info, "a place for the description"));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a FlatBuffer's strings end in null.
  *info = {.name = source.name.data(),
           .dtype = static_cast<rushlight_dtype>(source.dtype),
           .rank = source.rank,
           .is_mutated = is_mutated ? 1 : 0};
  for (int dim = 0; dim < source.rank; ++dim) {
    info->min[dim] = source.dims[dim].min;
    info->max[dim] = source.dims[dim].max;
    info->example[dim] = source.dims[dim].example;
  }
  return {};
}

// Turns the Status of `work` into a code and this thread's message.
rushlight_status checked(const auto& work) { return reported(work()); }

// The same for work on a method, which is looked up first.
rushlight_status on_method(const rushlight_model* model, int32_t method, const auto& work) {
  const Result<MethodInfo> found = method_of(model, method);
  return reported(found.ok() ? work(*found) : found.status());
}

}  // namespace

rushlight_status reported(const Status& status) {
  if (!status.ok()) std::memcpy(last_error, status.message(), std::strlen(status.message()) + 1);
  return static_cast<rushlight_status>(status.code());
}

}  // namespace rushlight

using namespace rushlight;

const char* rushlight_last_error() { return last_error; }
const char* rushlight_version() { return kVersion; }

rushlight_status rushlight_open(const char* path, const rushlight_options* options,
                                rushlight_model** model) {
  return reported(
      open_with(options, model, [&](rushlight_model&, const ModelOptions& chosen) -> Result<Model> {
        RUSHLIGHT_TRY(check_pointer(path, "a path"));
        return Model::open(path, chosen);
      }));
}

rushlight_status rushlight_open_memory(const void* bytes, size_t size,
                                       const rushlight_options* options, rushlight_model** model) {
  const auto load = [&](rushlight_model& handle, const ModelOptions& chosen) -> Result<Model> {
    RUSHLIGHT_TRY(check_pointer(bytes, "the file's bytes"));
    const auto* start = static_cast<const std::byte*>(bytes);
    if (reinterpret_cast<uintptr_t>(bytes) % kAlignment != 0) {
      if (!handle.copy.reserve(size)) return no_memory();
      std::copy_n(start, size, handle.copy.data());
      start = handle.copy.data();
    }
    return Model::from_memory({start, size}, chosen);
  };
  return reported(open_with(options, model, load));
}

void rushlight_close(rushlight_model* model) { delete model; }

int32_t rushlight_method_count(const rushlight_model* model) {
  return model != nullptr ? model->model->program().method_count() : 0;
}

const char* rushlight_method_name(const rushlight_model* model, int32_t method) {
  const Result<MethodInfo> info = method_of(model, method);
  return info.ok() ? info->name().data() : nullptr;
}

int32_t rushlight_input_count(const rushlight_model* model, int32_t method) {
  const Result<MethodInfo> info = method_of(model, method);
  return info.ok() ? info->input_count() : 0;
}

int32_t rushlight_output_count(const rushlight_model* model, int32_t method) {
  const Result<MethodInfo> info = method_of(model, method);
  return info.ok() ? info->output_count() : 0;
}

int32_t rushlight_thread_count(const rushlight_model* model) {
  return model != nullptr ? model->model->thread_count() : 0;
}

rushlight_status rushlight_find_method(const rushlight_model* model, const char* name,
                                       int32_t* method) {
  return checked([&]() -> Status {
    RUSHLIGHT_TRY(check_pointer(model, "a model"));
    RUSHLIGHT_TRY(check_pointer(method, "a place for the index"));
    const Result<int> index = name != nullptr ? model->model->program().find_method(name)
                                              : model->model->default_method();
    if (index.ok()) *method = *index;
    return index.status();
  });
}

rushlight_status rushlight_input_info(const rushlight_model* model, int32_t method, int32_t index,
                                      rushlight_tensor_info* info) {
  return on_method(model, method, [&](const MethodInfo& found) -> Status {
    RUSHLIGHT_TRY(check_index(index, found.input_count(), "an input"));
    return describe_tensor(found.input(index), found.input(index).is_mutated, info);
  });
}

rushlight_status rushlight_output_info(const rushlight_model* model, int32_t method, int32_t index,
                                       rushlight_tensor_info* info) {
  return on_method(model, method, [&](const MethodInfo& found) -> Status {
    RUSHLIGHT_TRY(check_index(index, found.output_count(), "an output"));
    return describe_tensor(found.output(index), false, info);
  });
}

rushlight_status rushlight_bind_output(rushlight_model* model, int32_t method, int32_t index,
                                       void* buffer, size_t size) {
  return on_method(model, method, [&](const MethodInfo& found) -> Status {
    RUSHLIGHT_TRY(check_index(index, found.output_count(), "an output"));
    model->buffers[method * model->max_outputs + index] = {static_cast<std::byte*>(buffer),
                                                           buffer != nullptr ? size : 0};
    return {};
  });
}

rushlight_status rushlight_run(rushlight_model* model, int32_t method,
                               const rushlight_tensor* inputs, size_t input_count) {
  return on_method(model, method, [&](const MethodInfo& found) -> Status {
    if (input_count > model->inputs.items().size()) {
      return invalid("method '", found.name(), "': expected ", found.input_count(),
                     " inputs, found ", input_count);
    }
    if (input_count > 0) RUSHLIGHT_TRY(check_pointer(inputs, "the inputs"));
    for (size_t i = 0; i < input_count; ++i)
      RUSHLIGHT_TRY(read_tensor(inputs[i], i, model->inputs[i]));
    return model->model->session().run(
        method, model->inputs.items().first(input_count),
        model->buffers.items().subspan(method * model->max_outputs, found.output_count()));
  });
}

rushlight_status rushlight_output(const rushlight_model* model, int32_t index,
                                  rushlight_tensor* output) {
  return checked([&]() -> Status {
    RUSHLIGHT_TRY(check_pointer(model, "a model"));
    RUSHLIGHT_TRY(check_pointer(output, "a place for the tensor"));
    const auto outputs = model->model->outputs();
    RUSHLIGHT_TRY(
        check_index(index, static_cast<int>(outputs.size()), "an output of the latest call"));
    *output = c_tensor(outputs[index]);
    return {};
  });
}

void rushlight_reset(rushlight_model* model) {
  if (model != nullptr) model->model->reset();
}

size_t rushlight_saved_state_size(rushlight_model* model, const char* prefix) {
  if (model == nullptr) return 0;
  return model->model->session().saved_state_size(prefix != nullptr ? prefix : "");
}

rushlight_status rushlight_save_state(rushlight_model* model, const char* prefix, void* buffer,
                                      size_t size) {
  return checked([&]() -> Status {
    RUSHLIGHT_TRY(check_pointer(model, "a model"));
    RUSHLIGHT_TRY(check_pointer(buffer, "a buffer"));
    return model->model->session().save_state({static_cast<std::byte*>(buffer), size},
                                              prefix != nullptr ? prefix : "");
  });
}

rushlight_status rushlight_restore_state(rushlight_model* model, const void* saved, size_t size) {
  return checked([&]() -> Status {
    RUSHLIGHT_TRY(check_pointer(model, "a model"));
    RUSHLIGHT_TRY(check_pointer(saved, "a saved state"));
    return model->model->session().restore_state({static_cast<const std::byte*>(saved), size});
  });
}

void rushlight_cancel(rushlight_model* model) {
  if (model != nullptr) model->model->cancel();
}
