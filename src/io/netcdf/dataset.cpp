#include "io/netcdf/dataset.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <utility>

#include "io/cell_types.hpp"
#include "io/cells.hpp"
#include "io/file.hpp"
#include "io/netcdf/classic_header.hpp"
#include "io/netcdf/classic_size.hpp"
#include "io/words.hpp"

namespace allfold::io::netcdf {
namespace {

using Name = std::array<char, NC_MAX_NAME + 1>;

constexpr auto number_types = std::to_array<std::pair<nc_type, Scalar>>({
    {NC_BYTE, Scalar::int8},
    {NC_SHORT, Scalar::int16},
    {NC_INT, Scalar::int32},
    {NC_INT64, Scalar::int64},
    {NC_UBYTE, Scalar::uint8},
    {NC_USHORT, Scalar::uint16},
    {NC_UINT, Scalar::uint32},
    {NC_UINT64, Scalar::uint64},
    {NC_FLOAT, Scalar::float32},
    {NC_DOUBLE, Scalar::float64},
    {NC_BYTE, Scalar::boolean},
});

/// Calls one of the functions that give a count and then a list of identifiers.
std::vector<int> identifiers(int (*inquire)(int, int*, int*), int group) {
  int count = 0;
  check(inquire(group, &count, nullptr));
  std::vector<int> found(count);
  check(inquire(group, &count, found.data()));
  return found;
}

std::vector<int> groups_from(int group) {
  std::vector<int> groups{group};
  while (ALLFOLD_NC(nc_inq_grp_parent)(groups.back(), &group) == NC_NOERR) groups.push_back(group);
  return groups;
}

/// The dimensions that were asked for, of each file that is open to read. To find the length of an
/// unlimited one, the library visits every variable.
std::map<int, std::map<int, Dimension>>& known_dimensions() {
  static std::map<int, std::map<int, Dimension>> by_file;
  return by_file;
}

Dimension dimension_of(int group, int id) {
  const std::vector<int> groups = groups_from(group);
  const auto known = known_dimensions().find(groups.back());
  const bool is_constant = known != known_dimensions().end();
  if (is_constant && known->second.contains(id)) return known->second.at(id);
  Name name{};
  std::size_t length = 0;
  check(ALLFOLD_NC(nc_inq_dim)(group, id, name.data(), &length));
  const bool is_unlimited = std::ranges::any_of(groups, [&](int around) {
    return std::ranges::count(identifiers(ALLFOLD_NC(nc_inq_unlimdims), around), id) != 0;
  });
  Dimension dimension{id, name.data(), length, is_unlimited};
  if (is_constant) known->second.emplace(id, dimension);
  return dimension;
}

void list_variables(int group, const std::string& prefix, std::vector<NamedVariable>& names) {
  for (const Variable variable : variables_in(group))
    names.push_back({prefix + variable.name(), variable});
  for (const int child : identifiers(ALLFOLD_NC(nc_inq_grps), group)) {
    Name name{};
    check(ALLFOLD_NC(nc_inq_grpname)(child, name.data()));
    list_variables(child, prefix + name.data() + '/', names);
  }
}

/// Holds for files that are opened meanwhile. Larger chunks bypass the cache, and without one the
/// library would read a small chunk row by row.
class SmallChunkCaches {
 public:
  SmallChunkCaches() {
    ALLFOLD_NC(nc_get_chunk_cache)(&bytes_, &slots_, &preemption_);
    ALLFOLD_NC(nc_set_chunk_cache)(std::size_t{256} << 10, 1, preemption_);
  }
  ~SmallChunkCaches() { ALLFOLD_NC(nc_set_chunk_cache)(bytes_, slots_, preemption_); }
  SmallChunkCaches(const SmallChunkCaches&) = delete;
  SmallChunkCaches& operator=(const SmallChunkCaches&) = delete;

 private:
  std::size_t bytes_ = 0;
  std::size_t slots_ = 0;
  float preemption_ = 0;
};

}  // namespace

std::string Variable::name() const {
  Name name{};
  check(ALLFOLD_NC(nc_inq_varname)(group, id, name.data()));
  return name.data();
}

nc_type Variable::type() const {
  nc_type type = NC_NAT;
  check(ALLFOLD_NC(nc_inq_vartype)(group, id, &type));
  return type;
}

std::vector<Dimension> Variable::dimensions() const {
  int count = 0;
  check(ALLFOLD_NC(nc_inq_varndims)(group, id, &count));
  std::vector<int> ids(count);
  check(ALLFOLD_NC(nc_inq_vardimid)(group, id, ids.data()));
  std::vector<Dimension> dimensions;
  dimensions.reserve(ids.size());
  for (const int dimension : ids) dimensions.push_back(dimension_of(group, dimension));
  return dimensions;
}

Shape Variable::shape() const {
  Shape shape;
  for (const Dimension& dimension : dimensions()) shape.push_back(dimension.length);
  return shape;
}

std::vector<Attribute> Variable::attributes() const {
  int count = 0;
  check(ALLFOLD_NC(nc_inq_varnatts)(group, id, &count));
  std::vector<Attribute> found;
  for (int number = 0; number < count; ++number) {
    Name name{};
    check(ALLFOLD_NC(nc_inq_attname)(group, id, number, name.data()));
    if (const auto named = attribute(name.data())) found.push_back(*named);
  }
  return found;
}

std::optional<Attribute> Variable::attribute(const std::string& name) const {
  Attribute found{name};
  const int status = ALLFOLD_NC(nc_inq_att)(group, id, name.c_str(), &found.type, &found.length);
  if (status == NC_ENOTATT) return std::nullopt;
  check(status);
  return found;
}

std::string Variable::text(const std::string& name) const {
  const Attribute found = attribute(name).value_or(Attribute{});
  std::string text;
  if (found.type == NC_CHAR) {
    text.resize(found.length);
    check(ALLFOLD_NC(nc_get_att_text)(group, id, name.c_str(), text.data()));
    text.erase(text.find_last_not_of('\0') + 1);
  } else if (found.type == NC_STRING) {
    std::vector<char*> lines(found.length);
    check(ALLFOLD_NC(nc_get_att_string)(group, id, name.c_str(), lines.data()));
    for (const char* line : lines) {
      if (line != nullptr) text.append(text.empty() ? "" : "\n").append(line);
    }
    ALLFOLD_NC(nc_free_string)(lines.size(), lines.data());
  }
  return text;
}

std::vector<long double> Variable::numbers(const std::string& name) const {
  const Attribute found = attribute(name).value_or(Attribute{});
  std::vector<long double> numbers;
  if (scalar_for(found.type) == Scalar::none) {
    for (const std::string& word : words_in(text(name), " ,")) {
      char* end = nullptr;
      const double number = std::strtod(word.c_str(), &end);
      if (end != word.c_str()) numbers.push_back(number);
    }
    return numbers;
  }
  Cells cells{scalar_for(found.type), Count{found.length}};
  if (found.length != 0)
    check(ALLFOLD_NC(nc_get_att)(group, id, name.c_str(), cells.bytes().data()));
  visit_cell_type(cells.type(), [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>)
      numbers.assign(cells.as<T>().begin(), cells.as<T>().end());
  });
  return numbers;
}

// It delegates, so that the destructor closes a file that is refused.
Dataset::Dataset(const std::string& path) : Dataset{} {
  // The library would fetch a URL. A canonical path starts with a slash, so it cannot be one.
  std::error_code error;
  const std::filesystem::path local = std::filesystem::canonical(path, error);
  if (error) fail(ErrorCode::io, "cannot open the file: {}", error.message());
  const Bytes start_of_data = check_classic_header(local);
  // A classic file is otherwise read 8 KiB at a time. Far more would slow the reading of its times.
  std::size_t block_size = std::size_t{32} << 10;
  const int status = ALLFOLD_NC(nc__open)(local.c_str(), NC_NOWRITE, &block_size, &id_);
  if (status != NC_NOERR) {
    fail(ErrorCode::io, "the file is truncated, damaged or not netCDF ({})",
         ALLFOLD_NC(nc_strerror)(status));
  }
  known_dimensions()[id_] = {};
  refuse_truncated(*this, start_of_data, File::open_to_read(local).size());
}

Dataset::Dataset(const std::string& path, int mode) {
  check(ALLFOLD_NC(nc_create)(path.c_str(), mode, &id_));
}

Dataset::~Dataset() {
  known_dimensions().erase(id_);
  if (id_ >= 0) ALLFOLD_NC(nc_close)(id_);
}

void Dataset::close() {
  known_dimensions().erase(id_);
  check(ALLFOLD_NC(nc_close)(std::exchange(id_, -1)));
}

int Dataset::format() const {
  int format = 0;
  check(ALLFOLD_NC(nc_inq_format)(id_, &format));
  return format;
}

Variable Dataset::variable(const std::optional<std::string>& name) const {
  if (name) {
    Variable found{id_};
    const std::size_t start = name->rfind('/') + 1;
    const std::string groups = name->substr(0, start);
    if ((start <= 1 ||
         ALLFOLD_NC(nc_inq_grp_full_ncid)(id_, groups.c_str(), &found.group) == NC_NOERR) &&
        ALLFOLD_NC(nc_inq_varid)(found.group, name->c_str() + start, &found.id) == NC_NOERR) {
      return found;
    }
  }
  fail(ErrorCode::io, "{}. The variables are: {}",
       name ? fmt::format("there is no variable '{}'", *name) : "this is netCDF: give --var NAME",
       names_of(variables_under(id_)));
}

std::shared_ptr<const Dataset> open_shared(const std::string& path) {
  static std::map<std::string, std::weak_ptr<const Dataset>> open;
  std::erase_if(open, [](const auto& entry) { return entry.second.expired(); });
  if (const auto found = open.find(path); found != open.end()) return found->second.lock();
  const SmallChunkCaches caches;
  auto dataset = std::make_shared<const Dataset>(path);
  open.emplace(path, dataset);
  return dataset;
}

std::vector<NamedVariable> variables_under(int group) {
  std::vector<NamedVariable> variables;
  list_variables(group, "", variables);
  return variables;
}

std::string names_of(const std::vector<NamedVariable>& variables) {
  std::string names;
  for (const NamedVariable& each : variables) names += (names.empty() ? "" : ", ") + each.path;
  return names.empty() ? "none" : names;
}

std::optional<std::size_t> axis_of(Variable variable, const std::optional<std::string>& dimension) {
  if (!dimension) return std::nullopt;
  const std::vector<Dimension> dimensions = variable.dimensions();
  const auto found = std::ranges::find(dimensions, *dimension, &Dimension::name);
  if (found == dimensions.end()) return std::nullopt;
  if (std::ranges::count(dimensions, *dimension, &Dimension::name) > 1) {
    fail(ErrorCode::io, "'{}' has the dimension '{}' more than once", variable.name(), *dimension);
  }
  return found - dimensions.begin();
}

std::vector<Variable> variables_in(int group) {
  std::vector<Variable> variables;
  for (const int id : identifiers(ALLFOLD_NC(nc_inq_varids), group))
    variables.push_back({group, id});
  return variables;
}

std::optional<Variable> find_variable(int group, const std::string& name) {
  if (const std::size_t slash = name.find('/'); slash != std::string::npos) {
    const std::vector<int> groups = groups_from(group);
    const std::string step = name.substr(0, slash);
    if (step.empty()) {
      group = groups.back();
    } else if (step == "..") {
      group = groups[std::min<std::size_t>(1, groups.size() - 1)];
    } else if (step != "." &&
               ALLFOLD_NC(nc_inq_grp_ncid)(group, step.c_str(), &group) != NC_NOERR) {
      return std::nullopt;
    }
    return find_variable(group, name.substr(slash + 1));
  }
  for (const int around : groups_from(group)) {
    Variable found{around};
    if (ALLFOLD_NC(nc_inq_varid)(around, name.c_str(), &found.id) == NC_NOERR) return found;
  }
  return std::nullopt;
}

Scalar scalar_for(nc_type type) {
  const auto* row = std::ranges::find(number_types, type, &std::pair<nc_type, Scalar>::first);
  return row == number_types.end() ? Scalar::none : row->second;
}

nc_type netcdf_type_for(Scalar type) {
  const auto* row = std::ranges::find(number_types, type, &std::pair<nc_type, Scalar>::second);
  return row == number_types.end() ? NC_NAT : row->first;
}

Bytes size_of_type(nc_type type) {
  if (type == NC_STRING) return Bytes{sizeof(char*)};
  return type == NC_CHAR ? Bytes{1} : cell_size(scalar_for(type));
}

}  // namespace allfold::io::netcdf
