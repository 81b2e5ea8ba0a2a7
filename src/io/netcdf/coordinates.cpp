#include "io/netcdf/coordinates.hpp"

#include <algorithm>
#include <cmath>

#include "io/netcdf/encoding.hpp"
#include "io/netcdf/stored_values.hpp"
#include "io/netcdf/units.hpp"
#include "io/words.hpp"

namespace allfold::io::netcdf {
namespace {

// Many files have these, and do not list them.
constexpr const char* usual_names =
    " lat lon latitude longitude Latitude Longitude LATITUDE LONGITUDE";

std::optional<Coordinate> coordinate_named(const std::string& path, Variable data) {
  const std::optional<Variable> found = find_variable(data.group, path);
  if (!found || *found == data || found->type() > NC_STRING) return std::nullopt;
  Coordinate coordinate{*found, found->name()};
  const std::vector<Dimension> axes = data.dimensions();
  std::vector<Dimension> own = found->dimensions();
  if (found->type() == NC_CHAR && !own.empty()) own.pop_back();
  for (const Dimension& dimension : own) {
    const auto axis = std::ranges::find(axes, dimension.id, &Dimension::id);
    if (axis == axes.end()) return std::nullopt;
    coordinate.axes.push_back(axis - axes.begin());
  }
  if (coordinate.is_text() && own.size() > 1) return std::nullopt;
  coordinate.names_its_axis = own.size() == 1 && own.front().name == coordinate.name;
  return coordinate;
}

bool is_time(const Coordinate& coordinate) {
  const Variable variable = coordinate.variable;
  return time_units_of(variable).has_epoch() || lower_case(variable.text("axis")) == "t" ||
         variable.text("standard_name") == "time" || lower_case(coordinate.name) == "time";
}

bool is_spatial(const Coordinate& coordinate) {
  const Variable variable = coordinate.variable;
  const std::string units = canonical_units(variable.text("units"));
  return (!units.empty() && seconds_in(units) == 0) || variable.attribute("positive") ||
         has_word("x y z", lower_case(variable.text("axis"))) ||
         has_word("x y z lat latitude lon longitude lev level plev depth height altitude",
                  lower_case(coordinate.name));
}

}  // namespace

Shape Coordinate::shape() const {
  Shape lengths = variable.shape();
  lengths.resize(axes.size());
  return lengths;
}

std::vector<Coordinate> coordinates_of(Variable data) {
  const std::vector<Dimension> dimensions = data.dimensions();
  std::vector<std::string> names;
  names.reserve(dimensions.size());
  for (const Dimension& dimension : dimensions) names.push_back(dimension.name);
  std::ranges::copy(words_in(data.text("coordinates") + usual_names, " ,\t\n"),
                    std::back_inserter(names));

  std::vector<Coordinate> found;
  for (const std::string& name : names) {
    const std::optional<Coordinate> coordinate = coordinate_named(name, data);
    if (coordinate && std::ranges::count(found, coordinate->name, &Coordinate::name) == 0) {
      found.push_back(*coordinate);
    }
  }
  const auto tells_places_apart = [&](std::size_t axis) {
    const bool is_time_axis = std::ranges::any_of(found, [&](const Coordinate& coordinate) {
      return coordinate.names_its_axis && coordinate.axes.front() == axis && is_time(coordinate);
    });
    return dimensions[axis].length > 1 && !is_time_axis &&
           lower_case(dimensions[axis].name) != "time";
  };
  for (Coordinate& coordinate : found) {
    if (is_time(coordinate)) {
      coordinate.role = coordinate.is_text() ? Role::label : Role::time;
    } else if (!is_spatial(coordinate) &&
               std::ranges::none_of(coordinate.axes, tells_places_apart)) {
      coordinate.role = Role::label;
    }
  }
  return found;
}

std::string grid_key_of(Variable data) {
  std::string key = fmt::format("{} {}\n{}\n{}\n", data.group, usual_names,
                                data.text("coordinates"), data.text("grid_mapping"));
  for (const Dimension& dimension : data.dimensions())
    key += fmt::format("{} {} ", dimension.id, dimension.name);
  // No variable is a coordinate of itself.
  const std::string name = data.name();
  const bool may_name_itself = key.find(name) != std::string::npos &&
                               std::ranges::count(words_in(key, " ,/\t\n"), name) != 0;
  return may_name_itself ? key + name : key;
}

std::optional<Variable> bounds_of(Variable coordinate) {
  Shape shape = coordinate.shape();
  shape.push_back(2);
  for (const char* attribute : {"bounds", "climatology"}) {
    const auto bounds = find_variable(coordinate.group, coordinate.text(attribute));
    if (bounds && bounds->shape() == shape && scalar_for(bounds->type()) != Scalar::none) {
      return bounds;
    }
  }
  return std::nullopt;
}

TimeUnits time_units_of(Variable variable) {
  return {variable.text("units"), variable.text("calendar")};
}

std::vector<double> read_numbers(Variable variable, const Box& box, const Alignment& alignment) {
  const Encoding encoding{variable, Encoding::Use::coordinate};
  const Box source = alignment.source_of(box, variable.shape());
  Cells cells{encoding.stored_type(), cell_count(box.shape)};
  Cells spare;
  Mask missing;
  read_stored(variable, source, cells.bytes());
  alignment.rearrange(source.shape, cells, spare);
  encoding.decode(cells, missing, spare);
  convert(cells, Scalar::float64, spare);
  std::vector<double> numbers(cells.as<double>().begin(), cells.as<double>().end());
  for (std::size_t at = 0; at < numbers.size(); ++at) {
    if (missing[at] != 0) numbers[at] = std::nan("");
  }
  return numbers;
}

std::vector<std::string> read_texts(const Coordinate& coordinate) {
  const Variable variable = coordinate.variable;
  const Box box = whole_of(variable.shape());
  std::vector<std::string> texts(cell_count(coordinate.shape()).value());
  if (texts.empty()) return texts;
  if (variable.type() == NC_STRING) {
    std::vector<char*> strings(texts.size());
    read_stored(variable, box, std::as_writable_bytes(std::span{strings}));
    std::ranges::transform(strings, texts.begin(),
                           [](const char* text) { return text == nullptr ? "" : text; });
    ALLFOLD_NC(nc_free_string)(strings.size(), strings.data());
    return texts;
  }
  std::string letters(cell_count(box.shape).value(), '\0');
  read_stored(variable, box, std::as_writable_bytes(std::span{letters}));
  const std::size_t length = letters.size() / texts.size();
  for (std::size_t at = 0; at < texts.size(); ++at) {
    texts[at] = letters.substr(at * length, length);
    texts[at].erase(texts[at].find_last_not_of(std::string_view{" \0", 2}) + 1);
  }
  return texts;
}

}  // namespace allfold::io::netcdf
