#pragma once

#include "preload/requests.hpp"

/// Our part in the functions that take requests, in any language. The MPI's own function still gets
/// the whole array, and does the work on its statuses.
namespace allfold::preload {

#ifdef ALLFOLD_HAS_STANDARD_ABI
using FortranHandle = int;
inline MPI_Request request_of(FortranHandle handle) { return PMPI_Request_fromint(handle); }
inline FortranHandle handle_of(MPI_Request request) { return PMPI_Request_toint(request); }
#else
using FortranHandle = MPI_Fint;
inline MPI_Request request_of(FortranHandle handle) { return PMPI_Request_f2c(handle); }
inline FortranHandle handle_of(MPI_Request request) { return PMPI_Request_c2f(request); }
#endif

/// A program's array of requests.
class Requests {
 public:
  Requests(int count, const MPI_Request* handles)
      : count_{handles != nullptr ? count : 0}, in_c_{const_cast<MPI_Request*>(handles)} {}
  static Requests of_fortran(int count, void* handles) {
    Requests requests{0, nullptr};
    requests.count_ = count;
    requests.in_fortran_ = static_cast<FortranHandle*>(handles);
    return requests;
  }

  [[nodiscard]] int count() const { return count_; }
  /// What the program calls the first one.
  [[nodiscard]] int first_index() const { return in_c_ != nullptr ? 0 : 1; }
  [[nodiscard]] MPI_Request operator[](int index) const {
    return in_c_ != nullptr ? in_c_[index] : request_of(in_fortran_[index]);
  }
  void set(int index, MPI_Request request) const {
    in_c_ != nullptr ? void(in_c_[index] = request) : void(in_fortran_[index] = handle_of(request));
  }

 private:
  int count_;
  MPI_Request* in_c_;
  FortranHandle* in_fortran_ = nullptr;
};

enum class Use : std::uint8_t { wait, test, inspect };

using NativeFunction = FunctionRef<int()>;

/// If not, a function that completes or inspects requests needs nothing of us.
inline bool has_active_calls() { return Token::active.load(std::memory_order_relaxed) != 0; }
inline bool has_calls() {
  return has_active_calls() || Token::persistent.load(std::memory_order_relaxed) != 0;
}

/// For one request or all. `flag` is null in a wait.
int complete_all(Use use, const Requests& requests, int* flag, NativeFunction native);

/// Where a function that takes any or some says which have ended.
struct Answer {
  int* indices;
  int* flag;                       ///< For any.
  int* outcount;                   ///< For some.
  MPI_Status* statuses = nullptr;  ///< Null in Fortran, where a collective's stays unwritten.
};

/// `look` is the MPI's function that does not wait, and `native` the one that was called.
int complete_some(Use use, const Requests& requests, const Answer& answer, NativeFunction look,
                  NativeFunction native);

int start_all(const Requests& requests, NativeFunction native);
int free_request(const Requests& request, NativeFunction native);

}  // namespace allfold::preload
