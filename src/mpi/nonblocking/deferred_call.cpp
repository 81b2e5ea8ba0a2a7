#include "mpi/nonblocking/deferred_call.hpp"

#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

/// The six reductions of one form, whose last arguments are `Tail`.
template <class... Tail>
struct NativeFunctions {
  template <class Amount, class... Root>
  using Function = int (*)(const void*, void*, Amount, MPI_Datatype, MPI_Op, Root..., MPI_Comm,
                           Tail..., MPI_Request*);

  Function<NativeCount> allreduce;
  Function<NativeCount, int> reduce;
  Function<const NativeCount*> reduce_scatter;
  Function<NativeCount> reduce_scatter_block;
  Function<NativeCount> scan;
  Function<NativeCount> exscan;

  MPI_Request operator()(const DeferredCall& call, Tail... tail) const {
    MPI_Request request = MPI_REQUEST_NULL;
    const auto invoke = [&](auto function, auto amount, auto... root) {
      check(function(call.send, call.receive, amount, call.type, call.op, root..., call.comm,
                     tail..., &request));
      return request;
    };
    if (!call.counts.empty()) return invoke(reduce_scatter, call.counts.data());
    switch (call.kind) {
      case Collective::reduce: return invoke(reduce, call.count, call.root);
      case Collective::reduce_scatter: return invoke(reduce_scatter_block, call.count);
      case Collective::scan: return invoke(scan, call.count);
      case Collective::exscan: return invoke(exscan, call.count);
      default: return invoke(allreduce, call.count);
    }
  }
};

}  // namespace

MPI_Request DeferredCall::start() const {
  constexpr NativeFunctions<> functions{
      ALLFOLD_WIDEST(PMPI_Iallreduce),      ALLFOLD_WIDEST(PMPI_Ireduce),
      ALLFOLD_WIDEST(PMPI_Ireduce_scatter), ALLFOLD_WIDEST(PMPI_Ireduce_scatter_block),
      ALLFOLD_WIDEST(PMPI_Iscan),           ALLFOLD_WIDEST(PMPI_Iexscan)};
  return functions(*this);
}

MPI_Request DeferredCall::make_persistent(MPI_Info info) const {
#define ALLFOLD_WIDEST_OF(function) ALLFOLD_WIDEST(function)
#define ALLFOLD_INIT(name) ALLFOLD_WIDEST_OF(ALLFOLD_PERSISTENT(PMPI, name))
  constexpr NativeFunctions<MPI_Info> functions{
      ALLFOLD_INIT(Allreduce),      ALLFOLD_INIT(Reduce),
      ALLFOLD_INIT(Reduce_scatter), ALLFOLD_INIT(Reduce_scatter_block),
      ALLFOLD_INIT(Scan),           ALLFOLD_INIT(Exscan)};
  return functions(*this, info);
}

}  // namespace allfold::mpi
