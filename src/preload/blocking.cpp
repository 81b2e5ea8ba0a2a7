#include "mpi/collectives.hpp"
#include "mpi/reduce_local.hpp"
#include "preload/entry.hpp"

namespace allfold::preload {
namespace {

/// Runs a collective. `native` makes the program's own call on other buffers.
template <class Arguments, class Native>
[[gnu::always_inline]] inline int collective(Function function, MPI_Comm comm,
                                             const Arguments& arguments, const Native& native) {
  if (is_switched_off(function)) return native(arguments.send, arguments.receive);
  return serve(function, comm, [&] {
    const mpi::NativeCall call{native};
    return mpi::perform(arguments, {comm, {}, &call});
  });
}

using Reducing = mpi::ReductionArguments;
using Moving = mpi::MoveArguments;

}  // namespace

#define ALLFOLD_FORM(name) name
#define ALLFOLD_COUNT int
#define ALLFOLD_DISPLACEMENT int
#include "preload/blocking-inl.hpp"

#ifdef ALLFOLD_HAS_LARGE_COUNTS
#define ALLFOLD_FORM(name) name##_c
#define ALLFOLD_COUNT MPI_Count
#define ALLFOLD_DISPLACEMENT MPI_Aint
#include "preload/blocking-inl.hpp"  // NOLINT(readability-duplicate-include)
#endif

}  // namespace allfold::preload
