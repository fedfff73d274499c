// The values of an XNNPACK blob, as the tensors of a network.
#pragma once

#include "compiler/interchange/pte/read/delegates.h"
#include "compiler/interchange/schemas/xnnpack.h"

namespace rushlight::pte {

/// Each function takes a value's id, and gives a position in the network's tensors.
class XnnpackTensors {
 public:
  XnnpackTensors(const Container& container, const Blob& blob, const xnnpack_schema::Network& root,
                 network::Network& network);

  int activation(uint32_t id);
  /// `order` takes it from its stored dimensions to the graph's own.
  int weight(uint32_t id, const Dims& order);

  const xnnpack_schema::Tensor& record(uint32_t id) const { return *entry(id).tensor; }
  /// Whether it stands for floats that are quantized on every call.
  bool is_dynamic(uint32_t id) const;
  /// Makes `id` another name for the tensor.
  void alias(uint32_t id, int tensor) { made_[id] = tensor; }
  /// Sets the blob's inputs and outputs.
  void finish(XnnpackNetwork& result);

 private:
  struct Entry {
    const xnnpack_schema::Tensor* tensor = nullptr;
    const xnnpack_schema::QuantizedTensor* quantized = nullptr;
  };

  const Entry& entry(uint32_t id) const;
  SharedBytes data_at(uint32_t index) const;
  ConstantPtr stored_scales(const auto& qparams, DType dtype, std::vector<int64_t> shape) const;
  void add_scales(const Entry& source, network::Tensor& weight) const;

  const Container& container_;
  const Blob& blob_;
  const xnnpack_schema::Network& root_;
  network::Network& network_;
  std::map<uint32_t, Entry> entries_;
  std::map<uint32_t, int> made_;
};

}  // namespace rushlight::pte
