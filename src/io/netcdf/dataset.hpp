#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/array.hpp"
#include "io/netcdf/library.hpp"

namespace allfold::io::netcdf {

struct Attribute {
  std::string name;
  nc_type type = NC_NAT;
  std::size_t length = 0;
};

struct Dimension {
  int id = 0;
  std::string name;
  std::size_t length = 0;
  bool is_unlimited = false;
};

/// A variable of an open file, or with `NC_GLOBAL` the owner of a group's own attributes.
struct Variable {
  int group = 0;
  int id = NC_GLOBAL;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] nc_type type() const;
  [[nodiscard]] std::vector<Dimension> dimensions() const;
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] std::vector<Attribute> attributes() const;
  [[nodiscard]] std::optional<Attribute> attribute(const std::string& name) const;
  /// Empty if the attribute is absent or holds numbers.
  [[nodiscard]] std::string text(const std::string& name) const;
  /// An attribute's numbers, which some writers give as text. Empty if it is absent.
  [[nodiscard]] std::vector<long double> numbers(const std::string& name) const;

  friend bool operator==(Variable, Variable) = default;
};

/// An open file.
class Dataset {
 public:
  /// Opens a local file to read.
  explicit Dataset(const std::string& path);
  /// Creates a file in the format that `mode` names.
  Dataset(const std::string& path, int mode);
  ~Dataset();
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;

  [[nodiscard]] int id() const { return id_; }
  [[nodiscard]] int format() const;
  /// By a name such as "sst" or "ocean/sst". The error lists the file's variables.
  [[nodiscard]] Variable variable(const std::optional<std::string>& name) const;
  void close();

 private:
  Dataset() = default;

  int id_ = -1;
};

/// Opens a file to read, or shares it with those who have it open. It caches at most one small
/// chunk of each variable.
std::shared_ptr<const Dataset> open_shared(const std::string& path);

std::vector<Variable> variables_in(int group);

struct NamedVariable {
  std::string path;  ///< Such as "sst" or "ocean/sst".
  Variable variable;
};

/// Of the group, and of all groups within it.
std::vector<NamedVariable> variables_under(int group);
/// As a list for a message.
std::string names_of(const std::vector<NamedVariable>& variables);

/// Which of the variable's axes has that dimension, if any. Throws if several have.
std::optional<std::size_t> axis_of(Variable variable, const std::optional<std::string>& dimension);

/// Follows a path such as "/grid/lat" or "../lat". A bare name is looked for in `group`, and then
/// in the groups around it.
std::optional<Variable> find_variable(int group, const std::string& name);

/// `Scalar::none` for text and for types of the file's own.
Scalar scalar_for(nc_type type);
/// `NC_NAT` if netCDF has no such type.
nc_type netcdf_type_for(Scalar type);
Bytes size_of_type(nc_type type);

}  // namespace allfold::io::netcdf
