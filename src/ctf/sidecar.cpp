#include "ctf/sidecar.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "ctf/files.hpp"
#include "ctf/folder.hpp"
#include "ctf/text_codec.hpp"
#include "model/payload.hpp"

namespace lookback::ctf {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLinePrefixSize = 17;

std::string line_prefix(std::string_view json) {
  return fmt::format("{:016x} ", checksum(model::bytes_of(json)));
}

std::string line_of(const Json& object) {
  const std::string json = object.dump();
  return line_prefix(json) + json + '\n';
}

// `line` is without its newline.
std::optional<Json> object_in(std::string_view line, const std::filesystem::path& folder) {
  if (line.size() < kLinePrefixSize) return std::nullopt;
  const std::string_view json = line.substr(kLinePrefixSize);
  if (!line.starts_with(line_prefix(json))) return std::nullopt;
  Json object = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return std::nullopt;

  const auto version = object.find("version");
  if (version != object.end() && version->is_number_unsigned() && *version > kFormatVersion) {
    throw Error(fmt::format(
        "{} has trace format {}, and this Lookback reads up to {}: use a newer Lookback",
        folder.string(), version->get<std::uint64_t>(), kFormatVersion));
  }
  return object;
}

Json json_of(const std::vector<Field>& fields) {
  Json list = Json::array();
  for (const Field& field : fields) {
    Json object{{"key", escaped(field.key)}, {"shape", field.shape}, {"size", field.size}};
    if (field.hex) object["hex"] = true;
    if (!field.media_type.empty()) object["media_type"] = escaped(field.media_type);
    for (const Label& label : field.labels) {
      object["labels"].push_back({{"name", escaped(label.name)}, {"value", label.value}});
      if (label.more != 0) object["labels"].back()["more"] = label.more;
    }
    if (field.counted != Counted::itself) object["counted"] = field.counted;
    if (field.count != 0) object["count"] = field.count;
    if (field.is_list) object["list"] = true;
    if (!field.members.empty()) object["members"] = json_of(field.members);
    list.push_back(std::move(object));
  }
  return list;
}

std::string text_at(const Json& object, const char* key) {
  return unescaped(object.at(key).get_ref<const std::string&>());
}

// Nothing if they nest too deep. Throws Json::exception if they are malformed.
std::optional<std::vector<Field>> fields_in(const Json& list, int depth = 0) {
  if (depth > model::kMaxNesting + 1) return std::nullopt;
  std::vector<Field> fields;
  for (const Json& object : list) {
    Field& field = fields.emplace_back();
    field.key = text_at(object, "key");
    object.at("shape").get_to(field.shape);
    object.at("size").get_to(field.size);
    field.hex = object.contains("hex");
    if (object.contains("media_type")) field.media_type = text_at(object, "media_type");
    if (object.contains("labels")) {
      for (const Json& label : object.at("labels")) {
        field.labels.push_back({text_at(label, "name"), label.at("value").get<std::int64_t>(),
                                label.value("more", std::uint64_t{0})});
      }
    }
    field.counted = object.value("counted", Counted::itself);
    field.count = object.value("count", std::uint32_t{0});
    field.is_list = object.contains("list");
    if (!object.contains("members")) continue;
    auto members = fields_in(object.at("members"), depth + 1);
    if (!members) return std::nullopt;
    field.members = std::move(*members);
  }
  return fields;
}

std::unique_ptr<EventClass> class_in(const Json& object) {
  auto context = fields_in(object.at("context"));
  auto fields = fields_in(object.at("fields"));
  if (!context || !fields) return nullptr;
  EventType type{.name = text_at(object, "name"),
                 .kind = object.at("kind").get<Kind>(),
                 .level = object.at("level").get<Level>(),
                 .pairing = object.at("pairing").get<Pairing>(),
                 .syntax = object.at("syntax").get<Syntax>(),
                 .format = text_at(object, "format"),
                 .file = text_at(object, "file"),
                 .line = object.at("line").get<std::uint32_t>(),
                 .context = std::move(*context),
                 .fields = std::move(*fields),
                 .has_stack = object.value("has_stack", false),
                 .is_untimed = object.value("untimed", false)};
  if (!model::is_sound(type)) return nullptr;
  return std::make_unique<EventClass>(object.at("id").get<std::uint32_t>(), intern(std::move(type)),
                                      object.at("stream").get<StreamClass>(),
                                      object.at("truncated").get<bool>());
}

bool add_line(Classes& classes, const Json& object, std::size_t id_limit) try {
  if (object.contains("version")) {
    classes.trace_id = object.at("trace_id").get<std::uint64_t>();
    return true;
  }
  std::unique_ptr<EventClass> event_class = class_in(object);
  if (!event_class || event_class->id() >= id_limit) return false;
  const std::size_t id = event_class->id();
  if (id >= classes.by_id.size()) classes.by_id.resize(id + 1);
  classes.by_id[id] = std::move(event_class);
  return true;
} catch (const Json::exception&) {
  return false;
}

}  // namespace

std::string classes_header_line(std::uint64_t trace_id, std::string_view host) {
  return line_of({{"version", kFormatVersion}, {"trace_id", trace_id}, {"host", escaped(host)}});
}

std::string class_line(const EventClass& event_class) {
  const EventType& type = event_class.type();
  return line_of({{"id", event_class.id()},
                  {"stream", event_class.stream()},
                  {"truncated", event_class.truncated()},
                  {"name", escaped(type.name)},
                  {"kind", type.kind},
                  {"level", type.level},
                  {"pairing", type.pairing},
                  {"syntax", type.syntax},
                  {"format", escaped(type.format)},
                  {"file", escaped(type.file)},
                  {"line", type.line},
                  {"context", json_of(type.context)},
                  {"fields", json_of(type.fields)},
                  {"has_stack", type.has_stack},
                  {"untimed", type.is_untimed}});
}

Classes parse_classes(std::string_view text, const std::filesystem::path& folder) {
  const std::size_t id_limit = text.size() / kLinePrefixSize;  // ids are dense: one a line
  Classes classes;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    const std::optional<Json> object = object_in(text.substr(0, end), folder);
    if (!object || !add_line(classes, *object, id_limit)) ++classes.damaged_lines;
    text.remove_prefix(end + 1);
  }
  return classes;
}

std::string host_of(const std::filesystem::path& folder) {
  const std::vector<Piece> pieces = pieces_in(folder);
  const std::filesystem::path& trace = pieces.empty() ? folder : pieces.front().folder;
  const std::string text = InputFile(trace / kClassesFile).read_all().value_or("");
  const auto header = object_in(std::string_view(text).substr(0, text.find('\n')), trace);
  const bool has_host = header && header->contains("host") && header->at("host").is_string();
  return has_host ? text_at(*header, "host") : "";
}

std::string manifest_line(const Manifest& manifest) {
  return line_of({{"version", kFormatVersion},
                  {"trace_id", manifest.trace_id},
                  {"metadata_checksum", manifest.metadata_checksum},
                  {"sizes", manifest.sizes}});
}

std::optional<Manifest> parse_manifest(std::string_view text,
                                       const std::filesystem::path& folder) try {
  if (!text.ends_with('\n')) return std::nullopt;
  const std::optional<Json> object = object_in(text.substr(0, text.size() - 1), folder);
  if (!object) return std::nullopt;
  Manifest manifest;
  object->at("trace_id").get_to(manifest.trace_id);
  object->at("metadata_checksum").get_to(manifest.metadata_checksum);
  object->at("sizes").get_to(manifest.sizes);
  return manifest;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace lookback::ctf
