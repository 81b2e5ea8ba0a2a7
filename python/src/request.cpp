#include "request.hpp"

#include "core/error.hpp"
#include "turn.hpp"

namespace allfold::python {

PendingCall::PendingCall(PendingCall&& other) noexcept
    : PendingCall{std::move(other.input_), std::move(other.output_), std::move(other.request_),
                  std::exchange(other.is_running_, false)} {}

PendingCall::~PendingCall() {
  const nanobind::error_scope kept;
  try {
    wait();
  } catch (...) {  // NOLINT(bugprone-empty-catch): only `wait` can report an error.
  }
}

void PendingCall::start() {
  require_running_mpi();
  if (is_running_ || is_in_use_)
    fail(ErrorCode::invalid_argument, "start: the request is still running");
  input_.refresh();
  output_.refresh();
  request_.start();
  is_running_ = true;
}

bool PendingCall::go_on(bool waits) {
  if (is_in_use_) fail(ErrorCode::mpi, "another thread is waiting for this request");
  if (!is_running_) return true;
  require_running_mpi();
  is_in_use_ = true;
  bool has_ended = true;
  try {
    const nanobind::gil_scoped_release unlocked;
    waits ? request_.wait() : void(has_ended = request_.test());
  } catch (...) {
    is_in_use_ = is_running_ = false;
    throw;
  }
  is_in_use_ = false;
  is_running_ = !has_ended;
  if (has_ended) output_.commit();
  return has_ended;
}

void bind_requests(nanobind::module_& module) {
  nanobind::class_<PendingCall>(module, "Request")
      .def("start", &PendingCall::start)
      .def("wait", &PendingCall::wait)
      .def("test", &PendingCall::test);
}

}  // namespace allfold::python
