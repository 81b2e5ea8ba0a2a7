// The extension allfold._mpi. It stands apart so that `import allfold` does not load MPI.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

#include "allfold/communicator.hpp"
#include "array.hpp"
#include "core/element.hpp"
#include "core/error.hpp"
#include "turn.hpp"

namespace allfold::python {
namespace {

namespace nb = nanobind;
using Counts = std::optional<std::vector<std::size_t>>;

BuiltinOp op_named(std::string_view name) {
  // In the order of BuiltinOp.
  static constexpr std::array<std::string_view, 10> names{
      "sum",        "prod",        "min",     "max",    "logical_and",
      "logical_or", "logical_xor", "bit_and", "bit_or", "bit_xor"};
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail(ErrorCode::invalid_op,
         "op is '{}', but must be sum, prod, min, max, logical_and, logical_or, logical_xor, "
         "bit_and, bit_or or bit_xor",
         name);
  }
  return static_cast<BuiltinOp>(found - names.begin());
}

template <class T>
T option_as(nb::handle value, std::string_view name, const char* expected) {
  T result{};
  if (!nb::try_cast(value, result)) {
    fail(ErrorCode::invalid_type, "{} is {}, but must be {}", name, nb::repr(value).c_str(),
         expected);
  }
  return result;
}

Options options_from(const nb::dict& given) {
  Options options;
  for (const auto [key, value] : given) {
    const auto name = nb::cast<std::string_view>(key);
    if (name == "error_bound") {
      options.error_bound = option_as<std::optional<double>>(value, name, "a number or None");
    } else if (name == "fill") {
      options.fill = option_as<std::optional<double>>(value, name, "a number or None");
    } else if (name == "threads") {
      options.threads = option_as<int>(value, name, "an int");
    } else if (name == "reproducible") {
      options.reproducible = option_as<bool>(value, name, "a bool");
    } else {
      fail(ErrorCode::invalid_type, "'{}' is not error_bound, fill, threads or reproducible", name);
    }
  }
  return options;
}

AnyType type_of(const Array& array) { return {Element{array.type()}, array.item_size()}; }

void require_same_type(const Array& data, const Array& out) {
  if (data.type() != out.type()) {
    fail(ErrorCode::invalid_type, "data is {}, but out is {}", traits_of(data.type()).name,
         traits_of(out.type()).name);
  }
}

void require_root(const Communicator& comm, int root) {
  if (root < 0 || root >= comm.size()) {
    fail(ErrorCode::invalid_root, "root is {}, but there are {} ranks", root, comm.size());
  }
}

/// Checks that `whole` has a block for each rank, and that `part` is this rank's.
void require_blocks(const char* function, const Communicator& comm, const Counts& counts,
                    const Array& whole, const char* whole_name, const Array& part,
                    const char* part_name) {
  if (counts) {
    detail::require_blocks(function, whole_name, whole.count(), *counts, comm.size());
    detail::require_length(function, part_name, part.count(), (*counts)[comm.rank()]);
  } else {
    detail::require_length(function, whole_name, whole.count(), part.count(), comm.size());
  }
}

/// The buffers of a reduction whose result is as long as its input.
struct Operands {
  Operands(const char* function, nb::handle data, nb::handle out, bool receives) {
    const bool in_place = receives && (out.is_none() || out.is(data));
    if (!in_place) input = Array{data, "data", Access::read};
    if (receives) output = Array{in_place ? data : out, in_place ? "data" : "out", Access::write};
    if (receives && !in_place) {
      require_same_type(input, output);
      detail::require_length(function, "out", output.count(), input.count());
    }
    send = in_place ? MPI_IN_PLACE : input.data();
    count = (in_place ? output : input).count();
    type = type_of(in_place ? output : input);
  }

  Array input;
  Array output;
  const void* send;
  std::size_t count;
  AnyType type{MPI_DATATYPE_NULL};
};

template <auto method>
auto reduction_to_all(const char* function) {
  return [function](Handle handle, nb::handle data, nb::handle out, std::string_view op,
                    const nb::dict& given) {
    const Turn turn{handle};
    const Operands operands{function, data, out, true};
    turn.run(operands.output, method, operands.send, operands.output.data(), operands.count,
             operands.type, op_named(op), options_from(given));
  };
}

void reduce(Handle handle, nb::handle data, nb::handle out, std::string_view op, int root,
            const nb::dict& given) {
  const Turn turn{handle};
  require_root(turn.comm(), root);
  const Operands operands{"reduce", data, out, turn.comm().rank() == root};
  turn.run(
      operands.output, [](const Communicator& comm, const auto&... all) { comm.reduce(all...); },
      operands.send, operands.output.data(), operands.count, operands.type, op_named(op), root,
      options_from(given));
}

void reduce_scatter(Handle handle, nb::handle data, nb::handle out, std::string_view op_name,
                    const Counts& counts, const nb::dict& given) {
  const Turn turn{handle};
  const Array whole{data, "data", Access::read};
  const Array part{out, "out", Access::write};
  require_same_type(whole, part);
  require_blocks("reduce_scatter", turn.comm(), counts, whole, "data", part, "out");
  turn.run(part, [&, op = op_named(op_name), options = options_from(given)](const auto& comm) {
    if (counts) {
      comm.reduce_scatter(whole.data(), part.data(), *counts, type_of(part), op, options);
    } else {
      comm.reduce_scatter_block(whole.data(), part.data(), part.count(), type_of(part), op,
                                options);
    }
  });
}

void bcast(Handle handle, nb::handle data, int root, const nb::dict& given) {
  const Turn turn{handle};
  require_root(turn.comm(), root);
  const Array items{data, "data", turn.comm().rank() == root ? Access::read : Access::write};
  turn.run(items, [&, options = options_from(given)](const Communicator& comm) {
    comm.bcast(items.data(), items.count(), type_of(items), root, options);
  });
}

/// Without a root, this is allgather.
void gather(Handle handle, nb::handle data, nb::handle out, std::optional<int> root,
            const Counts& counts, const nb::dict& given) {
  const Turn turn{handle};
  if (root) require_root(turn.comm(), *root);
  const Array part{data, "data", Access::read};
  Array whole;
  if (!root || turn.comm().rank() == *root) {
    whole = Array{out, "out", Access::write};
    require_same_type(part, whole);
    require_blocks(root ? "gather" : "allgather", turn.comm(), counts, whole, "out", part, "data");
  }
  turn.run(whole, [&, options = options_from(given)](const Communicator& comm) {
    const AnyType type = type_of(part);
    const std::size_t count = part.count();
    if (root && counts) {
      comm.gatherv(part.data(), count, type, whole.data(), *counts, {}, type, *root, options);
    } else if (root) {
      comm.gather(part.data(), count, type, whole.data(), count, type, *root, options);
    } else if (counts) {
      comm.allgatherv(part.data(), count, type, whole.data(), *counts, {}, type, options);
    } else {
      comm.allgather(part.data(), count, type, whole.data(), count, type, options);
    }
  });
}

void scatter(Handle handle, nb::handle data, nb::handle out, int root, const Counts& counts,
             const nb::dict& given) {
  const Turn turn{handle};
  require_root(turn.comm(), root);
  const Array part{out, "out", Access::write};
  Array whole;
  if (turn.comm().rank() == root) {
    whole = Array{data, "data", Access::read};
    require_same_type(whole, part);
    require_blocks("scatter", turn.comm(), counts, whole, "data", part, "out");
  }
  turn.run(part, [&, options = options_from(given)](const Communicator& comm) {
    const AnyType type = type_of(part);
    const std::size_t count = part.count();
    if (counts) {
      comm.scatterv(whole.data(), *counts, {}, type, part.data(), count, type, root, options);
    } else {
      comm.scatter(whole.data(), count, type, part.data(), count, type, root, options);
    }
  });
}

void bind_collectives(nb::module_& module) {
  const auto any = nb::arg().none();
  const auto one = nb::arg();
  const auto def_to_all = [&](const char* name, auto function) {
    module.def(name, function, one, any, any, one, one);
  };
  def_to_all(
      "allreduce",
      reduction_to_all<[](auto& comm, auto&... all) { comm.allreduce(all...); }>("allreduce"));
  def_to_all("scan", reduction_to_all<[](auto& comm, auto&... all) { comm.scan(all...); }>("scan"));
  def_to_all("exscan",
             reduction_to_all<[](auto& comm, auto&... all) { comm.exscan(all...); }>("exscan"));
  module.def("reduce", reduce, one, any, any, one, one, one);
  module.def("reduce_scatter", reduce_scatter, one, any, any, one, any, one);
  module.def("bcast", bcast, one, any, one, one);
  module.def("gather", gather, one, any, any, any, any, one);
  module.def("scatter", scatter, one, any, any, one, any, one);
}

}  // namespace
}  // namespace allfold::python

NB_MODULE(_mpi, module) {
  allfold::python::bind_collectives(module);
  allfold::python::bind_library(module);
}
