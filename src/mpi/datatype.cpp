#include "mpi/datatype.hpp"

#include <array>
#include <mutex>

#include "mpi/cached_handle.hpp"
#include "mpi/private_self.hpp"
#include "mpi/status.hpp"
#include "mpi/type_import.hpp"

namespace allfold::mpi {
namespace {

using SharedLayout = std::shared_ptr<ImportedType>;

const Layout& layout_of_scalar(Scalar scalar) {
  // Never destroyed: a program may reduce in an exit handler.
  static const auto* const layouts = [] {
    auto* all = new std::array<Layout, scalar_table.size()>;
    for (std::size_t row = 1; row < all->size(); ++row) {
      (*all)[row] = Layout::of({static_cast<Scalar>(row)});
    }
    return all;
  }();
  return layouts->at(static_cast<std::size_t>(scalar));
}

int delete_layout(MPI_Datatype /*type*/, int /*key*/, void* value, void* /*extra*/) {
  const std::unique_ptr<SharedLayout> held{static_cast<SharedLayout*>(value)};
  (*held)->is_freed = true;
  return MPI_SUCCESS;
}

/// Handles are reused after a free, so a layout is kept as an attribute of its type.
int layout_key() {
  static constinit CachedHandle<int> key;
  return key.get([] {
    int created = MPI_KEYVAL_INVALID;
    check(PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, delete_layout, &created, nullptr));
    return created;
  });
}

SharedLayout cached_layout(MPI_Datatype type) {
  void* value = nullptr;
  int found = 0;
  check(PMPI_Type_get_attr(type, layout_key(), static_cast<void*>(&value), &found));
  return found != 0 ? *static_cast<SharedLayout*>(value) : nullptr;
}

/// MPI has no query for this, but it refuses to pack an uncommitted type.
bool is_committed(MPI_Datatype type) {
  const MPI_Comm comm = private_self();
  char nothing = 0;
  int position = 0;
  return comm == MPI_COMM_NULL ||
         PMPI_Pack(&nothing, 0, type, &nothing, 1, &position, comm) == MPI_SUCCESS;
}

SharedLayout layout_of_derived(MPI_Datatype type) {
  if (SharedLayout layout = cached_layout(type)) return layout;
  // A second thread must not replace the attribute while a third reads it.
  static std::mutex importing;
  const std::scoped_lock lock{importing};
  if (SharedLayout layout = cached_layout(type)) return layout;
  if (!is_committed(type)) fail(ErrorCode::invalid_type, "the datatype is not committed");
  auto layout = std::make_unique<SharedLayout>(std::make_shared<ImportedType>(import_layout(type)));
  check(PMPI_Type_set_attr(type, layout_key(), layout.get()));
  return *layout.release();
}

}  // namespace

void Datatype::note_recipe() {
  if (owned_ && handle_ != MPI_DATATYPE_NULL) recipe_ = PlainVector::of(handle_);
}

bool Datatype::is_made_again() const {
  return recipe_ && PlainVector::of(handle_) == recipe_ && is_committed(handle_);
}

void Datatype::resolve(const AnyType& type) {
  const Element element = type.element;
  if (type.item_size == 0) {
    if (handle_ == MPI_DATATYPE_NULL || handle_ == MPI_Datatype{}) {
      fail(ErrorCode::invalid_type, "the datatype is null");
    }
    owned_ = layout_of_derived(handle_);
  } else if (element == Element{}) {
    owned_ = std::make_shared<ImportedType>(
        layout_of_scalar(Scalar::byte).repeated(Count{type.item_size}));
  } else if (plain_element(type) != element) {
    fail(ErrorCode::invalid_type, "the element does not describe items of {} bytes",
         type.item_size);
  } else if (element.is_pair()) {
    owned_ = std::make_shared<ImportedType>(Layout::of(element));
  }
  layout_ = owned_ ? &owned_->layout : &layout_of_scalar(element.value);
}

}  // namespace allfold::mpi
