#include "foreign/chrome_json.hpp"

#include <algorithm>
#include <fstream>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "model/payload.hpp"

namespace lookback::foreign::chrome {
namespace {

using Type = Node::Type;

// Builds a tree from the parser's calls, and hands over and drops each element of the events' array
// as soon as it is complete.
class Builder final : public nlohmann::json::json_sax_t {
 public:
  explicit Builder(const std::function<void(const Node&)>& take) : take_(&take) {}

  bool null() override { return add(Type::null, ""); }
  bool boolean(bool value) override { return add(Type::boolean, value ? "true" : "false"); }
  bool number_integer(std::int64_t value) override {
    return add(Type::number, std::to_string(value));
  }
  bool number_unsigned(std::uint64_t value) override {
    return add(Type::number, std::to_string(value));
  }
  bool number_float(double /*value*/, const std::string& text) override {
    std::string digits = text;
    std::ranges::replace(digits, ',', '.');  // the parser puts in the locale's decimal point
    return add(Type::number, std::move(digits));
  }
  bool string(std::string& text) override { return add(Type::text, text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(std::string& text) override {
    key_ = text;
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return open(Type::object); }
  bool start_array(std::size_t /*size*/) override { return open(Type::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool parse_error(std::size_t /*at*/, const std::string& token,
                   const nlohmann::json::exception& error) override {
    const std::string_view text = error.what();
    const std::size_t start = text.find("] ") + 2;  // after the exception's own name
    error_ = text.substr(start, text.find("; last read") - start);
    stopped_at_bracket_ = token.ends_with(']');
    return false;
  }

  // `rest` is what the parser left unread.
  std::optional<Outline> finish(std::istream& rest) {
    if (!is_trace_) return std::nullopt;
    Outline outline{path_.empty() ? std::move(root_) : std::move(path_.front())};
    if (error_.empty()) return outline;
    const bool is_array = outline.members.type == Type::array;
    const bool is_in_event = path_.size() > events_depth_;
    if (rest.eof() && is_array && !path_.empty()) {
      outline.ends_in_event = is_in_event;
    } else if (rest.eof() && !path_.empty()) {
      outline.damage = "is cut off, and is read as far as it goes";
    } else if (is_in_event || !stopped_at_bracket_ || !holds_only(rest, is_array ? "" : "}")) {
      // A comma before the closing bracket, which simple writers leave, does not come here.
      outline.damage = "is read only as far as it is JSON: " + error_;
    }
    return outline;
  }

 private:
  // It leaves room for the levels above an event's arguments.
  static constexpr std::size_t kDeepest = model::kMaxNesting;

  static bool holds_only(std::istream& rest, std::string_view wanted) {
    std::string word;
    rest >> word;
    return word == wanted && !(rest >> word);
  }

  bool open(Type type) {
    if (path_.size() == kDeepest) {
      path_[events_depth_].is_cut = true;
      ++dropped_depth_;
      return true;
    }
    if (type == Type::array && (path_.empty() || (path_.size() == 1 && key_ == "traceEvents"))) {
      events_depth_ = path_.size() + 1;
      is_trace_ = !path_.empty();
    }
    path_.push_back({type, std::exchange(key_, {})});
    return true;
  }

  bool close() {
    if (dropped_depth_ != 0) {
      --dropped_depth_;
      key_.clear();
      return true;
    }
    if (path_.size() == events_depth_) events_depth_ = 0;
    Node node = std::move(path_.back());
    path_.pop_back();
    return place(std::move(node));
  }

  bool add(Type type, std::string text) {
    if (dropped_depth_ != 0) return true;
    if (events_depth_ == 1 && path_.size() == 2 && key_ == "ph") is_trace_ = true;
    return place({type, std::exchange(key_, {}), std::move(text)});
  }

  bool place(Node node) {
    if (path_.empty()) {
      root_ = std::move(node);
    } else if (path_.size() == events_depth_) {
      (*take_)(node);
    } else if (events_depth_ != 0 || path_.back().type != Type::array ||
               path_.back().children.empty()) {
      path_.back().children.push_back(std::move(node));
    }
    return true;
  }

  const std::function<void(const Node&)>* take_;
  std::vector<Node> path_;        // the open arrays and objects, outermost first
  std::size_t events_depth_ = 0;  // the size of path_ between two events; 0 outside their array
  std::size_t dropped_depth_ = 0;
  std::string key_;
  Node root_;
  bool is_trace_ = false;
  std::string error_;
  bool stopped_at_bracket_ = false;
};

}  // namespace

const Node& Node::operator[](std::string_view name) const {
  static const Node kNone;
  for (const Node& child : children) {
    if (child.key == name) return child;
  }
  return kNone;
}

std::optional<Outline> read_events(const std::filesystem::path& file,
                                   const std::function<void(const Node&)>& take) {
  std::ifstream text(file, std::ios::binary);
  if (!text) base::fail("can't open " + file.string());
  Builder builder(take);
  nlohmann::json::sax_parse(text, &builder);
  return builder.finish(text);
}

}  // namespace lookback::foreign::chrome
