#include "cli/bench/collective_contest.hpp"
#include "cli/bench/field.hpp"
#include "cli/bench/local_contest.hpp"

namespace allfold::cli::bench {
namespace {

Case collective(const std::string& function, Collective kind, const char* workload,
                bool is_headline = false, const Options& options = {}) {
  return {function + ' ' + workload, is_headline,
          [=] { return make_collective_contest(kind, workload_named(workload), options); }};
}

Case in_place(const std::string& name, bool is_shared) {
  return {name + " allreduce float sum", false,
          [=] { return make_in_place_contest(workload_named("float sum"), is_shared); }};
}

Case local(const std::string& workload) {
  return {"reduce_local " + workload, false,
          [=] { return make_local_contest(workload_named(workload)); }};
}

}  // namespace

std::vector<Case> all_cases() {
  return {
      collective("allreduce", Collective::allreduce, "float sum", true),
      collective("allreduce", Collective::allreduce, "double sum"),
      collective("allreduce", Collective::allreduce, "double_int minloc", true),
      in_place("in-place", false),
      in_place("shared", true),
      collective("reduce", Collective::reduce, "float sum"),
      collective("reduce_scatter_block", Collective::reduce_scatter, "float sum"),
      collective("scan", Collective::scan, "float sum"),
      collective("exscan", Collective::exscan, "float sum"),
      collective("bcast", Collective::bcast, "float"),
      collective("allgather", Collective::allgather, "float"),
      collective("gather", Collective::gather, "float"),
      collective("scatter", Collective::scatter, "float"),
      collective("alltoall", Collective::alltoall, "float"),
      collective("reproducible allreduce", Collective::allreduce, "float sum", false,
                 {.reproducible = true}),
      collective("reproducible allreduce", Collective::allreduce, "double sum", false,
                 {.reproducible = true}),
      local("double_int minloc"),
      local("short_int minloc"),
      local("float sum"),
      local("float min"),
      local("double max"),
      local("double prod"),
      local("int8 sum"),
      local("int32 max"),
      local("int64 xor"),
  };
}

Workload workload_of(const Field& field, int ranks) {
  return {"field",
          field.type() == Scalar::float32 ? MPI_FLOAT : MPI_DOUBLE,
          MPI_SUM,
          io::cell_size(field.type()).value(),
          [&field, ranks](int rank) { return field.input(rank, ranks); },
          [&field, ranks](int first, int last) { return field.judge(first, last, ranks); }};
}

std::vector<Case> compressed_cases(const Field& field, int ranks, int threads) {
  if (field.type() == Scalar::float16) return {};  // MPI has no such type to compare with.
  const Workload work = workload_of(field, ranks);
  const Options options{.error_bound = field.bound(), .fill = field.fill(), .threads = threads};
  const auto compressed = [&](const std::string& function, Collective kind) {
    return Case{"compressed " + function, kind == Collective::allreduce,
                [=] { return make_collective_contest(kind, work, options); }};
  };
  return {
      compressed("allreduce", Collective::allreduce),
      compressed("reduce", Collective::reduce),
      compressed("reduce_scatter_block", Collective::reduce_scatter),
      compressed("bcast", Collective::bcast),
      compressed("allgather", Collective::allgather),
      compressed("gather", Collective::gather),
      compressed("scatter", Collective::scatter),
      compressed("alltoall", Collective::alltoall),
  };
}

}  // namespace allfold::cli::bench
