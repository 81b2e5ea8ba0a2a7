#include <algorithm>
#include <map>

#include "io/format.hpp"
#include "io/netcdf/companions.hpp"
#include "io/netcdf/netcdf.hpp"
#include "io/netcdf/stored_values.hpp"
#include "io/pending_file.hpp"
#include "io/tiles.hpp"
#include "io/words.hpp"

namespace allfold::io {
namespace netcdf {
namespace {

/// Attributes that hold for the model's stored values only.
constexpr std::string_view outdated =
    "_FillValue missing_value scale_factor add_offset _Unsigned valid_min valid_max valid_range "
    "actual_range unpacked_valid_range ancillary_variables";

/// Global attributes that hold for the model's times only.
constexpr std::string_view dated =
    "time_coverage_start time_coverage_end time_coverage_duration time_coverage_resolution";

void copy_attributes(Variable from, Variable to, auto is_wanted) {
  for (const Attribute& attribute : from.attributes()) {
    if (attribute.type > NC_STRING || !is_wanted(attribute.name)) continue;
    check(ALLFOLD_NC(nc_copy_att)(from.group, from.id, attribute.name.c_str(), to.group, to.id));
  }
}

void put_text(Variable owner, const char* name, const std::string& text) {
  check(ALLFOLD_NC(nc_put_att_text)(owner.group, owner.id, name, text.size(), text.data()));
}

/// Copies attributes, but names no variable that the result lacks.
void describe_like(Variable from, Variable to, const Companions& companions, auto is_wanted) {
  copy_attributes(from, to, [&](const std::string& name) {
    if (!is_wanted(name)) return false;
    const std::optional<std::string> text = companions.revised(from, name);
    if (text && !text->empty()) put_text(to, name.c_str(), *text);
    return !text;
  });
}

void put_numbers(Variable to, const Shape& shape, const std::vector<double>& numbers) {
  check(ALLFOLD_NC(nc_put_vara)(to.group, to.id, Shape(shape.size()).data(), shape.data(),
                                numbers.data()));
}

/// The variable's `cell_methods`, followed by `method` over each time that is now a span.
std::string cell_methods_of(Variable source, const Companions& companions,
                            const std::string& method) {
  std::string methods = source.text("cell_methods");
  for (const TimeSpan& span : companions.spans()) {
    const std::string entry = span.time.name + ": " + method;
    const bool is_axis = span.time.names_its_axis || span.time.axes.empty();
    if (is_axis && !methods.ends_with(entry)) methods += (methods.empty() ? "" : " ") + entry;
  }
  return methods;
}

void copy_values(Variable from, Variable to) {
  const Tiling tiles{from.shape(), {.c = true}, Count{std::size_t{1} << 18}};
  std::vector<std::byte> bytes;
  for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
    const auto [start, shape] = tiles[tile];
    bytes.assign((cell_count(shape) * size_of_type(from.type())).value(), {});
    read_stored(from, {start, shape}, bytes);
    const int status =
        ALLFOLD_NC(nc_put_vara)(to.group, to.id, start.data(), shape.data(), bytes.data());
    if (from.type() == NC_STRING) {
      ALLFOLD_NC(nc_free_string)(cell_count(shape).value(), reinterpret_cast<char**>(bytes.data()));
    }
    check(status);
  }
}

/// The model's family of formats, if that has the type and the name allows it.
int mode_for(const std::string& path, const Dataset& model, nc_type type) {
  if (extension_of(path) == ".nc4") return NC_NETCDF4;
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
    const Companions companions{
        source, result_coordinates(source, description.variable, description.sources)};
    int old_mode = 0;
    check(ALLFOLD_NC(nc_set_fill)(dataset_.id(), NC_NOFILL, &old_mode));
    copy_attributes({model.id()}, {dataset_.id()}, [&](std::string_view name) {
      return name != "history" && name != "_NCProperties" &&
             (companions.spans().empty() || !has_word(dated, name));
    });
    const std::string history = Variable{model.id()}.text("history");
    put_text({dataset_.id()}, "history",
             description.history + (history.empty() ? "" : "\n") + history);

    std::vector<std::pair<Variable, Variable>> copies;
    for (const auto& [name, companion] : companions.unchanged()) {
      copies.emplace_back(companion, define(name, companion.type(), axes_like(companion)));
      // Old files may have a fill value of another type, which the library no longer writes.
      const bool fill_fits =
          companion.attribute("_FillValue").value_or(Attribute{}).type == companion.type();
      describe_like(companion, copies.back().second, companions, [&](std::string_view attribute) {
        return fill_fits || attribute != "_FillValue";
      });
    }
    // These come first, so that no name that is made up for a span's bounds can be one of theirs.
    const std::vector<int> axes = axes_like(source);
    std::vector<std::pair<Variable, Variable>> spans;
    for (const TimeSpan& span : companions.spans()) spans.push_back(define_span(span, companions));
    // Only the last variable of a classic file may pass 4 GiB.
    result_ = define(source.name() + (description.is_index ? "_index" : ""), type, axes);
    describe_result(source, companions, description);
    check(ALLFOLD_NC(nc_enddef)(dataset_.id()));

    for (const auto& [from, to] : copies) copy_values(from, to);
    for (std::size_t index = 0; index < spans.size(); ++index) {
      const TimeSpan& span = companions.spans()[index];
      Shape shape = span.time.shape();
      put_numbers(spans[index].first, shape, span.middles());
      shape.push_back(2);
      put_numbers(spans[index].second, shape, span.bounds);
    }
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
  std::vector<int> axes_like(Variable variable) {
    std::vector<int> ids;
    for (const Dimension& dimension : variable.dimensions()) {
      const auto [known, is_new] = dimensions_.emplace(dimension.id, 0);
      if (is_new) {
        known->second =
            define_axis(dimension.name, dimension.is_unlimited ? NC_UNLIMITED : dimension.length);
      }
      ids.push_back(known->second);
    }
    return ids;
  }

  /// Under a longer name, if that one is taken.
  int define_axis(std::string name, std::size_t length) {
    int id = 0;
    while (ALLFOLD_NC(nc_inq_dimid)(dataset_.id(), name.c_str(), &id) == NC_NOERR) name += '_';
    check(ALLFOLD_NC(nc_def_dim)(dataset_.id(), name.c_str(), length, &id));
    return id;
  }

  Variable define(const std::string& name, nc_type type, const std::vector<int>& axes) {
    Variable defined{dataset_.id()};
    check(ALLFOLD_NC(nc_def_var)(defined.group, name.c_str(), type, narrow<int>(axes.size()),
                                 axes.data(), &defined.id));
    return defined;
  }

  /// Gives the time and its bounds. They are doubles, as a middle need not be a whole number.
  std::pair<Variable, Variable> define_span(const TimeSpan& span, const Companions& companions) {
    const Variable source = span.time.variable;
    std::vector<int> axes = axes_like(source);
    const Variable time = define(span.time.name, NC_DOUBLE, axes);
    describe_like(source, time, companions, [](std::string_view name) {
      return !has_word(outdated, name) && !has_word("point_spacing delta_t avg_period", name);
    });
    const std::optional<Variable> old_bounds = bounds_of(source);
    std::string name = old_bounds ? old_bounds->name() : span.time.name + "_bnds";
    while (find_variable(dataset_.id(), name)) name += '_';
    axes.push_back(old_bounds ? axes_like(*old_bounds).back() : define_axis("bnds", 2));
    put_text(time, source.attribute("climatology") ? "climatology" : "bounds", name);
    return {time, define(name, NC_DOUBLE, axes)};
  }

  void describe_result(Variable source, const Companions& companions,
                       const Description& description) {
    describe_like(source, result_, companions, [&](std::string_view name) {
      if (name == "units" || name == "standard_name") return !description.method.empty();
      return description.is_index ? is_reference(name) : !has_word(outdated, name);
    });
    if (!description.method.empty()) {
      const std::string methods = cell_methods_of(source, companions, description.method);
      if (!methods.empty()) put_text(result_, "cell_methods", methods);
    }
    if (description.is_index) put_text(result_, "long_name", "position of the winning file");
    if (!description.fill) return;
    for (const char* name : {"_FillValue", "missing_value"}) {
      if (name[0] != '_' && !source.attribute(name)) continue;
      check(ALLFOLD_NC(nc_put_att)(result_.group, result_.id, name, result_.type(), 1,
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
  const auto model = about_file("its model " + description.sources.front(), [&] {
    return std::make_unique<netcdf::Dataset>(description.sources.front());
  });
  const nc_type type = netcdf::netcdf_type_for(array.type);
  auto writer = std::make_unique<netcdf::NetcdfWriter>(path, netcdf::mode_for(path, *model, type),
                                                       data_size(array));
  writer->describe(*model, type, description);
  return writer;
}

}  // namespace allfold::io
