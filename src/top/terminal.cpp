#include "top/terminal.hpp"

#if LOOKBACK_HAS_NCURSES

// Its macros would take names such as `move` and `erase`.
#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <ncurses.h>
#include <poll.h>
#include <unistd.h>

#include <clocale>
#include <cwchar>

namespace lookback::top {
namespace {

class Curses final : public Terminal {
 public:
  explicit Curses(SCREEN* screen) : screen_(screen) {
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    curs_set(0);
    set_escdelay(25);
  }
  Curses(const Curses&) = delete;
  Curses& operator=(const Curses&) = delete;
  ~Curses() override {
    endwin();
    delscreen(screen_);
  }

  [[nodiscard]] std::size_t height() const override {
    return static_cast<std::size_t>(getmaxy(stdscr));
  }
  [[nodiscard]] std::size_t width() const override {
    return static_cast<std::size_t>(getmaxx(stdscr));
  }

  void draw(const std::vector<Line>& lines) override {
    werase(stdscr);
    for (std::size_t row = 0; row < std::min(lines.size(), height()); ++row) {
      const Line& line = lines[row];
      wattrset(stdscr, line.look == Line::Look::plain     ? A_NORMAL
                       : line.look == Line::Look::heading ? A_BOLD
                                                          : A_REVERSE);
      mvwaddwstr(stdscr, static_cast<int>(row), 0, fitted(line.text).c_str());
    }
    wrefresh(stdscr);
  }

  Key wait_for_key(Duration most) override {
    wtimeout(stdscr, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(most).count()));
    switch (wgetch(stdscr)) {
      case ERR:
        return has_gone() ? Key::quit : Key::none;
      case KEY_UP:
      case 'k':
        return Key::up;
      case KEY_DOWN:
      case 'j':
        return Key::down;
      case KEY_PPAGE:
        return Key::page_up;
      case KEY_NPAGE:
        return Key::page_down;
      case KEY_ENTER:
      case '\n':
      case '\r':
        return Key::enter;
      case KEY_BACKSPACE:
      case KEY_LEFT:
      case '\x1b':
        return Key::back;
      case ' ':
        return Key::pause;
      case 'q':
      case 'Q':
        return Key::quit;
      default:
        return Key::other;
    }
  }

 private:
  static bool has_gone() {
    pollfd input{STDIN_FILENO, 0, 0};
    return poll(&input, 1, 0) > 0;
  }

  // A line that is cut ends in an ellipsis.
  [[nodiscard]] std::wstring fitted(std::string_view text) const {
    std::wstring all(text.size(), L'\0');
    const std::size_t count = std::mbstowcs(all.data(), std::string(text).c_str(), all.size());
    all.resize(count <= all.size() ? count : 0);
    std::wstring shown;
    std::size_t columns = 0;
    for (const wchar_t letter : all) {
      columns += static_cast<std::size_t>(std::max(wcwidth(letter), 1));
      if (columns >= width()) return shown + L'…';
      shown += letter;
    }
    return shown;
  }

  SCREEN* screen_;
};

}  // namespace

std::unique_ptr<Terminal> Terminal::open() {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) return nullptr;
  // All of Lookback's output is UTF-8, whatever the user's locale says.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  SCREEN* const screen = newterm(nullptr, stdout, stdin);
  if (screen == nullptr) return nullptr;
  auto terminal = std::make_unique<Curses>(screen);
  const bool can_move_cursor = tigetstr("cup") != nullptr;
  return can_move_cursor ? std::move(terminal) : nullptr;
}

}  // namespace lookback::top

#else

std::unique_ptr<lookback::top::Terminal> lookback::top::Terminal::open() { return nullptr; }

#endif
