#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "io/format.hpp"
#include "io/netcdf/companions.hpp"
#include "io/netcdf/filter.hpp"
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
                            const std::string& method, const std::optional<std::string>& over) {
  std::string methods = source.text("cell_methods");
  const auto add = [&](const std::string& axis) {
    const std::string entry = axis + ": " + method;
    if (!methods.ends_with(entry)) methods += (methods.empty() ? "" : " ") + entry;
  };
  for (const TimeSpan& span : companions.spans()) {
    const bool is_axis = span.time.names_its_axis || span.time.axes.empty();
    if (is_axis && span.time.name != over) add(span.time.name);
  }
  if (over) add(*over);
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

/// The model's family of formats, if that can hold the results and the name allows it.
int mode_for(const std::string& path, const Dataset& model, const Description& description) {
  if (extension_of(path) == ".nc4" || description.deflate_level > 0 || description.error_bound)
    return NC_NETCDF4;
  const int format = model.format();
  if (format == NC_FORMAT_CDF5) return NC_64BIT_DATA;
  if (format != NC_FORMAT_CLASSIC && format != NC_FORMAT_64BIT_OFFSET) return NC_NETCDF4;
  const auto fits = [&](const ResultVariable& result) {
    // Only the last variable of a classic file may pass 4 GiB.
    constexpr Bytes most{(std::size_t{1} << 32) - 4};
    return netcdf_type_for(result.array.type) <= NC_DOUBLE &&
           (&result == &description.variables.back() || data_size(result.array) <= most);
  };
  return std::ranges::all_of(description.variables, fits) ? NC_64BIT_OFFSET : NC_NETCDF4;
}

std::string path_to_create(PendingFile& pending, int mode, Bytes size) {
  // The library gives this space back, but HDF5 would not name a lack of it.
  pending.reserve(size);
  // HDF5 cannot open a file that has no name.
  return mode == NC_NETCDF4 ? pending.named_path() : pending.path();
}

/// One group of the file. It has all that describes its results, wherever the model has that.
class ResultGroup {
 public:
  ResultGroup(int id, const Description& description) : id_{id}, description_{description} {}

  /// Keeps a result's name from the variables that describe results.
  void reserve(Variable source) { names_.insert(result_name(source)); }

  void define_companions(Variable source, const Companions& companions) {
    for (const auto& [name, companion] : companions.unchanged()) define_copy(companion, companions);
    axes_like(source);
  }

  void define_copy(Variable from, const Companions& companions) {
    if (!names_.insert(from.name()).second) return;
    copies_.emplace_back(from, define(from.name(), from.type(), axes_like(from)));
    // Old files may have a fill value of another type, which the library no longer writes.
    const bool fill_fits = from.attribute("_FillValue").value_or(Attribute{}).type == from.type();
    describe_like(from, copies_.back().second, companions,
                  [&](std::string_view name) { return fill_fits || name != "_FillValue"; });
  }

  /// After all companions, so that no name that is made up for a span's bounds can be one of
  /// theirs.
  void define_spans(const Companions& companions) {
    for (const TimeSpan& span : companions.spans()) {
      if (names_.insert(span.time.name).second) define_span(span, companions);
    }
  }

  Variable define_result(Variable source, const Companions& companions,
                         const ResultVariable& result) {
    const Variable defined =
        define(result_name(source), netcdf_type_for(result.array.type), axes_like(source));
    describe_result(source, defined, companions, result.fill);
    return defined;
  }

  /// Once all is defined.
  void write_companions() const {
    for (const auto& [from, to] : copies_) copy_values(from, to);
    for (const auto& [variable, shape, values] : numbers_) put_numbers(variable, shape, values);
  }

 private:
  struct Numbers {
    Variable variable;
    Shape shape;
    std::vector<double> values;
  };

  [[nodiscard]] std::string result_name(Variable source) const {
    return source.name() + (description_.is_index ? "_index" : "");
  }

  [[nodiscard]] std::size_t length_of(const Dimension& dimension) const {
    return dimension.name == description_.over ? 1 : dimension.length;
  }

  std::vector<int> axes_like(Variable variable) {
    std::vector<int> ids;
    for (const Dimension& dimension : variable.dimensions()) {
      const auto [known, is_new] = dimensions_.emplace(dimension.id, 0);
      if (is_new) {
        known->second = define_axis(dimension.name,
                                    dimension.is_unlimited ? NC_UNLIMITED : length_of(dimension));
      }
      ids.push_back(known->second);
    }
    return ids;
  }

  /// Under a longer name, if that one is taken.
  int define_axis(std::string name, std::size_t length) {
    int id = 0;
    while (!axis_names_.insert(name).second) name += '_';
    check(ALLFOLD_NC(nc_def_dim)(id_, name.c_str(), length, &id));
    return id;
  }

  Variable define(const std::string& name, nc_type type, const std::vector<int>& axes) const {
    Variable defined{id_};
    check(ALLFOLD_NC(nc_def_var)(defined.group, name.c_str(), type, narrow<int>(axes.size()),
                                 axes.data(), &defined.id));
    return defined;
  }

  /// The time and its bounds are doubles, as a middle need not be a whole number.
  void define_span(const TimeSpan& span, const Companions& companions) {
    const Variable source = span.time.variable;
    std::vector<int> axes = axes_like(source);
    const Variable time = define(span.time.name, NC_DOUBLE, axes);
    describe_like(source, time, companions, [](std::string_view name) {
      return !has_word(outdated, name) && !has_word("point_spacing delta_t avg_period", name);
    });
    const std::optional<Variable> old_bounds = bounds_of(source);
    std::string name = old_bounds ? old_bounds->name() : span.time.name + "_bnds";
    while (!names_.insert(name).second) name += '_';
    axes.push_back(old_bounds ? axes_like(*old_bounds).back() : define_axis("bnds", 2));
    put_text(time, source.attribute("climatology") ? "climatology" : "bounds", name);
    Shape shape;
    for (const Dimension& dimension : source.dimensions()) shape.push_back(length_of(dimension));
    numbers_.push_back({time, shape, span.middles()});
    shape.push_back(2);
    numbers_.push_back({define(name, NC_DOUBLE, axes), shape, span.bounds});
  }

  void describe_result(Variable source, Variable result, const Companions& companions,
                       const std::optional<Cells>& fill) const {
    const std::string& method = description_.method;
    describe_like(source, result, companions, [&](std::string_view name) {
      if (name == "units" || name == "standard_name") return !method.empty();
      return description_.is_index ? is_reference(name) : !has_word(outdated, name);
    });
    if (const std::string units = source.text("units");
        !units.empty() && (method == "variance" || method == "standard_deviation")) {
      // A spread of dates is a length of time.
      const std::string unit = units.substr(0, units.find(" since "));
      put_text(result, "units", method == "variance" ? "(" + unit + ")^2" : unit);
    }
    if (!method.empty()) {
      const std::string methods = cell_methods_of(source, companions, method, description_.over);
      if (!methods.empty()) put_text(result, "cell_methods", methods);
    }
    if (description_.is_index) {
      put_text(result, "long_name",
               description_.over ? "winning position along " + *description_.over
                                 : "position of the winning file");
    }
    if (!fill) return;
    for (const char* name : {"_FillValue", "missing_value"}) {
      if (name[0] != '_' && !source.attribute(name)) continue;
      check(ALLFOLD_NC(nc_put_att)(result.group, result.id, name, result.type(), 1,
                                   fill->bytes().data()));
    }
  }

  int id_;
  const Description& description_;
  std::map<int, int> dimensions_;  ///< From the model's identifiers to this file's.
  std::set<std::string> axis_names_;
  std::set<std::string> names_;
  std::vector<std::pair<Variable, Variable>> copies_;
  std::vector<Numbers> numbers_;
};

void define_storage(Variable variable, const ResultVariable& result,
                    const Description& description) {
  const bool is_filtered = description.error_bound && is_inexact(result.array.type);
  const bool is_deflated = description.deflate_level > 0 && !is_filtered;
  if (result.array.shape.empty() || cell_count(result.array.shape).is_zero() ||
      !(is_filtered || is_deflated || result.keeps_chunks)) {
    return;
  }
  const auto [group, id] = variable;
  check(ALLFOLD_NC(nc_def_var_chunking)(group, id, NC_CHUNKED, result.chunk.data()));
  // Each chunk is written once, so a larger cache would only hold memory.
  check(ALLFOLD_NC(nc_set_var_chunk_cache)(group, id, std::size_t{256} << 10, 101, 1));
  if (is_deflated)
    check(ALLFOLD_NC(nc_def_var_deflate)(group, id, 1, 1, description.deflate_level));
  if (!is_filtered) return;
  // The filter keeps the fill value exact, but learns of it only if filling is on.
  check(ALLFOLD_NC(nc_def_var_fill)(group, id, NC_FILL,
                                    result.fill ? result.fill->bytes().data() : nullptr));
  define_filter(group, id, *description.error_bound);
}

/// The file's group that has the path of one of the model's. A new one gets that one's attributes.
int group_like(int model, int root) {
  int parent = 0;
  if (ALLFOLD_NC(nc_inq_grp_parent)(model, &parent) != NC_NOERR) return root;
  const int around = group_like(parent, root);
  std::array<char, NC_MAX_NAME + 1> name{};
  check(ALLFOLD_NC(nc_inq_grpname)(model, name.data()));
  int group = 0;
  if (ALLFOLD_NC(nc_inq_grp_ncid)(around, name.data(), &group) == NC_NOERR) return group;
  check(ALLFOLD_NC(nc_def_grp)(around, name.data(), &group));
  copy_attributes({model}, {group}, [](std::string_view /*name*/) { return true; });
  return group;
}

class NetcdfWriter final : public ArrayWriter {
 public:
  NetcdfWriter(std::string path, int mode, Bytes size)
      : path_{std::move(path)},
        pending_{path_},
        dataset_{path_to_create(pending_, mode, size), mode} {}

  void describe(const Dataset& model, const Description& description) {
    int old_mode = 0;
    check(ALLFOLD_NC(nc_set_fill)(dataset_.id(), NC_NOFILL, &old_mode));
    std::vector<Variable> sources;
    std::vector<Companions> companions;
    std::map<std::string, ResultCoordinates> by_grid;
    for (const ResultVariable& result : description.variables) {
      const Variable source = sources.emplace_back(model.variable(result.source));
      const auto [known, is_new] = by_grid.try_emplace(grid_key_of(source));
      if (is_new)
        known->second =
            result_coordinates(source, result.source, description.sources, description.over);
      companions.emplace_back(source, known->second);
    }
    const std::size_t results = sources.size();
    for (const std::string& name : description.copied) {
      sources.push_back(model.variable(name));
      companions.emplace_back(sources.back(), ResultCoordinates{});
    }
    describe_file(model, description.history, std::ranges::any_of(companions, [](const auto& each) {
                    return !each.spans().empty();
                  }));

    const bool is_flat =
        std::ranges::count(sources, sources.front().group, &Variable::group) == std::ssize(sources);
    std::map<int, ResultGroup> groups;
    const auto group_of = [&](std::size_t number) -> ResultGroup& {
      const int group = sources[number].group;
      const int own = is_flat ? dataset_.id() : group_like(group, dataset_.id());
      return groups.try_emplace(group, own, description).first->second;
    };
    for (std::size_t at = 0; at < results; ++at) group_of(at).reserve(sources[at]);
    for (std::size_t at = 0; at < sources.size(); ++at) {
      group_of(at).define_companions(sources[at], companions[at]);
      if (at >= results) group_of(at).define_copy(sources[at], companions[at]);
    }
    for (std::size_t at = 0; at < results; ++at) group_of(at).define_spans(companions[at]);
    for (std::size_t at = 0; at < results; ++at) {
      const ResultVariable& result = description.variables[at];
      results_.push_back(group_of(at).define_result(sources[at], companions[at], result));
      if (dataset_.format() == NC_FORMAT_NETCDF4)
        define_storage(results_.back(), result, description);
    }
    check(ALLFOLD_NC(nc_enddef)(dataset_.id()));
    for (const auto& [id, group] : groups) group.write_companions();
  }

  void write(const Box& box, std::span<const std::byte> cells) override {
    const Variable result = results_.at(current_);
    about_file(path_, [&] {
      check(ALLFOLD_NC(nc_put_vara)(result.group, result.id, box.start.data(), box.shape.data(),
                                    cells.data()));
    });
  }

  void next_array() override { ++current_; }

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
  void describe_file(const Dataset& model, const std::string& step, bool has_new_times) {
    copy_attributes({model.id()}, {dataset_.id()}, [&](std::string_view name) {
      return name != "history" && name != "_NCProperties" &&
             !(has_new_times && has_word(dated, name));
    });
    const std::string history = Variable{model.id()}.text("history");
    put_text({dataset_.id()}, "history", step + (history.empty() ? "" : "\n") + history);
  }

  std::string path_;
  PendingFile pending_;
  Dataset dataset_;
  std::vector<Variable> results_;
  std::size_t current_ = 0;
};

}  // namespace
}  // namespace netcdf

std::unique_ptr<ArrayWriter> create_netcdf(const std::string& path,
                                           const Description& description) {
  return about_file(path, [&] {
    const auto model = about_file("its model " + description.sources.front(),
                                  [&] { return netcdf::open_shared(description.sources.front()); });
    Bytes size{1};
    if (description.deflate_level == 0 && !description.error_bound) {
      for (const ResultVariable& result : description.variables) size += data_size(result.array);
    }
    auto writer = std::make_unique<netcdf::NetcdfWriter>(
        path, netcdf::mode_for(path, *model, description), size);
    writer->describe(*model, description);
    return writer;
  });
}

}  // namespace allfold::io
