#include <algorithm>
#include <set>

#include "io/file.hpp"
#include "io/netcdf/companions.hpp"
#include "io/netcdf/netcdf.hpp"
#include "io/words.hpp"

namespace allfold::io {
namespace netcdf {
namespace {

/// The coordinates, their bounds, the projections and so on, by group and identifier.
std::set<std::pair<int, int>> describing_variables(const std::vector<NamedVariable>& variables) {
  std::set<std::pair<int, int>> found;
  for (const auto& [path, variable] : variables) {
    const std::vector<Dimension> dimensions = variable.dimensions();
    if (!dimensions.empty() && dimensions.front().name == variable.name()) {
      found.emplace(variable.group, variable.id);
    }
    for (const Coordinate& coordinate : coordinates_of(variable)) {
      found.emplace(coordinate.variable.group, coordinate.variable.id);
    }
    for (const Attribute& attribute : variable.attributes()) {
      if (!is_reference(attribute.name)) continue;
      for (const std::string& name : words_in(variable.text(attribute.name), " :,\t\n")) {
        const std::optional<Variable> named = find_variable(variable.group, name);
        if (!named || *named == variable) continue;
        // A formula's terms may be data, such as the surface pressure.
        if (attribute.name == "formula_terms" && named->dimensions().size() > 2) continue;
        found.emplace(named->group, named->id);
      }
    }
  }
  return found;
}

}  // namespace
}  // namespace netcdf

DataVariables data_variables_of(const std::string& path, const std::optional<std::string>& over) {
  return about_file(path, [&] {
    const auto dataset = netcdf::open_shared(path);
    const std::vector<netcdf::NamedVariable> variables = netcdf::variables_under(dataset->id());
    const auto describing = netcdf::describing_variables(variables);
    DataVariables data;
    for (const auto& [name, variable] : variables) {
      if (describing.contains({variable.group, variable.id})) continue;
      if (netcdf::scalar_for(variable.type()) == Scalar::none) {
        data.not_numbers.push_back(name);
      } else {
        (over && !netcdf::axis_of(variable, over) ? data.constant : data.foldable).push_back(name);
      }
    }
    if (data.foldable.empty()) {
      fail(ErrorCode::io, "no data variable {}. The variables are: {}",
           over ? fmt::format("has the dimension '{}'", *over) : "holds numbers",
           netcdf::names_of(variables));
    }
    return data;
  });
}

}  // namespace allfold::io
