#include "ctf/sidecar.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/json.hpp"
#include "ctf/files.hpp"
#include "ctf/folder.hpp"
#include "ctf/text_codec.hpp"
#include "model/payload.hpp"

namespace lookback::ctf {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLinePrefixSize = 17;

std::string line_prefix(std::string_view json) {
  return fmt::format("{:016x} ", checksum(base::bytes_of(json)));
}

template <typename Fill>
std::string line_of(Fill fill) {
  const std::string json = base::json_object(fill);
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

void fill_label(base::JsonWriter& json, const Label& label) {
  json.add("name", escaped(label.name)).add("value", label.value);
  if (label.more != 0) json.add("more", label.more);
}

void fill_field(base::JsonWriter& json, const Field& field) {
  json.add("key", escaped(field.key)).add("shape", field.shape).add("size", field.size);
  if (field.hex) json.add("hex", true);
  json.add_unless_empty("media_type", escaped(field.media_type));
  if (!field.labels.empty()) json.add_objects("labels", field.labels, fill_label);
  if (field.counted != Counted::itself) json.add("counted", field.counted);
  if (field.count != 0) json.add("count", field.count);
  if (field.is_list) json.add("list", true);
  if (!field.members.empty()) json.add_objects("members", field.members, fill_field);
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

void fill_type(base::JsonWriter& json, const EventType& type) {
  json.add("name", escaped(type.name)).add("kind", type.kind).add("level", type.level);
  json.add("pairing", type.pairing).add("syntax", type.syntax).add("format", escaped(type.format));
  json.add("file", escaped(type.file)).add("line", type.line);
  json.add_objects("context", type.context, fill_field)
      .add_objects("fields", type.fields, fill_field);
  json.add("has_stack", type.has_stack).add("untimed", type.is_untimed);
}

// Null if it is unsound. Throws Json::exception if it is malformed.
const EventType* type_in(const Json& object) {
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
  return model::is_sound(type) ? &intern(std::move(type)) : nullptr;
}

std::unique_ptr<EventClass> class_in(const Json& object) {
  const EventType* const type = type_in(object);
  if (type == nullptr) return nullptr;
  return std::make_unique<EventClass>(object.at("id").get<std::uint32_t>(), *type,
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

void add_fate(base::JsonWriter& json, const stream::Fate& fate) {
  json.add("name", fate.name).add("ending", stream::name_of_ending(fate.ending));
  if (fate.alive_until) json.add("alive_until_ns", *fate.alive_until);
  if (fate.exit_status) json.add("exit_status", *fate.exit_status);
  json.add_unless_empty("signal", fate.signal).add("parts", fate.parts).add("notes", fate.notes);
  json.add_unless_empty("command", fate.command);
  json.add_objects("threads", fate.threads, [](base::JsonWriter& each, const auto& thread) {
    each.add("tid", thread.first).add("name", thread.second);
  });
}

stream::Fate fate_in(const Json& entry) {
  stream::Fate fate{.name = entry.at("name").get<std::string>(),
                    .ending = stream::ending_named(entry.at("ending").get<std::string>()),
                    .signal = entry.value("signal", "")};
  if (entry.contains("alive_until_ns"))
    fate.alive_until = Time(Duration(entry.at("alive_until_ns").get<std::int64_t>()));
  if (entry.contains("exit_status")) fate.exit_status = entry.at("exit_status").get<int>();
  fate.command = entry.value("command", "");
  entry.at("parts").get_to(fate.parts);
  entry.at("notes").get_to(fate.notes);
  for (const Json& thread : entry.at("threads"))
    thread.at("name").get_to(fate.threads[thread.at("tid").get<std::uint32_t>()]);
  return fate;
}

void add_fates(base::JsonWriter& json, const stream::Fates& fates) {
  json.add_objects("processes", fates, [](base::JsonWriter& each, const auto& process) {
    add_fate(each.add("pid", process.first), process.second);
  });
}

stream::Fates fates_in(const Json& object) {
  stream::Fates fates;
  for (const Json& entry : object.value("processes", Json::array()))
    fates[entry.at("pid").get<std::uint32_t>()] = fate_in(entry);
  return fates;
}

}  // namespace

std::string type_text(const EventType& type) {
  return base::json_object([&type](base::JsonWriter& json) { fill_type(json, type); });
}

const EventType* parse_type(std::string_view text) try {
  return type_in(Json::parse(text));
} catch (const Json::exception&) {
  return nullptr;
}

std::string about_text(const About& about) {
  return base::json_object([&about](base::JsonWriter& json) {
    add_fates(json.add("host", escaped(about.host)), about.fates);
  });
}

std::optional<About> parse_about(std::string_view text) try {
  const Json object = Json::parse(text);
  return About{text_at(object, "host"), fates_in(object)};
} catch (const Json::exception&) {
  return std::nullopt;
}

std::string classes_header_line(std::uint64_t trace_id, std::string_view host) {
  return line_of([&](base::JsonWriter& json) {
    json.add("version", kFormatVersion).add("trace_id", trace_id).add("host", escaped(host));
  });
}

std::string class_line(const EventClass& event_class) {
  return line_of([&event_class, &type = event_class.type()](base::JsonWriter& json) {
    json.add("id", event_class.id())
        .add("stream", event_class.stream())
        .add("truncated", event_class.truncated());
    fill_type(json, type);
  });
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
  const std::vector<PieceFolder> pieces = pieces_in(folder);
  const std::filesystem::path& trace = pieces.empty() ? folder : pieces.front().folder;
  const std::string text = InputFile(trace / kClassesFile).read_all().value_or("");
  const auto header = object_in(std::string_view(text).substr(0, text.find('\n')), trace);
  const bool has_host = header && header->contains("host") && header->at("host").is_string();
  return has_host ? text_at(*header, "host") : "";
}

std::string manifest_line(const Manifest& manifest) {
  return line_of([&manifest](base::JsonWriter& json) {
    json.add("version", kFormatVersion).add("trace_id", manifest.trace_id);
    json.add("metadata_checksum", manifest.metadata_checksum).key("sizes").open();
    for (const auto& [name, size] : manifest.sizes) json.add(name, size);
    add_fates(json.close(), manifest.fates);
  });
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
  manifest.fates = fates_in(*object);
  return manifest;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace lookback::ctf
