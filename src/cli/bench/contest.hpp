#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "core/function_ref.hpp"

namespace allfold::cli::bench {

enum class Side : bool { mpi, allfold };

/// One function at one size, which either side can run.
class Contest {
 public:
  Contest() = default;
  Contest(const Contest&) = delete;
  Contest& operator=(const Contest&) = delete;
  virtual ~Contest() = default;

  /// Writes fresh inputs, a different set for each `seed`, and lines the ranks up.
  virtual void prepare(Side side, std::size_t seed) = 0;
  /// The timed part. Gives the number of calls that it made.
  virtual std::size_t run(Side side) = 0;
  [[nodiscard]] virtual bool result_is_right() const = 0;
};

struct Case {
  std::string name;  ///< The function and the workload: "allreduce float sum".
  bool is_headline;
  /// Calls `visit` with the contest at each size that holds at least one item.
  void (*for_each_size)(const Case& self, const std::vector<std::size_t>& sizes,
                        FunctionRef<void(std::size_t bytes, Contest&)> visit);
};

std::vector<Case> all_cases();

}  // namespace allfold::cli::bench
