#pragma once

namespace allfold::cli {

/// Keeps MPI initialised. Throws if another MPI's launcher started this process.
class MpiSession {
 public:
  MpiSession();
  ~MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
};

}  // namespace allfold::cli
