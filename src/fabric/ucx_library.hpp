#pragma once

#include <ucp/api/ucp.h>

namespace allfold::fabric {

// clang-format off
#define ALLFOLD_UCX_FUNCTIONS(each) \
  each(ucp_config_read) each(ucp_config_release) each(ucp_init_version) each(ucp_worker_create) \
  each(ucp_worker_destroy) each(ucp_worker_get_address) each(ucp_worker_release_address) \
  each(ucp_worker_progress) each(ucp_ep_create) each(ucp_ep_flush_nbx) each(ucp_ep_close_nbx) \
  each(ucp_tag_send_nbx) each(ucp_tag_recv_nbx) each(ucp_tag_probe_nb) \
  each(ucp_tag_recv_request_test) each(ucp_request_check_status) each(ucp_request_cancel) \
  each(ucp_request_free) each(ucs_status_string)
// clang-format on

/// UCX's functions, and the one context that all groups of a process share.
struct Ucx {
#define ALLFOLD_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  ALLFOLD_UCX_FUNCTIONS(ALLFOLD_DECLARE)
#undef ALLFOLD_DECLARE
  ucp_context_h context;

  /// Throws `network` unless the status is fine.
  void check(ucs_status_t status, const char* action) const;
};

/// Opens the library at the first call. Throws `network`, with what to install.
const Ucx& ucx();

}  // namespace allfold::fabric
