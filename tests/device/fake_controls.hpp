#pragma once

#include <cstddef>
#include <cstdint>

namespace allfold::testing {

/// What a test can ask of the fake device, and learn from it.
struct FakeControls {
  bool refuses_ipc = false;
  bool refuses_pinning = false;
  bool fails_launches = false;
  bool delays_all_work = false;
  bool has_no_device_memory = false;
  bool has_no_pinned_memory = false;

  /// The two forms of the reported fault: added to where work writes pinned memory, and to where it
  /// reads device memory.
  std::int64_t staging_error = 0;
  std::int64_t source_error = 0;

  std::size_t device_bytes = 0;
  std::size_t pinned_bytes = 0;
  std::size_t combines = 0;
  int open_ranges = 0;
};

}  // namespace allfold::testing
