#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include "io/netcdf/dataset.hpp"
#include "io/netcdf/netcdf.hpp"
#include "io/pending_file.hpp"
#include "io/tiles.hpp"

namespace allfold::io {
namespace netcdf {
namespace {

/// Attributes whose words name other variables that describe this one.
constexpr auto references =
    std::to_array<std::string_view>({"coordinates", "grid_mapping", "bounds", "climatology",
                                     "edges", "formula_terms", "cell_measures"});

/// Attributes that hold for the model's stored values only.
constexpr auto outdated = std::to_array<std::string_view>(
    {"_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "valid_min",
     "valid_max", "valid_range", "actual_range", "unpacked_valid_range", "ancillary_variables"});

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

/// Adds the variables that describe `described`, and those that describe them.
void collect_companions(Variable described, std::map<std::string, Variable>& found) {
  std::string names;
  for (const std::string_view attribute : references)
    names += ' ' + described.text(std::string{attribute});
  std::ranges::replace(names, ':', ' ');
  std::vector<std::string> candidates;
  std::istringstream words{names};
  for (std::string word; words >> word;) candidates.push_back(word);
  for (const Dimension& dimension : described.dimensions()) candidates.push_back(dimension.name);
  for (const std::string& name : candidates) {
    const std::optional<Variable> companion = find_variable(described.group, name);
    if (companion && companion->type() <= NC_STRING && found.emplace(name, *companion).second) {
      collect_companions(*companion, found);
    }
  }
}

void copy_attributes(Variable from, Variable to, auto is_wanted) {
  for (const Attribute& attribute : from.attributes()) {
    if (attribute.type > NC_STRING || !is_wanted(attribute.name)) continue;
    check(ALLFOLD_NC(nc_copy_att)(from.group, from.id, attribute.name.c_str(), to.group, to.id));
  }
}

void put_text(Variable owner, const char* name, const std::string& text) {
  check(ALLFOLD_NC(nc_put_att_text)(owner.group, owner.id, name, text.size(), text.data()));
}

void copy_values(Variable from, Variable to) {
  const Tiling tiles{from.shape(), {.c = true}, Count{std::size_t{1} << 18}};
  std::vector<std::byte> bytes;
  for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
    const auto [start, shape] = tiles[tile];
    bytes.resize((cell_count(shape) * size_of_type(from.type())).value());
    check(ALLFOLD_NC(nc_get_vara)(from.group, from.id, start.data(), shape.data(), bytes.data()));
    const int status =
        ALLFOLD_NC(nc_put_vara)(to.group, to.id, start.data(), shape.data(), bytes.data());
    if (from.type() == NC_STRING) {
      ALLFOLD_NC(nc_free_string)(cell_count(shape).value(), reinterpret_cast<char**>(bytes.data()));
    }
    check(status);
  }
}

/// The model's family of formats, if that has the type.
int mode_for(const Dataset& model, nc_type type) {
  const int format = model.format();
  if (format == NC_FORMAT_CDF5) return NC_64BIT_DATA;
  const bool is_classic = format == NC_FORMAT_CLASSIC || format == NC_FORMAT_64BIT_OFFSET;
  return is_classic && type <= NC_DOUBLE ? NC_64BIT_OFFSET : NC_NETCDF4;
}

std::string path_to_create(PendingFile& pending, int mode, Bytes size) {
  // The library gives this space back, but HDF5 would not name a lack of it.
  pending.reserve(size);
  // HDF5 cannot open a file that has no name.
  return mode == NC_NETCDF4 ? pending.named_path() : pending.path();
}

class NetcdfWriter final : public ArrayWriter {
 public:
  NetcdfWriter(std::string path, int mode, Bytes size)
      : path_{std::move(path)},
        pending_{path_},
        dataset_{path_to_create(pending_, mode, size), mode} {}

  void describe(const Dataset& model, nc_type type, const Description& description) {
    const Variable source = model.variable(description.variable);
    int old_mode = 0;
    check(ALLFOLD_NC(nc_set_fill)(dataset_.id(), NC_NOFILL, &old_mode));
    copy_attributes({model.id()}, {dataset_.id()}, [](std::string_view name) {
      return name != "history" && name != "_NCProperties";
    });
    const std::string history = Variable{model.id()}.text("history");
    put_text({dataset_.id()}, "history",
             description.history + (history.empty() ? "" : "\n") + history);

    std::map<std::string, Variable> companions{{source.name(), source}};
    collect_companions(source, companions);
    companions.erase(source.name());
    std::vector<std::pair<Variable, Variable>> copies;
    for (const auto& [name, companion] : companions) {
      copies.emplace_back(companion, define(name, companion.type(), companion));
      // Old files may have a fill value of another type, which the library no longer writes.
      const bool fill_fits =
          companion.attribute("_FillValue").value_or(Attribute{}).type == companion.type();
      copy_attributes(companion, copies.back().second, [&](std::string_view attribute) {
        return fill_fits || attribute != "_FillValue";
      });
    }
    // Only the last variable of a classic file may pass 4 GiB.
    define_result(source, type, description);
    check(ALLFOLD_NC(nc_enddef)(dataset_.id()));
    for (const auto& [from, to] : copies) copy_values(from, to);
  }

  void write(const Box& box, std::span<const std::byte> cells) override {
    about_file(path_, [&] {
      check(ALLFOLD_NC(nc_put_vara)(result_.group, result_.id, box.start.data(), box.shape.data(),
                                    cells.data()));
    });
  }

  void finish() override {
    about_file(path_, [&] {
      dataset_.close();
      pending_.finish();
    });
  }

  void publish() override {
    about_file(path_, [&] { pending_.publish(); });
  }

 private:
  Variable define(const std::string& name, nc_type type, Variable shaped_like) {
    std::vector<int> ids;
    for (const Dimension& dimension : shaped_like.dimensions()) {
      const auto [known, is_new] = dimensions_.emplace(dimension.id, 0);
      if (is_new) {
        check(ALLFOLD_NC(nc_def_dim)(dataset_.id(), dimension.name.c_str(),
                                     dimension.is_unlimited ? NC_UNLIMITED : dimension.length,
                                     &known->second));
      }
      ids.push_back(known->second);
    }
    Variable defined{dataset_.id()};
    check(ALLFOLD_NC(nc_def_var)(defined.group, name.c_str(), type, narrow<int>(ids.size()),
                                 ids.data(), &defined.id));
    return defined;
  }

  void define_result(Variable source, nc_type type, const Description& description) {
    result_ = define(source.name() + (description.is_index ? "_index" : ""), type, source);
    copy_attributes(source, result_, [&](std::string_view name) {
      if (name == "units" || name == "standard_name") return description.keeps_units;
      return description.is_index ? is_among(references, name) : !is_among(outdated, name);
    });
    if (description.is_index) put_text(result_, "long_name", "position of the winning file");
    if (!description.fill) return;
    for (const char* name : {"_FillValue", "missing_value"}) {
      if (name[0] != '_' && !source.attribute(name)) continue;
      check(ALLFOLD_NC(nc_put_att)(result_.group, result_.id, name, type, 1,
                                   description.fill->bytes().data()));
    }
  }

  std::string path_;
  PendingFile pending_;
  Dataset dataset_;
  std::map<int, int> dimensions_;  ///< From the model's identifiers to this file's.
  Variable result_;
};

}  // namespace
}  // namespace netcdf

std::unique_ptr<ArrayWriter> create_netcdf(const std::string& path, const ArrayInfo& array,
                                           const Description& description) {
  const auto model = about_file("its model " + description.model, [&] {
    return std::make_unique<netcdf::Dataset>(description.model);
  });
  const nc_type type = netcdf::netcdf_type_for(array.type);
  auto writer = std::make_unique<netcdf::NetcdfWriter>(path, netcdf::mode_for(*model, type),
                                                       data_size(array));
  writer->describe(*model, type, description);
  return writer;
}

}  // namespace allfold::io
