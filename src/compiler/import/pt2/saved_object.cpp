#include "compiler/import/pt2/saved_object.h"

#include "support/bytes.h"
#include "support/error.h"

namespace rushlight::pt2 {
namespace {

using PickleKind = PickleValue::Kind;

constexpr std::string_view kPickleName = "data.pkl";
/// Of (function, type, arguments, state).
constexpr std::string_view kRebuildSubclass = "torch._tensor._rebuild_from_type_v2";
/// A parameter may wrap a tensor with attributes, which wraps the tensor itself.
constexpr int kMaxWrappers = 4;

std::string find_folder(const ZipArchive& zip) {
  for (const ZipMember& member : zip.members()) {
    std::string folder = member.name.substr(0, member.name.find('/') + 1);
    if (std::string_view(member.name).substr(folder.size()) == kPickleName) return folder;
  }
  fail("expected an archive from torch.save, but it has no {}", kPickleName);
}

std::vector<int64_t> integers(const PickleValue& sequence) {
  if (sequence.kind != PickleKind::kSequence) fail("expected a pickled tuple of integers");
  std::vector<int64_t> result;
  result.reserve(sequence.items.size());
  for (const PickleValue* item : sequence.items) result.push_back(item->as_integer());
  return result;
}

}  // namespace

SavedObject::SavedObject(const SharedBytes& bytes)
    : zip_(bytes, ZipArchive::Place::kNested),
      folder_(find_folder(zip_)),
      pickle_(text_of(zip_.at(folder_ + std::string(kPickleName)).bytes)) {
  check_byte_order(zip_, folder_);
}

aten::StoredTensor SavedObject::tensor(const PickleValue& value,
                                       std::span<const std::string> members) {
  if (value.kind != PickleKind::kObject) fail("expected a pickled tensor");
  if (members.empty()) return rebuild(value.text, value, 0);
  if (value.text == kRebuildSubclass) {
    for (const auto& [key, inner] : value.item(3).entries) {
      if (key->text == members[0]) return tensor(*inner, members.subspan(1));
    }
  }
  fail("expected a tensor subclass that holds a tensor '{}'", members[0]);
}

aten::StoredTensor SavedObject::rebuild(std::string_view function, const PickleValue& arguments,
                                        int depth) {
  if (depth > kMaxWrappers) fail("the pickled tensor is nested too deeply");
  if (function == "torch._utils._rebuild_parameter" ||
      function == "torch._utils._rebuild_parameter_with_state") {
    return rebuild(arguments.item(0).text, arguments.item(0), depth + 1);
  }
  if (function == kRebuildSubclass) {
    const std::string_view type = arguments.item(1).text;
    if (type != "torch.Tensor" && type != "torch.nn.parameter.Parameter") {
      fail("it is a tensor subclass, {}; replace it with a plain tensor before exporting", type);
    }
    return rebuild(arguments.item(0).text, arguments.item(2), depth + 1);
  }
  if (function == "torch._utils._rebuild_meta_tensor_no_storage" ||
      function.ends_with("._reconstruct_fake_tensor")) {
    fail_no_data();
  }
  const bool has_dtype = function == "torch._utils._rebuild_tensor_v3";
  if (!has_dtype && function != "torch._utils._rebuild_tensor_v2") {
    fail("expected a plain, dense tensor, found an object made by '{}'", function);
  }

  // (storage, offset, sizes, strides, requires_grad, hooks, [dtype], [flags])
  const size_t flags_at = has_dtype ? 7 : 6;
  if (arguments.items.size() > flags_at && !arguments.item(flags_at).entries.empty()) {
    fail("it is a lazy view; call resolve_conj() and resolve_neg() on it before exporting");
  }
  const PickleValue& storage = arguments.item(0);  // ("storage", class, key, device, size)
  if (storage.kind != PickleKind::kPersistentId) fail("expected a pickled storage");
  return storages_.view(zip_.at(fmt::format("{}data/{}", folder_, storage.item(2).text)),
                        dtype_from_pickle((has_dtype ? arguments.item(6) : storage.item(1)).text),
                        integers(arguments.item(2)), integers(arguments.item(3)),
                        arguments.item(1).as_integer());
}

void check_byte_order(const ZipArchive& zip, const std::string& folder) {
  const SharedBytes* order = zip.find(folder + "byteorder");
  if (order && text_of(order->bytes) != "little") {
    fail("it was not saved on a little-endian machine; load and save it again on one");
  }
}

}  // namespace rushlight::pt2
