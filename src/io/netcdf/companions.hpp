#pragma once

#include <map>
#include <optional>
#include <string>

#include "io/netcdf/result_coordinates.hpp"

namespace allfold::io::netcdf {

/// Whether an attribute's words name other variables that describe its own.
bool is_reference(std::string_view attribute);

/// The variables of the first file that describe a result, and those that describe them.
class Companions {
 public:
  Companions(Variable source, ResultCoordinates coordinates);

  /// By name. They hold for the result as they are.
  [[nodiscard]] const std::map<std::string, Variable>& unchanged() const { return unchanged_; }
  [[nodiscard]] const std::vector<TimeSpan>& spans() const { return coordinates_.spans; }
  /// The text that takes the place of an attribute, if it names a variable that the result lacks or
  /// has in another group. An empty one drops the attribute.
  [[nodiscard]] std::optional<std::string> revised(Variable owner,
                                                   const std::string& attribute) const;

 private:
  void collect(Variable described);
  [[nodiscard]] bool is_spanned(Variable variable) const;
  [[nodiscard]] bool is_of_first_file_only(Variable variable) const;

  Variable source_;
  ResultCoordinates coordinates_;
  std::vector<Coordinate> source_coordinates_;
  std::map<std::string, Variable> unchanged_;
};

}  // namespace allfold::io::netcdf
