#include "io/whole_file.hpp"

#include <algorithm>
#include <set>

#include "io/fill_value.hpp"
#include "io/format.hpp"
#include "io/netcdf/companions.hpp"
#include "io/netcdf/filter.hpp"
#include "io/netcdf/stored_bound.hpp"
#include "io/pending_file.hpp"
#include "io/words.hpp"

namespace allfold::io {
namespace netcdf {
namespace {

using VariableKey = std::pair<int, int>;

VariableKey key_of(Variable variable) { return {variable.group, variable.id}; }

bool is_float(Variable variable) {
  return variable.type() == NC_FLOAT || variable.type() == NC_DOUBLE;
}

bool is_coordinate_variable(Variable variable) {
  return std::ranges::count(variable.dimensions(), variable.name(), &Dimension::name) != 0;
}

/// The CF conventions know a place or a time by its units, and a class by its list of flags.
bool looks_like_label(Variable variable) {
  const std::string units = lower_case(variable.text("units"));
  return variable.attribute("axis") || variable.attribute("flag_values") ||
         variable.attribute("flag_masks") || has_word(units, "since") ||
         has_word(
             "degrees_north degree_north degrees_n degree_n degreesn degreen "
             "degrees_east degree_east degrees_e degree_e degreese degreee",
             units);
}

/// Says which variables have a bound, and which one.
class BoundChoice {
 public:
  BoundChoice(const Dataset& file, const std::vector<int>& groups,
              const std::vector<VariableBound>& bounds) {
    for (const int group : groups) {
      note_references({group});
      for (const Variable variable : variables_in(group)) {
        note_references(variable);
        if (is_coordinate_variable(variable)) coordinates_.insert(key_of(variable));
        if (looks_like_label(variable)) exact_unless_named_.insert(key_of(variable));
      }
    }
    for (const VariableBound& bound : bounds) {
      if (bound.variable.empty()) {
        general_ = bound;
        continue;
      }
      const VariableKey key = key_of(file.variable(bound.variable));
      if (coordinates_.contains(key) && bound.value != 0) {
        fail(ErrorCode::invalid_argument, "'{}' is a coordinate, and those stay exact",
             bound.variable);
      }
      if (!named_.emplace(key, bound).second) {
        fail(ErrorCode::invalid_argument, "'{}' is given two bounds", bound.variable);
      }
    }
  }

  /// Nothing for a variable that is not for Allfold's filter.
  [[nodiscard]] std::optional<VariableBound> of(Variable variable) const {
    const VariableKey key = key_of(variable);
    if (!is_float(variable) || coordinates_.contains(key)) return std::nullopt;
    if (named_.contains(key)) return named_.at(key);
    return exact_unless_named_.contains(key) ? std::nullopt : std::optional{general_};
  }

 private:
  void note_references(Variable owner) {
    for (const Attribute& attribute : owner.attributes()) {
      if (!is_reference(attribute.name) && !attribute.name.ends_with("_coordinates")) continue;
      // These also name fields in their own right, such as the surface pressure.
      auto& kept = has_word("formula_terms cell_measures", attribute.name) ? exact_unless_named_
                                                                           : coordinates_;
      for (const std::string& name : words_in(owner.text(attribute.name), " :,\t\n")) {
        const std::optional<Variable> named = find_variable(owner.group, name);
        if (named && *named != owner) kept.insert(key_of(*named));
      }
    }
  }

  std::set<VariableKey> coordinates_;
  std::set<VariableKey> exact_unless_named_;
  std::map<VariableKey, VariableBound> named_;
  VariableBound general_;
};

/// Gives the value that the filter will keep apart. HDF5's fill value needs no attribute, so where
/// the variable has only a `missing_value`, that can serve.
double choose_fill(Variable copy) {
  const Scalar type = scalar_for(copy.type());
  if (!copy.attribute("_FillValue") && copy.attribute("missing_value")) {
    const Cells marker = cell_holding(markers_of(copy).front(), type).value();
    check(ALLFOLD_NC(nc_def_var_fill)(copy.group, copy.id, NC_FILL, marker.bytes().data()));
    check(ALLFOLD_NC(nc_del_att)(copy.group, copy.id, "_FillValue"));
  }
  Cells fill{type, Count{1}};
  check(ALLFOLD_NC(nc_inq_var_fill)(copy.group, copy.id, nullptr, fill.bytes().data()));
  return type == Scalar::float32 ? fill.as<float>().front() : fill.as<double>().front();
}

bool can_be_contiguous(Variable variable) {
  return std::ranges::none_of(variable.dimensions(), &Dimension::is_unlimited);
}

/// Deflating needs chunks, and HDF5's index of those takes 2 KiB at least.
bool is_smaller_than_an_index(Variable variable) {
  return cell_count(variable.shape()) * size_in_memory(variable.group, variable.type()) <=
         Bytes{2048};
}

void define_chunks(Variable copy, const Shape& chunk) {
  check(ALLFOLD_NC(nc_def_var_chunking)(copy.group, copy.id, NC_CHUNKED, chunk.data()));
  // Chunks are written whole, so a cache would only hold memory. A size of 0 means the default.
  check(ALLFOLD_NC(nc_set_var_chunk_cache)(copy.group, copy.id, 1, 1, 1));
}

/// Readers take the default fill value for data in bytes that were written with filling off.
void keep_fill_mode(Variable original, Variable copy) {
  if ((copy.type() != NC_BYTE && copy.type() != NC_UBYTE) || copy.attribute("_FillValue")) return;
  int is_off = 0;
  check(ALLFOLD_NC(nc_inq_var_fill)(original.group, original.id, &is_off, nullptr));
  if (is_off != 0) check(ALLFOLD_NC(nc_def_var_fill)(copy.group, copy.id, NC_NOFILL, nullptr));
}

class FileCopy {
 public:
  FileCopy(const std::string& input, const std::string& output)
      : input_{input},
        output_{output},
        from_{about_file(input, [&] { return Dataset{input}; })},
        pending_{about_file(output,
                            [&] {
                              require_name_for(Format::netcdf, output);
                              return PendingFile{output};
                            })},
        to_{about_file(output, [&] { return Dataset{pending_.named_path(), NC_NETCDF4}; })},
        structure_{about_file(input, [&] { return StructureCopy{from_, to_}; })} {}

  [[nodiscard]] BoundChoice choose(const std::vector<VariableBound>& bounds) const {
    return about_file(input_, [&] { return BoundChoice{from_, structure_.groups(), bounds}; });
  }

  /// `store(path, chunks, copy)` says how each variable that has axes is stored.
  void run(FunctionRef<void(const std::string&, const ChunkWalk&, Variable)> store,
           ChunkDone step) {
    std::vector<VariableCopy> copies;
    std::size_t total = 0;
    for (const NamedVariable& named : variables_under(from_.id())) {
      about_variable(named.path, [&] {
        copies.push_back(
            {named.path, ChunkWalk{named.variable}, structure_.define(named.variable)});
        const auto& [path, chunks, copy] = copies.back();
        keep_fill_mode(named.variable, copy);
        if (!chunks.chunk().empty()) store(path, chunks, copy);
        total += chunks.size();
      });
    }
    check_written(ALLFOLD_NC(nc_enddef)(to_.id()));
    for (const VariableCopy& variable : copies) copy_values(variable, [&] { step(total); });
    about_file(output_ + ": cannot write the file", [&] { to_.close(); });
    about_file(output_, [&] {
      pending_.finish();
      pending_.publish();
    });
  }

 private:
  struct VariableCopy {
    std::string path;
    ChunkWalk chunks;
    Variable copy;
  };

  void about_variable(const std::string& path, FunctionRef<void()> action) const {
    about_file(fmt::format("{}: the variable '{}'", input_, path), action);
  }

  /// HDF5 does not say why a write failed, but asking for more room does.
  void check_written(int status) const {
    if (status == NC_NOERR) return;
    about_file(output_ + ": cannot write the file", [&] {
      pending_.reserve(pending_.file().size() + Bytes{std::size_t{8} << 20});
      check(status);
    });
  }

  void copy_values(const VariableCopy& variable, FunctionRef<void()> step) const {
    const Variable copy = variable.copy;
    int status = NC_NOERR;
    try {
      about_variable(variable.path, [&] {
        variable.chunks.read([&](const Box& box, std::span<const std::byte> bytes) {
          status = ALLFOLD_NC(nc_put_vara)(copy.group, copy.id, box.start.data(), box.shape.data(),
                                           bytes.data());
          check(status);
          step();
        });
      });
    } catch (const Error&) {
      check_written(status);  // It names the output, if that is what failed.
      throw;
    }
  }

  std::string input_;
  std::string output_;
  Dataset from_;
  PendingFile pending_;
  Dataset to_;
  StructureCopy structure_;
};

}  // namespace
}  // namespace netcdf

std::vector<std::string> compress_netcdf(const std::string& input, const std::string& output,
                                         const std::vector<VariableBound>& bounds, ChunkDone step) {
  using namespace netcdf;
  constexpr int deflate_level = 4;
  FileCopy file{input, output};
  const BoundChoice choice = file.choose(bounds);
  std::vector<std::string> notes;
  const auto store = [&](const std::string& path, const ChunkWalk& chunks, Variable copy) {
    const std::optional<VariableBound> wanted = choice.of(chunks.variable());
    if (!wanted && can_be_contiguous(copy) && is_smaller_than_an_index(copy)) return;
    define_chunks(copy, chunks.chunk());
    if (wanted) {
      const StoredBound bound = stored_bound(chunks, *wanted, choose_fill(copy));
      define_filter(copy.group, copy.id, bound.value);
      if (bound.why_exact.empty()) return;
      notes.push_back(fmt::format("'{}' is kept exactly: {}", path, bound.why_exact));
    } else if (has_fixed_size(copy.group, copy.type())) {
      check(ALLFOLD_NC(nc_def_var_deflate)(copy.group, copy.id, NC_SHUFFLE, 1, deflate_level));
    }
  };
  file.run(store, step);
  return notes;
}

void decompress_netcdf(const std::string& input, const std::string& output, ChunkDone step) {
  using namespace netcdf;
  const auto store = [](const std::string& /*path*/, const ChunkWalk& chunks, Variable copy) {
    // A single chunk is as good as contiguous, which has no index.
    if (chunks.size() != 1 || !can_be_contiguous(copy)) {
      define_chunks(copy, chunks.chunk());
    }
  };
  FileCopy{input, output}.run(store, step);
}

std::vector<VariableFacts> inspect_netcdf(const std::string& path, ChunkDone step) {
  using namespace netcdf;
  return about_file(path, [&] {
    const Dataset file{path};
    const std::vector<NamedVariable> variables = variables_under(file.id());
    std::size_t total = 0;
    for (const NamedVariable& named : variables) total += ChunkWalk{named.variable}.size();
    std::vector<VariableFacts> facts;
    for (const NamedVariable& named : variables) {
      about_file(fmt::format("the variable '{}'", named.path), [&] {
        const Variable variable = named.variable;
        ChunkWalk{variable}.read([&](const Box& /*box*/, auto /*bytes*/) { step(total); });
        facts.push_back({named.path, variable.shape(), filter_bound(variable.group, variable.id)});
      });
    }
    return facts;
  });
}

}  // namespace allfold::io
