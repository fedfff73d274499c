// The compiler's tables of ops and of NPU limits, for the package, the docs and the tests.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "compiler/backends/npu/target.h"
#include "compiler/import/aten/op_table.h"

namespace rushlight::python {
namespace {

/// Each row's schema, and whether it takes real and complex tensors.
std::vector<std::tuple<std::string, bool, bool>> op_rows() {
  std::vector<std::tuple<std::string, bool, bool>> rows;
  for (const aten::Op& op : aten::all_ops()) {
    rows.emplace_back(op.row.schema, op.row.on_complex != aten::OnComplex::kOnly,
                      op.row.on_complex != aten::OnComplex::kRefuse);
  }
  return rows;
}

nb::list npu_limits() {
  nb::list rows;
  for (const npu::Target& target : npu::all_targets()) {
    for (const auto& [operators, quantity, most] : target.limits)
      rows.append(
          nb::make_tuple(to_str(target.name), to_str(operators), to_str(quantity->name), most));
  }
  return rows;
}

}  // namespace

void bind_tables(nb::module_& module) {
  module.def("op_rows", op_rows);
  module.def("npu_limits", npu_limits);
  module.def("has_op",
             [](const std::string& target) { return aten::find_op(target, false).op != nullptr; });
}

}  // namespace rushlight::python
