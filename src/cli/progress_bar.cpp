#include "cli/progress_bar.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <string>

namespace allfold::cli {
namespace {

constexpr std::chrono::milliseconds time_between_draws{100};

int columns_of(const io::File& terminal) {
  winsize size{};
  ::ioctl(terminal.descriptor(), TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(io::File terminal, std::size_t steps)
    : terminal_{std::move(terminal)}, steps_{steps} {}

ProgressBar::~ProgressBar() {
  if (terminal_.is_open()) show("");
}

void ProgressBar::step() {
  ++done_;
  const Clock::time_point now = Clock::now();
  if (!terminal_.is_open() || now < next_draw_) return;
  next_draw_ = now + time_between_draws;

  const double part = static_cast<double>(done_) / static_cast<double>(steps_);
  const double seconds_left =
      std::chrono::duration<double>{now - start_}.count() * (1 - part) / part;
  const int columns = columns_of(terminal_);
  const int width = std::clamp(columns - 32, 1, 40);
  const std::string filled(static_cast<std::size_t>(part * width), '#');
  const std::string line = fmt::format("folding [{:.<{}}] {:3.0f}%  {:.0f} s left", filled, width,
                                       100 * part, seconds_left);
  show(std::string_view{line}.substr(0, columns - 1));
}

void ProgressBar::show(std::string_view line) const {
  const std::string text = fmt::format("\r{}\x1b[K", line);
  // A terminal that has gone away is no reason to stop the work.
  [[maybe_unused]] const ssize_t written =
      ::write(terminal_.descriptor(), text.data(), text.size());
}

}  // namespace allfold::cli
