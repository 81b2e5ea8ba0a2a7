// The functions that take requests. They are replaced to do our part of a reduction.
#include "preload/entry.hpp"
#include "preload/requests.hpp"

namespace allfold::preload {
namespace {

template <auto native, class... Arguments>
[[gnu::always_inline]] inline int on(Use use, int count, const MPI_Request* requests,
                                     Arguments... arguments) {
  return use_requests(
      use, requests == nullptr ? 0 : count, [requests](int index) { return requests[index]; },
      [arguments...] { return native(arguments...); });
}

}  // namespace

ALLFOLD_REPLACES int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  return on<PMPI_Wait>(Use::complete, 1, request, request, status);
}

ALLFOLD_REPLACES int MPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  return on<PMPI_Test>(Use::complete, 1, request, request, flag, status);
}

ALLFOLD_REPLACES int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[]) {
  return on<PMPI_Waitall>(Use::complete, count, requests, count, requests, statuses);
}

ALLFOLD_REPLACES int MPI_Testall(int count, MPI_Request requests[], int* flag,
                                 MPI_Status statuses[]) {
  return on<PMPI_Testall>(Use::complete, count, requests, count, requests, flag, statuses);
}

ALLFOLD_REPLACES int MPI_Waitany(int count, MPI_Request requests[], int* ind, MPI_Status* status) {
  return on<PMPI_Waitany>(Use::complete, count, requests, count, requests, ind, status);
}

ALLFOLD_REPLACES int MPI_Testany(int count, MPI_Request requests[], int* ind, int* flag,
                                 MPI_Status* status) {
  return on<PMPI_Testany>(Use::complete, count, requests, count, requests, ind, flag, status);
}

ALLFOLD_REPLACES int MPI_Waitsome(int count, MPI_Request requests[], int* outcount, int indices[],
                                  MPI_Status statuses[]) {
  return on<PMPI_Waitsome>(Use::complete, count, requests, count, requests, outcount, indices,
                           statuses);
}

ALLFOLD_REPLACES int MPI_Testsome(int count, MPI_Request requests[], int* outcount, int indices[],
                                  MPI_Status statuses[]) {
  return on<PMPI_Testsome>(Use::complete, count, requests, count, requests, outcount, indices,
                           statuses);
}

ALLFOLD_REPLACES int MPI_Request_get_status(MPI_Request request, int* flag, MPI_Status* status) {
  return on<PMPI_Request_get_status>(Use::inspect, 1, &request, request, flag, status);
}

#ifdef ALLFOLD_HAS_STATUS_OF_MANY
// Not every release declares the array as constant, as the standard does.
using InspectedRequests =
    decltype([]<class Requests, class... Rest>(int (*)(int, Requests, Rest...)) {
      return Requests{};
    }(PMPI_Request_get_status_any));

ALLFOLD_REPLACES int MPI_Request_get_status_any(int count, InspectedRequests requests, int* ind,
                                                int* flag, MPI_Status* status) {
  return on<PMPI_Request_get_status_any>(Use::inspect, count, requests, count, requests, ind, flag,
                                         status);
}

ALLFOLD_REPLACES int MPI_Request_get_status_all(int count, InspectedRequests requests, int* flag,
                                                MPI_Status* statuses) {
  return on<PMPI_Request_get_status_all>(Use::inspect, count, requests, count, requests, flag,
                                         statuses);
}

ALLFOLD_REPLACES int MPI_Request_get_status_some(int count, InspectedRequests requests,
                                                 int* outcount, int indices[],
                                                 MPI_Status* statuses) {
  return on<PMPI_Request_get_status_some>(Use::inspect, count, requests, count, requests, outcount,
                                          indices, statuses);
}
#endif

ALLFOLD_REPLACES int MPI_Request_free(MPI_Request* request) {
  return on<PMPI_Request_free>(Use::free, 1, request, request);
}

ALLFOLD_REPLACES int MPI_Start(MPI_Request* request) {
  return on<PMPI_Start>(Use::start, 1, request, request);
}

ALLFOLD_REPLACES int MPI_Startall(int count, MPI_Request requests[]) {
  return on<PMPI_Startall>(Use::start, count, requests, count, requests);
}

}  // namespace allfold::preload
