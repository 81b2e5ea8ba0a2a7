#include "preload/completion.hpp"

#include "mpi/progress.hpp"
#include "preload/entry.hpp"

namespace allfold::preload {
namespace {

Token* active_token(MPI_Request request) {
  Token* token = Token::of(request);
  return token != nullptr && token->is_active() ? token : nullptr;
}

/// An error of ours is the result, unless there is an earlier one.
void complete(Token& token, const Requests& requests, int index, int& status) {
  MPI_Request request = requests[index];
  const int own = token.complete(request);
  requests.set(index, request);
  if (status == MPI_SUCCESS) status = own;
}

/// Adds those of ours that have ended to the MPI's answer. Gives whether any is active.
bool add_ended_calls(Use use, const Requests& requests, schedule::Range range, const Answer& answer,
                     int& found, int& status) {
  bool has_active = false;
  for (int index = range.first; index < range.end() && (found == 0 || answer.flag == nullptr);
       ++index) {
    Token* token = active_token(requests[index]);
    has_active |= token != nullptr;
    if (token == nullptr || !token->has_ended()) continue;
    MPI_Request request = requests[index];
    if (answer.statuses != nullptr && answer.statuses != MPI_STATUSES_IGNORE)
      PMPI_Wait(&request, &answer.statuses[found]);
    answer.indices[found++] = index + requests.first_index();
    if (use != Use::inspect) complete(*token, requests, index, status);
  }
  return has_active;
}

template <class Body>
int guarded(const Body& body) {
  try {
    return body();
  } catch (...) {
    return raise_current_error("MPI_Wait or another call on requests", MPI_COMM_NULL);
  }
}

}  // namespace

int complete_all(Use use, const Requests& requests, int* flag, NativeFunction native) {
  if (use != Use::wait && flag == nullptr) return native();
  return guarded([&] {
    // Each pass goes on with all: a peer may need a later one before it can end an earlier one.
    int first_open = 0;
    const auto have_all_ended = [&] {
      for (int index = first_open; index < requests.count(); ++index) {
        Token* token = active_token(requests[index]);
        if ((token == nullptr || token->has_ended()) && index == first_open) ++first_open;
      }
      return first_open >= requests.count();
    };
    if (use == Use::wait) {
      mpi::wait_until(have_all_ended);
    } else if (!have_all_ended()) {
      mpi::Progress{}.poke();
      *flag = 0;
      return int{MPI_SUCCESS};
    }
    int status = native();
    if (use == Use::inspect || (use == Use::test && *flag == 0)) return status;
    for (int index = 0; index < requests.count(); ++index) {
      if (Token* token = active_token(requests[index])) complete(*token, requests, index, status);
    }
    return status;
  });
}

int complete_some(Use use, const Requests& requests, const Answer& answer, NativeFunction look,
                  NativeFunction native) {
  return guarded([&] {
    int status = MPI_SUCCESS;
    bool has_active = true;
    bool has_native = true;
    // Calls end in order, and programs keep them so. The MPI would first look through all of ours.
    if (int found = 0; answer.flag != nullptr && answer.indices != nullptr) {
      int first = 0;
      while (first < requests.count() - 1 && requests[first] == MPI_REQUEST_NULL) ++first;
      add_ended_calls(use, requests, {first, std::min(1, requests.count())}, answer, found, status);
      if (found != 0) return *answer.flag = 1, status;
    }
    const auto is_answered = [&] {
      status = look();
      if (status != MPI_SUCCESS) return true;
      // MPI_UNDEFINED is negative, and the MPI says it if all requests are null, inactive or ours.
      const bool takes_any = answer.flag != nullptr;
      int found = takes_any ? (*answer.flag != 0 && *answer.indices >= 0 ? 1 : 0)
                            : std::max(*answer.outcount, 0);
      if (takes_any && found != 0) return true;
      has_native = takes_any ? *answer.flag == 0 : *answer.outcount >= 0;
      has_active = add_ended_calls(use, requests, {0, requests.count()}, answer, found, status);
      if (has_active) *(takes_any ? answer.flag : answer.outcount) = found;
      has_active = has_active || found != 0;
      return found != 0 || !has_active;
    };
    if (use == Use::wait) {
      mpi::wait_until(is_answered);
      return has_active || status != MPI_SUCCESS ? status : native();
    }
    if (!is_answered() && !has_native) mpi::Progress{}.poke();
    return status;
  });
}

int start_all(const Requests& requests, NativeFunction native) {
  int first_of_ours = 0;
  while (first_of_ours < requests.count() && Token::of(requests[first_of_ours]) == nullptr)
    ++first_of_ours;
  if (first_of_ours >= requests.count()) return native();

  int status = MPI_SUCCESS;
  for (int index = 0; index < requests.count() && status == MPI_SUCCESS; ++index) {
    MPI_Request request = requests[index];
    Token* token = Token::of(request);
    status = token != nullptr ? token->start() : PMPI_Start(&request);
    requests.set(index, request);
  }
  return status;
}

int free_request(const Requests& request, NativeFunction native) {
  Token* token = request.count() == 1 ? Token::of(request[0]) : nullptr;
  if (token == nullptr) return native();
  token->free();
  request.set(0, MPI_REQUEST_NULL);
  return MPI_SUCCESS;
}

ALLFOLD_REPLACES int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  if (!has_active_calls()) return PMPI_Wait(request, status);
  return complete_all(Use::wait, {1, request}, nullptr, [&] { return PMPI_Wait(request, status); });
}

ALLFOLD_REPLACES int MPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  if (!has_active_calls()) return PMPI_Test(request, flag, status);
  return complete_all(Use::test, {1, request}, flag,
                      [&] { return PMPI_Test(request, flag, status); });
}

ALLFOLD_REPLACES int MPI_Request_get_status(MPI_Request request, int* flag, MPI_Status* status) {
  const auto native = [&] { return PMPI_Request_get_status(request, flag, status); };
  return has_active_calls() ? complete_all(Use::inspect, {1, &request}, flag, native) : native();
}

ALLFOLD_REPLACES int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[]) {
  const auto native = [&] { return PMPI_Waitall(count, requests, statuses); };
  return has_active_calls() ? complete_all(Use::wait, {count, requests}, nullptr, native)
                            : native();
}

ALLFOLD_REPLACES int MPI_Testall(int count, MPI_Request requests[], int* flag,
                                 MPI_Status statuses[]) {
  const auto native = [&] { return PMPI_Testall(count, requests, flag, statuses); };
  return has_active_calls() ? complete_all(Use::test, {count, requests}, flag, native) : native();
}

ALLFOLD_REPLACES int MPI_Waitany(int count, MPI_Request requests[], int* ind, MPI_Status* status) {
  const auto native = [&] { return PMPI_Waitany(count, requests, ind, status); };
  if (!has_active_calls()) return native();
  int flag = 0;
  return complete_some(
      Use::wait, {count, requests}, {ind, &flag, nullptr, status},
      [&] { return PMPI_Testany(count, requests, ind, &flag, status); }, native);
}

ALLFOLD_REPLACES int MPI_Testany(int count, MPI_Request requests[], int* ind, int* flag,
                                 MPI_Status* status) {
  const auto native = [&] { return PMPI_Testany(count, requests, ind, flag, status); };
  if (!has_active_calls()) return native();
  return complete_some(Use::test, {count, requests}, {ind, flag, nullptr, status}, native, native);
}

ALLFOLD_REPLACES int MPI_Waitsome(int count, MPI_Request requests[], int* outcount, int indices[],
                                  MPI_Status statuses[]) {
  const auto native = [&] { return PMPI_Waitsome(count, requests, outcount, indices, statuses); };
  if (!has_active_calls()) return native();
  return complete_some(
      Use::wait, {count, requests}, {indices, nullptr, outcount, statuses},
      [&] { return PMPI_Testsome(count, requests, outcount, indices, statuses); }, native);
}

ALLFOLD_REPLACES int MPI_Testsome(int count, MPI_Request requests[], int* outcount, int indices[],
                                  MPI_Status statuses[]) {
  const auto native = [&] { return PMPI_Testsome(count, requests, outcount, indices, statuses); };
  if (!has_active_calls()) return native();
  return complete_some(Use::test, {count, requests}, {indices, nullptr, outcount, statuses}, native,
                       native);
}

#ifdef ALLFOLD_HAS_STATUS_OF_MANY
// Not every release declares the array as constant, as the standard does.
using InspectedRequests =
    decltype([]<class Handles, class... Rest>(int (*)(int, Handles, Rest...)) {
      return Handles{};
    }(PMPI_Request_get_status_any));

ALLFOLD_REPLACES int MPI_Request_get_status_all(int count, InspectedRequests requests, int* flag,
                                                MPI_Status* statuses) {
  const auto native = [&] { return PMPI_Request_get_status_all(count, requests, flag, statuses); };
  return has_active_calls() ? complete_all(Use::inspect, {count, requests}, flag, native)
                            : native();
}

ALLFOLD_REPLACES int MPI_Request_get_status_any(int count, InspectedRequests requests, int* ind,
                                                int* flag, MPI_Status* status) {
  const auto native = [&] {
    return PMPI_Request_get_status_any(count, requests, ind, flag, status);
  };
  if (!has_active_calls()) return native();
  return complete_some(Use::inspect, {count, requests}, {ind, flag, nullptr, status}, native,
                       native);
}

ALLFOLD_REPLACES int MPI_Request_get_status_some(int count, InspectedRequests requests,
                                                 int* outcount, int indices[],
                                                 MPI_Status* statuses) {
  const auto native = [&] {
    return PMPI_Request_get_status_some(count, requests, outcount, indices, statuses);
  };
  if (!has_active_calls()) return native();
  return complete_some(Use::inspect, {count, requests}, {indices, nullptr, outcount, statuses},
                       native, native);
}
#endif

ALLFOLD_REPLACES int MPI_Request_free(MPI_Request* request) {
  const auto native = [&] { return PMPI_Request_free(request); };
  return has_calls() ? free_request({1, request}, native) : native();
}

ALLFOLD_REPLACES int MPI_Start(MPI_Request* request) {
  const auto native = [&] { return PMPI_Start(request); };
  return has_calls() ? start_all({1, request}, native) : native();
}

ALLFOLD_REPLACES int MPI_Startall(int count, MPI_Request requests[]) {
  const auto native = [&] { return PMPI_Startall(count, requests); };
  return has_calls() ? start_all({count, requests}, native) : native();
}

}  // namespace allfold::preload
