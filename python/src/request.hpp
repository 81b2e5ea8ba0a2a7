#pragma once

#include "allfold/request.hpp"
#include "operand.hpp"

namespace allfold::python {

/// A nonblocking or persistent call, and the arrays that it keeps alive.
class PendingCall {
 public:
  PendingCall(Operand input, Operand output, Request request, bool is_running)
      : input_{std::move(input)},
        output_{std::move(output)},
        request_{std::move(request)},
        is_running_{is_running} {}
  PendingCall(PendingCall&& other) noexcept;
  PendingCall& operator=(PendingCall&&) = delete;
  /// Waits, and drops any error.
  ~PendingCall();

  void start();
  void wait() { go_on(true); }
  bool test() { return go_on(false); }

 private:
  bool go_on(bool waits);

  Operand input_;
  Operand output_;
  Request request_;
  bool is_running_;
  bool is_in_use_ = false;  // The GIL guards it.
};

void bind_requests(nanobind::module_& module);

}  // namespace allfold::python
