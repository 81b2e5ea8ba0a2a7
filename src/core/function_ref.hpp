#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace allfold {

template <class Signature>
class FunctionRef;

/// A callback parameter that never allocates. It must not outlive the callable.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
    requires std::is_invocable_r_v<Result, const Callable&, Args...>
  FunctionRef(const Callable& callable)
      : callable_{std::addressof(callable)}, call_{[](const void* erased, Args... arguments) {
          return (*static_cast<const Callable*>(erased))(std::forward<Args>(arguments)...);
        }} {}

  Result operator()(Args... arguments) const {
    return call_(callable_, std::forward<Args>(arguments)...);
  }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace allfold
