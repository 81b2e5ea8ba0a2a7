#pragma once

#include <atomic>
#include <memory>

#include "allfold/handles.hpp"
#include "core/layout.hpp"
#include "mpi/predefined_types.hpp"
#include "mpi/type_contents.hpp"

namespace allfold::mpi {

/// The element of a predefined type or of a C++ type, without an import. Otherwise `Element{}`.
inline Element plain_element(const AnyType& type) {
  if (type.item_size == 0) {
    const Layout* layout = predefined_layout(type.handle);
    return layout == nullptr ? Element{} : layout->root().element;
  }
  const bool fits =
      is_valid(type.element) && std::cmp_equal(type.item_size, extent_of(type.element).value());
  return fits ? type.element : Element{};
}

/// Packed data has lost its types, and programs use plain bytes in the same way.
inline bool moves_as_any_type(MPI_Datatype type) { return type == MPI_BYTE || type == MPI_PACKED; }

/// A layout that was made for one type.
struct ImportedType {
  explicit ImportedType(Layout imported) : layout{std::move(imported)} {}

  Layout layout;
  std::atomic<bool> is_freed{false};  ///< By the MPI, which may then use its handle again.
};

/// A checked datatype argument and its layout, which stays valid if the user frees the handle.
class Datatype {
 public:
  explicit Datatype(const AnyType& type) : handle_{type.handle} {
    if (type.item_size == 0) layout_ = predefined_layout(handle_);
    if (layout_ == nullptr) resolve(type);
  }

  [[nodiscard]] const Layout& layout() const { return *layout_; }
  /// MPI_DATATYPE_NULL for a C++ type.
  [[nodiscard]] MPI_Datatype handle() const { return handle_; }
  [[nodiscard]] bool is_freed() const { return owned_ && owned_->is_freed; }
  /// For a type whose call is kept: notes what `is_current` needs.
  void note_recipe();
  /// For a handle that the program has passed again: whether it still, or again, means this type.
  [[nodiscard]] bool is_current() const { return !is_freed() || is_made_again(); }
  [[nodiscard]] bool is_predefined() const { return !owned_ && handle_ != MPI_DATATYPE_NULL; }

 private:
  void resolve(const AnyType& type);
  [[nodiscard]] bool is_made_again() const;

  MPI_Datatype handle_;
  const Layout* layout_ = nullptr;
  std::shared_ptr<ImportedType> owned_;
  std::optional<PlainVector> recipe_;
};

}  // namespace allfold::mpi
