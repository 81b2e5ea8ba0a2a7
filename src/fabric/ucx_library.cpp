#include "fabric/ucx_library.hpp"

#include <dlfcn.h>

#include <array>
#include <csignal>

#include "core/error.hpp"

namespace allfold::fabric {
namespace {

/// As it is loaded, UCX takes over SIGHUP, the signals of a crash, and their stack.
void* open_and_keep_signals(const char* name) {
  std::array<struct sigaction, NSIG> handlers{};
  stack_t stack{};
  for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, nullptr, &handlers[signal]);
  sigaltstack(nullptr, &stack);
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction now{};
    sigaction(signal, nullptr, &now);
    if (now.sa_handler != handlers[signal].sa_handler)
      sigaction(signal, &handlers[signal], nullptr);
  }
  sigaltstack(&stack, nullptr);
  return library;
}

Ucx load_ucx() {
  void* library = open_and_keep_signals("libucp.so.0");
  const auto require = [](void* found) {
    if (found != nullptr) return found;
    fail(ErrorCode::network,
         "a group that spans nodes needs UCX 1.10 or later. Install libucx0 (Debian, Ubuntu) or "
         "ucx (conda-forge, Fedora): {}",
         dlerror());
  };
  require(library);
  Ucx loaded{};
#define ALLFOLD_FIND(name) \
  loaded.name = reinterpret_cast<decltype(loaded.name)>(require(dlsym(library, #name)));
  ALLFOLD_UCX_FUNCTIONS(ALLFOLD_FIND)
#undef ALLFOLD_FIND

  ucp_config_t* config = nullptr;
  loaded.check(loaded.ucp_config_read(nullptr, nullptr, &config), "read its settings");
  const ucp_params_t wishes{
      .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
      .features = UCP_FEATURE_TAG,
      .mt_workers_shared = 1};
  const ucs_status_t status =
      loaded.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &wishes, config, &loaded.context);
  loaded.ucp_config_release(config);
  loaded.check(status, "start");
  return loaded;
}

}  // namespace

void Ucx::check(ucs_status_t status, const char* action) const {
  if (status != UCS_OK)
    fail(ErrorCode::network, "UCX could not {}: {}", action, ucs_status_string(status));
}

const Ucx& ucx() {
  static const Ucx loaded = load_ucx();
  return loaded;
}

}  // namespace allfold::fabric
