// A tuning table as text.
#include <algorithm>
#include <charconv>
#include <limits>
#include <sstream>

#include "schedule/tuning.hpp"

namespace allfold::schedule {
namespace {

constexpr std::size_t tuning_format = 1;
constexpr std::size_t least_piece = 256;

/// The lines that say something, as words.
class TableLines {
 public:
  explicit TableLines(std::string_view text) : text_{std::string{text}} {}

  /// Gives no words at the end.
  std::vector<std::string> next() {
    std::vector<std::string> words;
    for (std::string line; words.empty() && std::getline(text_, line);) {
      ++number_;
      std::istringstream rest{line.substr(0, line.find('#'))};
      for (std::string word; rest >> word;) words.push_back(word);
    }
    return words;
  }

  /// The rest of the next line, which must start with `key`.
  std::string value_of(std::string_view key) {
    const std::vector<std::string> words = next();
    require(words.size() > 1 && words[0] == key, fmt::format("expected '{}' and its value", key));
    std::string value = words[1];
    for (const std::string& word : std::span{words}.subspan(2)) value += ' ' + word;
    return value;
  }

  [[nodiscard]] std::size_t number(
      std::string_view name, const std::string& word, std::size_t least,
      std::size_t most = std::numeric_limits<std::size_t>::max()) const {
    std::size_t value = 0;
    const char* end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data(), end, value);
    require(error == std::errc{} && stop == end && value >= least && value <= most,
            fmt::format("{} is '{}', but must be a whole number from {} to {}", name, word, least,
                        most));
    return value;
  }

  [[nodiscard]] std::optional<bool> answer(std::string_view name, std::string_view word) const {
    require(word == "yes" || word == "no" || word == "-",
            fmt::format("{} is '{}', but must be yes, no or -", name, word));
    return word == "-" ? std::nullopt : std::optional{word == "yes"};
  }

  void require(bool holds, std::string_view cause) const {
    if (!holds)
      fail(ErrorCode::invalid_setting, "the table is damaged: line {}: {}", number_, cause);
  }

 private:
  std::istringstream text_;
  std::size_t number_ = 0;
};

std::string name_of_wish(const Override& wish) {
  if (!wish.algorithm) return "-";
  return fmt::format("{}{}", wish.is_flat ? "flat_" : "",
                     algorithm_names[static_cast<std::size_t>(*wish.algorithm)]);
}

Override read_wish(const TableLines& lines, Collective kind, const std::string& name) {
  if (name == "-") return {};
  std::string known = "-";
  for (const Recipe& recipe : recipes()) {
    if (recipe.kind != kind) continue;
    for (const bool is_flat : {false, true}) {
      const Override wish{recipe.algorithm, is_flat};
      if (name_of_wish(wish) == name) return wish;
      known += ", " + name_of_wish(wish);
    }
  }
  lines.require(false, fmt::format("the algorithm '{}' is none of: {}", name, known));
  return {};
}

Rule read_rule(const TableLines& lines, const std::vector<std::string>& words) {
  lines.require(!words.empty(), "it stops before the line 'end'");
  const auto* name = std::ranges::find(collective_table, words[0], &CollectiveTraits::name);
  lines.require(name != collective_table.end() && name->function != Function::barrier,
                fmt::format("'{}' is no collective with data", words[0]));
  lines.require(words.size() == 7, fmt::format("a row has 7 columns, not {}", words.size()));
  Rule rule{static_cast<Collective>(name - collective_table.begin()),
            lines.number("from", words[1], 1), 0};
  rule.most = lines.number("to", words[2], rule.least);
  rule.wish = read_wish(lines, rule.kind, words[3]);
  if (words[4] != "-") {
    lines.require(rule.wish.algorithm.has_value(), "a piece size needs an algorithm");
    rule.wish.chunk_bytes = lines.number("piece", words[4], least_piece, scratch_budget.value());
  }
  rule.forwards = lines.answer("forward", words[5]).value_or(false);
  rule.compresses = lines.answer("compress", words[6]);
  return rule;
}

}  // namespace

Tuning parse_tuning(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.size() > longest_tuning_text) {
    fail(ErrorCode::invalid_setting, "it is no tuning table: it is longer than 1 MiB");
  }
  if (text.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_setting, "it has zero bytes, but a tuning table is UTF-8 text");
  }
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::string unix_text{text};
  if (text.find('\n') == std::string_view::npos) std::ranges::replace(unix_text, '\r', '\n');
  TableLines lines{unix_text};
  if (const std::size_t format = lines.number("the format", lines.value_of("allfold-tuning"), 1);
      format != tuning_format) {
    fail(ErrorCode::invalid_setting,
         "the table has format {}, but this Allfold reads format {}. Run `allfold tune` again",
         format, tuning_format);
  }
  Tuning tuning{{lines.value_of("allfold"), lines.value_of("mpi"), lines.value_of("cpu")}};
  tuning.ranks = narrow<int>(
      lines.number("ranks", lines.value_of("ranks"), 1, std::numeric_limits<int>::max()));
  tuning.nodes = narrow<int>(lines.number("nodes", lines.value_of("nodes"), 1, tuning.ranks));
  for (auto words = lines.next(); words.size() != 1 || words[0] != "end"; words = lines.next()) {
    const Rule rule = read_rule(lines, words);
    const auto after = std::ranges::partition_point(tuning.rules, [&](const Rule& other) {
      return std::pair{other.kind, other.most} < std::pair{rule.kind, rule.least};
    });
    lines.require(
        after == tuning.rules.end() || after->kind != rule.kind || after->least > rule.most,
        "its sizes overlap those of an earlier row");
    tuning.rules.insert(after, rule);
  }
  lines.require(lines.next().empty(), "nothing may follow 'end'");
  return tuning;
}

std::string to_text(const Tuning& tuning) {
  std::string text = fmt::format(
      "allfold-tuning {}\nallfold {}\nmpi {}\ncpu {}\nranks {}\nnodes {}\n\n", tuning_format,
      tuning.origin.allfold, tuning.origin.mpi, tuning.origin.cpu, tuning.ranks, tuning.nodes);
  const auto add_row = [&](const auto&... cells) {
    text += fmt::format("{:<14} {:>10} {:>10}  {:<23} {:>8}  {:<7}  {}\n", cells...);
  };
  add_row("# collective", "from", "to", "algorithm", "piece", "forward", "compress");
  for (const Rule& rule : tuning.rules) {
    const char* compress = rule.compresses.value_or(false) ? "yes" : "no";
    add_row(traits_of(rule.kind).name, rule.least, rule.most, name_of_wish(rule.wish),
            rule.wish.chunk_bytes == 0 ? "-" : std::to_string(rule.wish.chunk_bytes),
            rule.forwards ? "yes" : "-", rule.compresses ? compress : "-");
  }
  return text + "end\n";
}

}  // namespace allfold::schedule
