#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <span>
#include <vector>

#include "allfold/element.hpp"

namespace allfold::python {

enum class Access : bool { read, write };

/// The items of a Python array, in row-major order and without gaps, for the length of one call.
/// If the array is not laid out so, this is a copy, and `commit` writes it back.
class Array {
 public:
  /// For an argument that is insignificant on this rank.
  Array() = default;
  /// `name` is the argument's, for messages.
  Array(nanobind::handle object, const char* name, Access access);

  [[nodiscard]] void* data() const { return items_.is_valid() ? items_.data() : nullptr; }
  [[nodiscard]] std::size_t count() const { return items_.size(); }
  [[nodiscard]] std::size_t item_size() const { return items_.itemsize(); }
  [[nodiscard]] Scalar type() const { return type_; }
  [[nodiscard]] std::vector<std::size_t> shape() const;
  [[nodiscard]] std::span<const std::byte> bytes() const;

  /// Call it once the items are written.
  void commit() const;

 private:
  bool take(nanobind::handle object, Access access);
  void require_reachable(const char* name) const;

  nanobind::ndarray<> items_;
  Scalar type_ = Scalar::none;
  nanobind::object commit_;
};

}  // namespace allfold::python
