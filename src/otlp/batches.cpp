#include "otlp/batches.hpp"

#include "model/keys.hpp"

namespace lookback::otlp {

Batches::Batches(const Settings& settings, From from, std::vector<std::string> hosts)
    : settings_(settings),
      hosts_(std::move(hosts)),
      delivery_(open_delivery(settings, from)),
      spans_(settings.of(Signal::traces).encoding),
      logs_(settings.of(Signal::logs).encoding) {}

void Batches::add(Signal signal, const Record& record, const Facts& facts) {
  // Many receivers refuse a request of over 4 MiB.
  constexpr std::size_t kMostBytes = std::size_t{2} << 20;
  if (!settings_.of(signal).is_on) return;
  Filling& filling = filling_of(signal);
  if (filling.count++ == 0) filling.since = std::chrono::steady_clock::now();
  const auto [place, is_new] = filling.places.try_emplace(
      {model::process_key(record), record.origin->process}, filling.groups.size());
  if (is_new) {
    filling.groups.push_back({filling.writer.resource(
        *record.origin, hosts_.at(model::number_of(record.source)), settings_.resource)});
  }
  std::vector<std::string>& items = filling.groups[place->second].items;
  items.push_back(signal == Signal::traces ? filling.writer.span(record, facts)
                                           : filling.writer.log(record, facts));
  filling.bytes += items.back().size();
  if (filling.count == settings_.of(signal).batch_size || filling.bytes >= kMostBytes) send(signal);
}

void Batches::send(Signal signal) {
  Filling& filling = filling_of(signal);
  if (filling.count == 0) return;
  delivery_->send(
      {signal, request_of(signal, settings_.of(signal).encoding, filling.groups), filling.count});
  filling.groups.clear();
  filling.places.clear();
  filling.count = filling.bytes = 0;
}

void Batches::send_due() {
  for (const Signal signal : kSignals) {
    if (std::chrono::steady_clock::now() - filling_of(signal).since >= settings_.of(signal).delay)
      send(signal);
  }
}

Receipt Batches::finish() {
  for (const Signal signal : kSignals) send(signal);
  return delivery_->finish();
}

}  // namespace lookback::otlp
