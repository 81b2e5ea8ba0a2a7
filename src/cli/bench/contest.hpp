#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace allfold::cli::bench {

enum class Side : bool { mpi, allfold };

/// The MPI's own function, or the drop-in's, which an unchanged program would get.
#define ALLFOLD_SIDE(name) (side == Side::mpi ? PMPI_##name : MPI_##name)

/// One function at one size, which either side can run.
class Contest {
 public:
  Contest() = default;
  Contest(const Contest&) = delete;
  Contest& operator=(const Contest&) = delete;
  virtual ~Contest() = default;

  /// Gives false if the size holds no item.
  virtual bool resize(std::size_t bytes) = 0;
  /// Writes fresh inputs, a different set for each `seed`, and lines the ranks up.
  virtual void prepare(Side side, std::size_t seed) = 0;
  /// The timed part. Gives the number of calls that it made.
  virtual std::size_t run(Side side) = 0;
  [[nodiscard]] virtual bool result_is_right() const = 0;
};

struct Case {
  std::string name;  ///< The function and the workload: "allreduce float sum".
  bool is_headline;
  std::function<std::unique_ptr<Contest>()> make;
};

class Field;

std::vector<Case> all_cases();
/// The compressed collectives. They must not outlive the field.
std::vector<Case> compressed_cases(const Field& field, int ranks, int threads);

}  // namespace allfold::cli::bench
