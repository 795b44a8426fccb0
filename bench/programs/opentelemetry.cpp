// OpenTelemetry's C++ SDK. Its spans go to an exporter that drops them, so only the SDK is timed.
#include <opentelemetry/sdk/trace/exporter.h>
#include <opentelemetry/sdk/trace/simple_processor_factory.h>
#include <opentelemetry/sdk/trace/span_data.h>
#include <opentelemetry/sdk/trace/tracer_provider_factory.h>
#include <opentelemetry/trace/scope.h>

#include "harness.hpp"

namespace {

namespace sdk = opentelemetry::sdk;

class Dropper final : public sdk::trace::SpanExporter {
 public:
  std::unique_ptr<sdk::trace::Recordable> MakeRecordable() noexcept override {
    return std::make_unique<sdk::trace::SpanData>();
  }
  sdk::common::ExportResult Export(
      const opentelemetry::nostd::span<std::unique_ptr<sdk::trace::Recordable>>& /*spans*/) noexcept
      override {
    return sdk::common::ExportResult::kSuccess;
  }
  bool ForceFlush(std::chrono::microseconds /*timeout*/) noexcept override { return true; }
  bool Shutdown(std::chrono::microseconds /*timeout*/) noexcept override { return true; }
};

struct OpenTelemetry {
  void span(std::uint32_t a, std::uint64_t b) const {
    tracer->StartSpan("bench.span", {{"a", a}, {"b", b}})->End();
  }
  template <class Work>
  void in_trace(Work work) const {
    const opentelemetry::trace::Scope scope(tracer->StartSpan("bench.request"));
    work();
  }

  opentelemetry::trace::Tracer* tracer;
};

}  // namespace

int main() {
  const auto provider = sdk::trace::TracerProviderFactory::Create(
      sdk::trace::SimpleSpanProcessorFactory::Create(std::make_unique<Dropper>()));
  const auto tracer = provider->GetTracer("bench");
  bench::print_cost_in_trace(OpenTelemetry{tracer.get()});
}
