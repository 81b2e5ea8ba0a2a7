#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "program.hpp"

namespace allfold::ptx {
namespace {

using Text = std::string_view;
constexpr auto nowhere = Text::npos;
constexpr Text blanks = " \t\n";

Text trim(Text text, Text unwanted = blanks) {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

/// Separators within braces do not count.
std::vector<Text> split(Text text, Text separators) {
  std::vector<Text> parts;
  int depth = 0;
  for (std::size_t start = 0, at = 0; at <= text.size(); ++at) {
    if (at < text.size()) depth += text[at] == '{' ? 1 : text[at] == '}' ? -1 : 0;
    if (at < text.size() && (depth != 0 || separators.find(text[at]) == nowhere)) continue;
    if (const Text part = trim(text.substr(start, at - start)); !part.empty())
      parts.push_back(part);
    start = at + 1;
  }
  return parts;
}

bool is_among(Text word, std::initializer_list<Text> words) {
  return std::ranges::count(words, word) != 0;
}

std::uint64_t number_in(Text text) {
  const bool is_float = text.starts_with("0f") || text.starts_with("0d");
  return std::stoull(std::string{text.substr(is_float ? 2 : 0)}, nullptr, is_float ? 16 : 0);
}

std::optional<Type> type_named(Text word) {
  if (word == "pred") return Type{'p', 1};
  if (word == "bf16") return Type{'h', 16};
  if (Text{"busf"}.find(word[0]) == nowhere || !is_among(word.substr(1), {"8", "16", "32", "64"}))
    return {};
  return Type{word[0], static_cast<unsigned>(number_in(word.substr(1)))};
}

std::optional<Space> space_named(Text word) {
  static const std::map<Text, Space> spaces{{"global", Space::global},
                                            {"shared", Space::shared},
                                            {"local", Space::local},
                                            {"param", Space::param}};
  return spaces.contains(word) ? std::optional{spaces.at(word)} : std::nullopt;
}

std::string without_comments(Text text) {
  std::string kept;
  for (std::size_t start = 0; start != nowhere;) {
    const std::size_t comment = text.find("//", start);
    kept += text.substr(start, comment - start);
    start = text.find('\n', comment);
  }
  return kept;
}

class Parser {
 public:
  Parser(Text module, Text name) {
    kernel_.name = name;
    const std::size_t start = module.find(fmt::format(".entry {}(", name));
    if (start == nowhere) throw Fault{fmt::format("there is no PTX for {}", name)};
    for (const Text special : special_registers)
      registers_.emplace(special, static_cast<int>(registers_.size()));
    const std::string entry =
        without_comments(module.substr(start, module.find(".entry ", start + 1) - start));
    const Text text = entry;
    const std::size_t open = text.find('(');
    for (const Text parameter : split(text.substr(open + 1, text.find(')') - open - 1), ","))
      kernel_.parameters.push_back(declare(parameter, kernel_.parameter_size));
    take_body(text.substr(text.find('{') + 1));
    kernel_.code.push_back({.action = Action::exit});
    for (const auto& [at, label] : branches_) kernel_.code[at].offset = labels_.at(label);
    // What is left is declared outside the kernel, and only dynamic shared memory may be.
    kernel_.shared_size = aligned(kernel_.shared_size, 16);
    for (const auto& [symbol, number] : outside_) {
      if (module.find(fmt::format(".extern .shared .align 16 .b8 {}[]", symbol)) == nowhere)
        throw Fault{fmt::format("unknown operand {}", symbol)};
      kernel_.constants.emplace_back(number, kernel_.shared_size);
    }
  }

  Kernel take() { return std::move(kernel_); }

 private:
  static std::size_t aligned(std::size_t size, std::size_t to) { return (size + to - 1) / to * to; }

  /// Braces that do not belong to a statement only make scopes, whose names never clash in use.
  void take_body(Text body) {
    for (int depth = 1; depth > 0;) {
      body = trim(body);
      if (body.empty()) throw Fault{"the kernel has no end"};
      std::size_t end = 0;
      if (body[0] == '{' || body[0] == '}') {
        depth += body[0] == '{' ? 1 : -1;
      } else if (body.starts_with(".loc\t")) {
        end = body.find('\n');
      } else if (end = body.find_first_of(";:"); body.at(end) == ':') {
        labels_.emplace(body.substr(0, end), kernel_.code.size());
      } else if (body[0] == '.') {
        take_directive(body.substr(0, end));
      } else {
        take_instruction(body.substr(0, end));
      }
      body.remove_prefix(end + 1);
    }
  }

  void take_directive(Text text) {
    if (text.starts_with(".shared")) {
      declare(text, kernel_.shared_size);
    } else if (text.starts_with(".local")) {
      declare(text, kernel_.local_size);
    } else if (text.starts_with(".reg")) {
      for (const Text word : split(text, " \t,")) declared_.emplace(word.substr(0, word.find('<')));
    } else if (!text.starts_with(".pragma")) {
      throw Fault{fmt::format("unknown directive {}", text)};
    }
  }

  Kernel::Variable declare(Text text, std::size_t& used) {
    const std::vector<Text> words = split(text, blanks);
    std::size_t size = 1;
    std::size_t alignment = 1;
    for (std::size_t at = 0; at + 1 < words.size(); ++at) {
      if (words[at] == ".align")
        alignment = number_in(words[++at]);
      else if (const auto type = type_named(words[at].substr(1)))
        size = type->bits / 8;
    }
    const std::vector<Text> name = split(words.back(), "[]");
    const Kernel::Variable variable{aligned(used, std::max(alignment, size)),
                                    size * (name.size() > 1 ? number_in(name[1]) : 1)};
    used = variable.offset + variable.size;
    registers_.emplace(name[0], constant(variable.offset));
    return variable;
  }

  int constant(std::uint64_t value) {
    const auto [place, is_new] = constants_.emplace(value, kernel_.registers);
    if (is_new) kernel_.constants.emplace_back(kernel_.registers++, value);
    return place->second;
  }

  int operand(Text text) {
    if (text[0] == '-' || std::isdigit(text[0]) != 0) return constant(number_in(text));
    const auto [place, is_new] = registers_.emplace(text, kernel_.registers);
    if (!is_new) return place->second;
    const Text family = text.substr(0, text.find_last_not_of("0123456789") + 1);
    if (text != "_" && !declared_.contains(text) && !declared_.contains(family))
      outside_.emplace(text, kernel_.registers);
    return kernel_.registers++;
  }

  void append(Text list, std::vector<int>& numbers) {
    for (const Text each : split(trim(list, "{}"), ",|")) numbers.push_back(operand(each));
  }

  void take_instruction(Text text) {
    Instruction made{.text = std::string{text}};
    const auto take_word = [&] {
      const Text word = text.substr(0, text.find_first_of(blanks));
      text = trim(text.substr(word.size()));
      return word;
    };
    if (text[0] == '@') {
      made.negates_guard = text[1] == '!';
      made.guard = operand(trim(take_word(), "@!"));
    }
    std::vector<Text> words;
    std::vector<Type> types;
    for (const Text word : split(take_word(), ".")) {
      const auto type = type_named(word);
      type ? types.push_back(*type) : words.push_back(word);
    }
    if (!types.empty()) made.type = types[0];
    const std::vector<Text> arguments = split(text, ",");
    const bool is_known = is_among(words[0], {"ld", "st", "atom", "red"})
                              ? take_access(words, arguments, made)
                              : take_other(words, types, arguments, made);
    if (!is_known) throw Fault{fmt::format("unknown instruction {}", made.text)};
    kernel_.code.push_back(std::move(made));
  }

  bool take_access(const std::vector<Text>& words, const std::vector<Text>& arguments,
                   Instruction& made) {
    made.action = words[0] == "ld"   ? Action::load
                  : words[0] == "st" ? Action::store
                                     : Action::atomic;
    const bool has_result = words[0] == "ld" || words[0] == "atom";
    if (has_result) append(arguments.at(0), made.results);
    const std::vector<Text> address = split(arguments.at(has_result ? 1 : 0), "[]+");
    made.operands.push_back(operand(address[0]));
    if (address.size() > 1) made.offset = static_cast<std::int64_t>(number_in(address[1]));
    for (std::size_t at = has_result ? 2 : 1; at < arguments.size(); ++at)
      append(arguments[at], made.operands);
    for (std::size_t at = 1; at < words.size(); ++at) {
      // All accesses happen at once and in order here.
      if (is_among(words[at], {"v2", "v4", "volatile", "nc", "relaxed", "gpu", "cta"})) continue;
      if (const auto space = space_named(words[at])) {
        made.space = *space;
      } else {
        if (made.action != Action::atomic) return false;
        made.compute = compute_for(words[at], {made.type});
        if (made.compute == nullptr) return false;
      }
    }
    return true;
  }

  bool take_other(const std::vector<Text>& words, const std::vector<Type>& types,
                  const std::vector<Text>& arguments, Instruction& made) {
    using enum Action;
    static const std::map<Text, Action> actions{{"bra", branch},
                                                {"bra.uni", branch},
                                                {"ret", exit},
                                                {"exit", exit},
                                                {"membar.cta", nothing},
                                                {"membar.gl", nothing},
                                                {"activemask", active_mask},
                                                {"bar.sync", block_barrier},
                                                {"bar.red.or", block_or},
                                                {"bar.warp.sync", warp_barrier},
                                                {"vote.sync.ballot", ballot},
                                                {"vote.ballot.sync", ballot},
                                                {"vote.sync.any", vote_any},
                                                {"vote.sync.all", vote_all},
                                                {"shfl.sync.up", shuffle_up},
                                                {"shfl.sync.down", shuffle_down},
                                                {"shfl.sync.bfly", shuffle_butterfly},
                                                {"shfl.sync.idx", shuffle_index}};
    std::string stem{words[0]};
    for (std::size_t at = 1; at < words.size(); ++at) (stem += '.') += words[at];
    made.action = actions.contains(stem) ? actions.at(stem) : compute;
    if (made.action == branch) {
      branches_.emplace_back(kernel_.code.size(), arguments.at(0));
      return true;
    }
    const bool has_result = made.action != block_barrier && made.action != warp_barrier;
    for (std::size_t at = 0; at < arguments.size(); ++at)
      append(arguments[at], at == 0 && has_result ? made.results : made.operands);
    if (made.action != compute) return true;
    if (stem == "mov" && made.results.size() + made.operands.size() > 2) {
      made.action = made.results.size() > 1 ? unpack : pack;
      return true;
    }
    if (words[0] == "cvta") {
      const auto space = space_named(words.back());
      if (!space) return false;
      made.operands.push_back(constant(window_of(*space)));
      stem = words[1] == "to" ? "sub" : "add";
    } else if (words[0] == "setp" && words.size() == 2 && outcomes_of(words[1]) != 0) {
      made.operands.push_back(constant(outcomes_of(words[1])));
      stem = "setp";
    }
    made.compute = compute_for(stem, types);
    return made.compute != nullptr && made.results.size() == 1 && made.operands.size() <= 4;
  }

  static unsigned outcomes_of(Text comparison) {
    static const std::map<Text, unsigned> known{
        {"eq", equal},   {"ne", less | greater},  {"lt", less},       {"le", less | equal},
        {"gt", greater}, {"ge", greater | equal}, {"nan", unordered}, {"num", unordered - 1}};
    const bool takes_nan = comparison.size() == 3 && comparison.ends_with('u');
    const auto found = known.find(takes_nan ? comparison.substr(0, 2) : comparison);
    return found == known.end() ? 0 : found->second | (takes_nan ? unordered : 0);
  }

  Kernel kernel_;
  std::set<std::string, std::less<>> declared_;
  std::map<std::string, int, std::less<>> registers_;
  std::map<std::string, int> outside_;
  std::map<std::uint64_t, int> constants_;
  std::map<std::string, std::int64_t> labels_;
  std::vector<std::pair<std::size_t, std::string>> branches_;
};

}  // namespace

Kernel parse_kernel(std::string_view module, std::string_view name) {
  return Parser{module, name}.take();
}

}  // namespace allfold::ptx
