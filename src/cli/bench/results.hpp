#pragma once

#include <string>
#include <vector>

#include "cli/bench/codec_trial.hpp"
#include "cli/bench/timing.hpp"

namespace allfold::cli::bench {

struct Row {
  std::size_t bytes;
  Timing timing;
};

struct CaseResult {
  std::string name;
  std::vector<Row> rows;
};

void print_heading(int ranks);
void print_table(const CaseResult& result);
void print_table(const CodecResult& result);
void print_json(int ranks, const std::optional<CodecResult>& codec,
                const std::vector<CaseResult>& results);

}  // namespace allfold::cli::bench
