// The extension allfold._mpi. It stands apart so that `import allfold` does not load MPI.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "allfold/communicator.hpp"
#include "core/error.hpp"
#include "node/shared_heap.hpp"
#include "turn.hpp"

namespace allfold::python {
namespace {

namespace nb = nanobind;
using Counts = std::optional<std::vector<std::size_t>>;

AnyOp op_named(std::string_view name) {
  // In the order of BuiltinOp.
  static constexpr std::array<std::string_view, 12> names{
      "sum",         "prod",    "min",    "max",     "logical_and", "logical_or",
      "logical_xor", "bit_and", "bit_or", "bit_xor", "minloc",      "maxloc"};
  if (name == "avg") return avg;
  const auto* found = std::ranges::find(names, name);
  if (found == names.end())
    fail(ErrorCode::invalid_op, "op is '{}', but must be avg or one of: {}", name,
         fmt::format("{}", fmt::join(names, ", ")));
  return static_cast<BuiltinOp>(found - names.begin());
}

bool takes_pairs(const AnyOp& op) { return op.builtin == minloc || op.builtin == maxloc; }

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

void require_root(const Communicator& comm, int root) {
  if (root < 0 || root >= comm.size()) {
    fail(ErrorCode::invalid_root, "root is {}, but there are {} ranks", root, comm.size());
  }
}

/// Checks that `whole` has a block for each rank, and that `part` is this rank's.
void require_blocks(const char* function, const Communicator& comm, const Counts& counts,
                    const Operand& whole, const char* whole_name, const Operand& part,
                    const char* part_name) {
  if (counts) {
    detail::require_blocks(function, whole_name, whole.count(), *counts, comm.size());
    detail::require_length(function, part_name, part.count(), (*counts)[comm.rank()]);
  } else {
    detail::require_length(function, whole_name, whole.count(), part.count(), comm.size());
  }
}

/// The four reductions whose result is as long as their input.
template <Collective kind>
nb::object fold(int timing, Handle handle, nb::handle data, nb::handle out,
                std::string_view op_name, int root, const nb::dict& given) {
  const Turn turn{handle};
  require_root(turn.comm(), root);
  const AnyOp op = op_named(op_name);
  const bool receives = kind != Collective::reduce || turn.comm().rank() == root;
  const bool in_place = receives && (out.is_none() || out.is(data));
  Operand input;
  Operand output;
  if (!in_place) input = Operand{data, "data", Access::read, takes_pairs(op)};
  if (receives)
    output =
        Operand{in_place ? data : out, in_place ? "data" : "out", Access::write, takes_pairs(op)};
  if (receives && !in_place) {
    output.require_type_of(input);
    detail::require_length(std::string{traits_of(kind).name}.c_str(), "out", output.count(),
                           input.count());
  }
  return turn.run(static_cast<Timing>(timing), input, output,
                  [&, options = options_from(given)](const auto& form) {
                    const void* send = in_place ? MPI_IN_PLACE : input.data();
                    const std::size_t count = (in_place ? output : input).count();
                    const AnyType type = (in_place ? output : input).type();
                    if constexpr (kind == Collective::allreduce)
                      return form.allreduce(send, output.data(), count, type, op, options);
                    if constexpr (kind == Collective::reduce)
                      return form.reduce(send, output.data(), count, type, op, root, options);
                    if constexpr (kind == Collective::scan)
                      return form.scan(send, output.data(), count, type, op, options);
                    if constexpr (kind == Collective::exscan)
                      return form.exscan(send, output.data(), count, type, op, options);
                  });
}

nb::object reduce_scatter(int timing, Handle handle, nb::handle data, nb::handle out,
                          std::string_view op_name, const Counts& counts, const nb::dict& given) {
  const Turn turn{handle};
  const AnyOp op = op_named(op_name);
  Operand whole{data, "data", Access::read, takes_pairs(op)};
  Operand part{out, "out", Access::write, takes_pairs(op)};
  part.require_type_of(whole);
  require_blocks("reduce_scatter", turn.comm(), counts, whole, "data", part, "out");
  return turn.run(static_cast<Timing>(timing), whole, part,
                  [&, options = options_from(given)](const auto& form) {
                    return counts
                               ? form.reduce_scatter(whole.data(), part.data(), *counts,
                                                     part.type(), op, options)
                               : form.reduce_scatter_block(whole.data(), part.data(), part.count(),
                                                           part.type(), op, options);
                  });
}

nb::object bcast(int timing, Handle handle, nb::handle data, int root, const nb::dict& given) {
  const Turn turn{handle};
  require_root(turn.comm(), root);
  Operand none;
  Operand items{data, "data", turn.comm().rank() == root ? Access::read : Access::write};
  return turn.run(static_cast<Timing>(timing), none, items,
                  [&, options = options_from(given)](const auto& form) {
                    return form.bcast(items.data(), items.count(), items.type(), root, options);
                  });
}

/// Without a root, this is allgather.
nb::object gather(int timing, Handle handle, nb::handle data, nb::handle out,
                  std::optional<int> root, const Counts& counts, const nb::dict& given) {
  const Turn turn{handle};
  if (root) require_root(turn.comm(), *root);
  Operand part{data, "data", Access::read};
  Operand whole;
  if (!root || turn.comm().rank() == *root) {
    whole = Operand{out, "out", Access::write};
    whole.require_type_of(part);
    require_blocks(root ? "gather" : "allgather", turn.comm(), counts, whole, "out", part, "data");
  }
  return turn.run(static_cast<Timing>(timing), part, whole,
                  [&, options = options_from(given)](const auto& form) {
                    const AnyType type = part.type();
                    const std::size_t count = part.count();
                    if (root) {
                      return counts ? form.gatherv(part.data(), count, type, whole.data(), *counts,
                                                   {}, type, *root, options)
                                    : form.gather(part.data(), count, type, whole.data(), count,
                                                  type, *root, options);
                    }
                    return counts ? form.allgatherv(part.data(), count, type, whole.data(), *counts,
                                                    {}, type, options)
                                  : form.allgather(part.data(), count, type, whole.data(), count,
                                                   type, options);
                  });
}

nb::object scatter(int timing, Handle handle, nb::handle data, nb::handle out, int root,
                   const Counts& counts, const nb::dict& given) {
  const Turn turn{handle};
  require_root(turn.comm(), root);
  Operand part{out, "out", Access::write};
  Operand whole;
  if (turn.comm().rank() == root) {
    whole = Operand{data, "data", Access::read};
    part.require_type_of(whole);
    require_blocks("scatter", turn.comm(), counts, whole, "data", part, "out");
  }
  return turn.run(static_cast<Timing>(timing), whole, part,
                  [&, options = options_from(given)](const auto& form) {
                    const AnyType type = part.type();
                    const std::size_t count = part.count();
                    return counts ? form.scatterv(whole.data(), *counts, {}, type, part.data(),
                                                  count, type, root, options)
                                  : form.scatter(whole.data(), count, type, part.data(), count,
                                                 type, root, options);
                  });
}

nb::object alltoall(int timing, Handle handle, nb::handle data, nb::handle out,
                    const Counts& counts, const Counts& out_counts, const nb::dict& given) {
  const Turn turn{handle};
  const std::size_t ranks = turn.comm().size();
  const bool in_place = out.is_none() || out.is(data);
  Operand input = in_place ? Operand{} : Operand{data, "data", Access::read};
  Operand output{in_place ? data : out, in_place ? "data" : "out", Access::write};
  const Operand& source = in_place ? output : input;
  output.require_type_of(source);
  const Counts& received = in_place && !out_counts ? counts : out_counts;
  if (counts.has_value() != received.has_value() || (in_place && counts != received))
    fail(ErrorCode::invalid_argument,
         "alltoall: give both counts and out_counts or neither; in place they are equal");
  const std::size_t count = source.count() / ranks;
  if (counts && received) {
    detail::require_blocks("alltoall", "data", source.count(), *counts, ranks);
    detail::require_blocks("alltoall", "out", output.count(), *received, ranks);
  } else {
    detail::require_length("alltoall", "data", source.count(), count, ranks);
    detail::require_length("alltoall", "out", output.count(), source.count());
  }
  return turn.run(static_cast<Timing>(timing), input, output,
                  [&, options = options_from(given)](const auto& form) {
                    const void* send = in_place ? MPI_IN_PLACE : input.data();
                    const AnyType type = output.type();
                    return counts && received
                               ? form.alltoallv(send, *counts, {}, type, output.data(), *received,
                                                {}, type, options)
                               : form.alltoall(send, count, type, output.data(), count, type,
                                               options);
                  });
}

nb::object barrier(int timing, Handle handle) {
  Operand input;
  Operand output;
  return Turn{handle}.run(static_cast<Timing>(timing), input, output,
                          [](const auto& form) { return form.barrier(); });
}

void bind_collectives(nb::module_& module) {
  const nb::capsule heap = nb::module_::import_("allfold._group").attr("loan_of");
  node::lend_through(reinterpret_cast<decltype(&node::loan_of)>(heap.data()));
  const auto any = nb::arg().none();
  const auto one = nb::arg();
  module.def("allreduce", fold<Collective::allreduce>, one, one, any, any, one, one, one);
  module.def("reduce", fold<Collective::reduce>, one, one, any, any, one, one, one);
  module.def("scan", fold<Collective::scan>, one, one, any, any, one, one, one);
  module.def("exscan", fold<Collective::exscan>, one, one, any, any, one, one, one);
  module.def("reduce_scatter", reduce_scatter, one, one, any, any, one, any, one);
  module.def("bcast", bcast, one, one, any, one, one);
  module.def("gather", gather, one, one, any, any, any, any, one);
  module.def("scatter", scatter, one, one, any, any, one, any, one);
  module.def("alltoall", alltoall, one, one, any, any, any, any, one);
  module.def("barrier", barrier);
}

}  // namespace
}  // namespace allfold::python

NB_MODULE(_mpi, module) {
  allfold::python::bind_collectives(module);
  allfold::python::bind_requests(module);
  allfold::python::bind_library(module);
}
