#include "io/netcdf/companions.hpp"

#include <algorithm>

#include "io/words.hpp"

namespace allfold::io::netcdf {

bool is_reference(std::string_view attribute) {
  return has_word("coordinates grid_mapping bounds climatology edges formula_terms cell_measures",
                  attribute);
}

Companions::Companions(Variable source, ResultCoordinates coordinates)
    : source_{source},
      coordinates_{std::move(coordinates)},
      source_coordinates_{coordinates_of(source)} {
  collect(source);
}

void Companions::collect(Variable described) {
  std::vector<std::string> names;
  for (const Attribute& attribute : described.attributes()) {
    if (!is_reference(attribute.name)) continue;
    std::ranges::copy(words_in(described.text(attribute.name), " :,\t\n"),
                      std::back_inserter(names));
  }
  for (const Dimension& dimension : described.dimensions()) names.push_back(dimension.name);
  for (const std::string& name : names) {
    const std::optional<Variable> found = find_variable(described.group, name);
    if (!found || found->name() == source_.name() || found->type() > NC_STRING ||
        is_spanned(*found) || is_of_first_file_only(*found)) {
      continue;
    }
    if (unchanged_.emplace(found->name(), *found).second) collect(*found);
  }
}

bool Companions::is_spanned(Variable variable) const {
  return std::ranges::any_of(spans(),
                             [&](const TimeSpan& span) { return span.time.variable == variable; });
}

bool Companions::is_of_first_file_only(Variable variable) const {
  if (std::ranges::count(coordinates_.dropped, variable) != 0) return true;
  const std::vector<Dimension> dimensions = variable.dimensions();
  if (const auto folded = coordinates_.folded_dimension;
      folded && std::ranges::count(dimensions, *folded, &Dimension::id) != 0) {
    return true;
  }
  // The other coordinates were found equal in all files, and so their bounds are taken to be.
  for (const Coordinate& coordinate : source_coordinates_) {
    if (coordinate.variable == variable) return false;
    if (!is_spanned(coordinate.variable) && coordinate.variable.text("bounds") == variable.name()) {
      return false;
    }
  }
  return std::ranges::any_of(spans(), [&](const TimeSpan& span) {
    const Variable time = span.time.variable;
    return bounds_of(time) == variable || time.text("edges") == variable.name() ||
           (span.time.names_its_axis &&
            std::ranges::count(dimensions, time.dimensions().front().id, &Dimension::id) != 0);
  });
}

std::optional<std::string> Companions::revised(Variable owner, const std::string& attribute) const {
  if (!is_reference(attribute)) return std::nullopt;
  std::string text;
  bool is_changed = false;
  for (const std::string& word : words_in(owner.text(attribute))) {
    const std::optional<Variable> named = find_variable(owner.group, word);
    const bool is_lost =
        named && *named != source_ && !is_spanned(*named) && !unchanged_.contains(named->name());
    // Only a list still means something without one of its names.
    if (is_lost && attribute != "coordinates") return "";
    is_changed = is_changed || is_lost || (named && named->name() != word);
    if (!is_lost) text += (text.empty() ? "" : " ") + (named ? named->name() : word);
  }
  return is_changed ? std::optional{text} : std::nullopt;
}

}  // namespace allfold::io::netcdf
