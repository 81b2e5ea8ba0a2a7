#pragma once

#include <map>
#include <span>

#include "io/netcdf/dataset.hpp"

namespace allfold::io::netcdf {

/// Memory for values of any of a file's types. It frees the strings and lists that the library
/// allocates when it reads them.
class Values {
 public:
  Values(int group, nc_type type, Count count);
  ~Values();
  Values(const Values&) = delete;
  Values& operator=(const Values&) = delete;

  [[nodiscard]] std::span<std::byte> bytes() { return bytes_; }

 private:
  int group_;
  nc_type type_;
  Count count_;
  int (*reclaim_)(int, nc_type, void*, std::size_t) = nullptr;
  std::vector<std::byte> bytes_;
};

Bytes size_in_memory(int group, nc_type type);
/// False if the type is, or contains, a string or a list.
bool has_fixed_size(int group, nc_type type);

/// Gives a new netCDF-4 file the groups, types, dimensions and global attributes of another.
class StructureCopy {
 public:
  StructureCopy(const Dataset& from, const Dataset& to);

  /// Of the original, outer ones first.
  [[nodiscard]] std::vector<int> groups() const;
  /// With its attributes.
  [[nodiscard]] Variable define(Variable original) const;

 private:
  void copy_groups(int from, int to);
  void copy_type(int from, nc_type type);
  void copy_fields(int from, nc_type type, std::size_t fields) const;
  void copy_dimensions(int from);
  void copy_attribute(Variable from, Variable to, const Attribute& attribute) const;
  void copy_attributes(Variable from, Variable to) const;
  [[nodiscard]] nc_type type_like(nc_type type) const;

  // From the original's identifiers to the copy's.
  std::map<int, int> groups_;
  std::map<nc_type, nc_type> types_;
  std::map<int, int> dimensions_;
};

}  // namespace allfold::io::netcdf
