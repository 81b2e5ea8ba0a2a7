// The accumulates, and the puts and gets, which stay the MPI's.
#include "mpi/mpich_rules.hpp"
#include "mpi/type_contents.hpp"
#include "preload/window_table.hpp"

namespace allfold::preload {
namespace {

using RequestOrNull = MPI_Request*;

using mpi::rma::AccumulateCall;

/// A put to nobody gives a request that is complete.
int make_complete_request(MPI_Win win, MPI_Request* request) {
  return PMPI_Rput(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, 0, MPI_BYTE, win, request);
}

/// Open MPI overruns its own memory in an accumulate of pairs with padding.
[[gnu::noinline]] void require_safe_in_mpi(const AccumulateCall& access) {
  if (mpi::is_mpich || access.target == MPI_PROC_NULL) return;
  const auto element = mpi::Datatype{access.target_items.type}.layout().uniform_element();
  if (element && has_padding(*element)) {
    fail(ErrorCode::out_of_memory,
         "a rank had no resources for this window, and the MPI cannot accumulate {}",
         name_of(*element));
  }
}

/// `request` counts only if the access completes locally. `native` makes the program's own call.
template <class Native>
[[gnu::always_inline]] inline int accumulate(Function function, MPI_Win win,
                                             const AccumulateCall& access, MPI_Request* request,
                                             const Native& native) {
  const bool has_request = access.completes_locally;
  const bool is_reported = start().report;
  if (is_reported) [[unlikely]] {
    const auto& [count, type] = access.target_items;
    begin_call(function, MPI_COMM_NULL,
               PlainItems{access.target == MPI_PROC_NULL ? 0 : count, type.handle});
  }
  const KnownWindow* window = find_window(win);
  mpi::Reason route = mpi::Reason::unknown_window;
  try {
    if (window != nullptr) {
      if (has_request) require_output(request, "request");
      route = window->state->perform(access);
    } else if (windows_are_switched_off()) {
      route = standing_of(function);
    } else if (has_left_a_window) {
      route = mpi::Reason::no_resources;
    }
    if (route == mpi::Reason::no_resources) require_safe_in_mpi(access);
  } catch (...) {
    return raise_current_window_error(name_of(function), win);
  }
  if (route != mpi::Reason::served)
    return is_reported ? passed_on(function, route, native()) : native();
  if (is_reported) record(function, route);
  return has_request ? make_complete_request(win, request) : MPI_SUCCESS;
}

/// Tells the window of a put or get. Gives whether the MPI would miss the bytes that accumulates
/// meet.
[[gnu::always_inline]] inline bool announce_put_or_get(MPI_Win win) {
  const KnownWindow* window = find_window(win);
  if (window == nullptr) return false;
  window->state->note_native_access();
  return !window->misplacements.empty();
}

/// Makes a put or get with a target type that makes up for the MPI's misplacement. It takes the
/// call's own arguments, so that the usual path needs no stack frame.
template <auto native>
[[gnu::noinline]] int call_shifted(auto* origin, auto origin_count, MPI_Datatype origin_type,
                                   int target, MPI_Aint displacement, auto count, MPI_Datatype type,
                                   MPI_Win win, auto... request) {
  const auto call = [&](MPI_Datatype chosen) {
    return native(origin, origin_count, origin_type, target, displacement, count, chosen, win,
                  request...);
  };
  const std::span<const MPI_Aint> shifts = find_window(win)->misplacements;
  if (static_cast<std::size_t>(target) >= shifts.size() || shifts[target] == 0 ||
      type == MPI_DATATYPE_NULL) {
    return call(type);
  }
  // Its extent is that of `type`, so any count of it is shifted alike.
  MPI_Datatype shifted = MPI_DATATYPE_NULL;
  int status = PMPI_Type_create_hindexed_block(1, 1, &shifts[target], type, &shifted);
  if (status != MPI_SUCCESS) return status;
  status = PMPI_Type_commit(&shifted);
  if (status == MPI_SUCCESS) status = call(shifted);
  PMPI_Type_free(&shifted);
  return status;
}

template <auto native>
[[gnu::always_inline]] inline int put_or_get(auto* origin, auto origin_count,
                                             MPI_Datatype origin_type, int target,
                                             MPI_Aint displacement, auto count, MPI_Datatype type,
                                             MPI_Win win, auto... request) {
  auto call = native;
  if (announce_put_or_get(win)) call = call_shifted<native>;
  return call(origin, origin_count, origin_type, target, displacement, count, type, win,
              request...);
}

/// Whether MPICH is sure to take any count of the type for one block.
bool is_one_block(MPI_Datatype type) {
  if (const Layout* layout = mpi::predefined_layout(type))
    return !has_padding(layout->root().element);
  const mpi::TypeContents contents{type};
  const int combiner = contents.combiner();
  return (combiner == MPI_COMBINER_CONTIGUOUS || combiner == MPI_COMBINER_DUP) &&
         is_one_block(contents.types()[0]);
}

/// Over UCX, MPICH completes the request of a put or get with holes before the data has moved. So
/// that call is made in its `plain` form, and completed here.
template <auto native, auto plain>
int call_with_request(auto* origin, auto origin_count, MPI_Datatype origin_type, int target,
                      MPI_Aint displacement, auto count, MPI_Datatype type, MPI_Win win,
                      MPI_Request* request) {
  bool completes_early = false;
  if (const KnownWindow* window = find_window(win)) {
    mpi::rma::WindowState::keep_mpi_going();
    try {
      completes_early = mpi::is_mpich && origin_count > 0 && count > 0 && request != nullptr &&
                        origin_type != MPI_DATATYPE_NULL && type != MPI_DATATYPE_NULL &&
                        !(is_one_block(origin_type) && is_one_block(type)) &&
                        window->state->is_locked(target);
    } catch (...) {
      return raise_current_window_error("a put or get with a request", win);
    }
  }
  if (!completes_early) {
    return put_or_get<native>(origin, origin_count, origin_type, target, displacement, count, type,
                              win, request);
  }
  int status =
      put_or_get<plain>(origin, origin_count, origin_type, target, displacement, count, type, win);
  if (status == MPI_SUCCESS) status = PMPI_Win_flush_local(target, win);
  return status == MPI_SUCCESS ? make_complete_request(win, request) : status;
}

}  // namespace

ALLFOLD_REPLACES int MPI_Fetch_and_op(const void* origin_addr, void* result_addr,
                                      MPI_Datatype datatype, int target_rank, MPI_Aint target_disp,
                                      MPI_Op op, MPI_Win win) {
  const AccumulateCall access{AccumulateCall::Kind::fetch_and_op,
                              op,
                              origin_addr,
                              {1, datatype},
                              target_rank,
                              target_disp,
                              {1, datatype},
                              result_addr,
                              {1, datatype}};
  return accumulate(Function::fetch_and_op, win, access, nullptr, [&] {
    return PMPI_Fetch_and_op(origin_addr, result_addr, datatype, target_rank, target_disp, op, win);
  });
}

ALLFOLD_REPLACES int MPI_Compare_and_swap(const void* origin_addr, const void* compare_addr,
                                          void* result_addr, MPI_Datatype datatype, int target_rank,
                                          MPI_Aint target_disp, MPI_Win win) {
  const AccumulateCall access{AccumulateCall::Kind::compare_and_swap,
                              replace,
                              origin_addr,
                              {1, datatype},
                              target_rank,
                              target_disp,
                              {1, datatype},
                              result_addr,
                              {1, datatype},
                              compare_addr};
  return accumulate(Function::compare_and_swap, win, access, nullptr, [&] {
    return PMPI_Compare_and_swap(origin_addr, compare_addr, result_addr, datatype, target_rank,
                                 target_disp, win);
  });
}

// `IF_REQUEST` keeps or drops what goes with a request, and `Integer` is the type of a count.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ALLFOLD_WITHOUT_REQUEST(...)
#define ALLFOLD_WITH_REQUEST(...) __VA_ARGS__
#define ALLFOLD_ORIGIN(Buffer, Integer) \
  Buffer origin_addr, Integer origin_count, MPI_Datatype origin_datatype
#define ALLFOLD_TARGET(Integer) \
  int target_rank, MPI_Aint target_disp, Integer target_count, MPI_Datatype target_datatype

#define ALLFOLD_WATCHED(name, with_request, Buffer, Integer)                                       \
  ALLFOLD_REPLACES int name(ALLFOLD_ORIGIN(Buffer, Integer), ALLFOLD_TARGET(Integer),              \
                            MPI_Win win) {                                                         \
    return put_or_get<P##name>(origin_addr, origin_count, origin_datatype, target_rank,            \
                               target_disp, target_count, target_datatype, win);                   \
  }                                                                                                \
  ALLFOLD_REPLACES int with_request(ALLFOLD_ORIGIN(Buffer, Integer), ALLFOLD_TARGET(Integer),      \
                                    MPI_Win win, MPI_Request* request) {                           \
    return call_with_request<P##with_request, P##name>(origin_addr, origin_count, origin_datatype, \
                                                       target_rank, target_disp, target_count,     \
                                                       target_datatype, win, request);             \
  }

#define ALLFOLD_ACCUMULATE(name, function, Integer, IF_REQUEST)                                  \
  ALLFOLD_REPLACES int name(ALLFOLD_ORIGIN(const void*, Integer), ALLFOLD_TARGET(Integer),       \
                            MPI_Op op, MPI_Win win IF_REQUEST(, MPI_Request* request)) {         \
    const AccumulateCall access{AccumulateCall::Kind::accumulate, op,          origin_addr,      \
                                {origin_count, origin_datatype},  target_rank, target_disp,      \
                                {target_count, target_datatype},  nullptr,     {},               \
                                nullptr IF_REQUEST(, true)};                                     \
    return accumulate(Function::function, win, access, RequestOrNull{IF_REQUEST(request)}, [&] { \
      return P##name(origin_addr, origin_count, origin_datatype, target_rank, target_disp,       \
                     target_count, target_datatype, op, win IF_REQUEST(, request));              \
    });                                                                                          \
  }

#define ALLFOLD_GET_ACCUMULATE(name, function, Integer, IF_REQUEST)                                \
  ALLFOLD_REPLACES int name(ALLFOLD_ORIGIN(const void*, Integer), void* result_addr,               \
                            Integer result_count, MPI_Datatype result_datatype,                    \
                            ALLFOLD_TARGET(Integer), MPI_Op op,                                    \
                            MPI_Win win IF_REQUEST(, MPI_Request* request)) {                      \
    const AccumulateCall access{AccumulateCall::Kind::get_accumulate,                              \
                                op,                                                                \
                                origin_addr,                                                       \
                                {origin_count, origin_datatype},                                   \
                                target_rank,                                                       \
                                target_disp,                                                       \
                                {target_count, target_datatype},                                   \
                                result_addr,                                                       \
                                {result_count, result_datatype},                                   \
                                nullptr IF_REQUEST(, true)};                                       \
    return accumulate(Function::function, win, access, RequestOrNull{IF_REQUEST(request)}, [&] {   \
      return P##name(origin_addr, origin_count, origin_datatype, result_addr, result_count,        \
                     result_datatype, target_rank, target_disp, target_count, target_datatype, op, \
                     win IF_REQUEST(, request));                                                   \
    });                                                                                            \
  }

#define ALLFOLD_COUNTED_ACCESSES(Integer, suffix)                                          \
  ALLFOLD_WATCHED(MPI_Put##suffix, MPI_Rput##suffix, const void*, Integer)                 \
  ALLFOLD_WATCHED(MPI_Get##suffix, MPI_Rget##suffix, void*, Integer)                       \
  ALLFOLD_ACCUMULATE(MPI_Accumulate##suffix, accumulate, Integer, ALLFOLD_WITHOUT_REQUEST) \
  ALLFOLD_ACCUMULATE(MPI_Raccumulate##suffix, raccumulate, Integer, ALLFOLD_WITH_REQUEST)  \
  ALLFOLD_GET_ACCUMULATE(MPI_Get_accumulate##suffix, get_accumulate, Integer,              \
                         ALLFOLD_WITHOUT_REQUEST)                                          \
  ALLFOLD_GET_ACCUMULATE(MPI_Rget_accumulate##suffix, rget_accumulate, Integer,            \
                         ALLFOLD_WITH_REQUEST)
// NOLINTEND(bugprone-macro-parentheses)

ALLFOLD_COUNTED_ACCESSES(int, )
#ifdef ALLFOLD_HAS_LARGE_COUNTS
ALLFOLD_COUNTED_ACCESSES(MPI_Count, _c)
#endif

}  // namespace allfold::preload
