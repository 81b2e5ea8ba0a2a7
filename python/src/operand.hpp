#pragma once

#include <vector>

#include "allfold/handles.hpp"
#include "array.hpp"

namespace allfold::python {

/// One buffer of a collective: an array, or for minloc and maxloc a tuple of values and indices,
/// which travel as pairs.
class Operand {
 public:
  /// For an argument that is insignificant on this rank.
  Operand() = default;
  Operand(nanobind::handle object, const char* name, Access access, bool is_pairs = false);

  [[nodiscard]] void* data() { return is_pairs() ? pairs_.data() : values_.data(); }
  [[nodiscard]] std::size_t count() const { return values_.count(); }
  [[nodiscard]] AnyType type() const;
  void require_type_of(const Operand& data) const;

  /// Reads the argument again, for a persistent call. Throws unless its items are where they were.
  void refresh();
  /// Call it once the items are written. It does nothing to an input.
  void commit() const;

 private:
  [[nodiscard]] bool is_pairs() const { return indices_.type() != Scalar::none; }
  [[nodiscard]] Element element() const { return {values_.type(), indices_.type()}; }
  void copy_pairs(Access direction) const;

  nanobind::object object_;
  const char* name_ = nullptr;
  Access access_ = Access::read;
  Array values_;
  Array indices_;
  mutable std::vector<std::byte> pairs_;
};

}  // namespace allfold::python
