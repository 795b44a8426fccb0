/* Writes 60 events through the tracer made from barectf.yaml. Its back end is full for a while. */
#include <stdio.h>

#include "barectf.h"

static struct barectf_default_ctx context;
static uint8_t packet[256];
static FILE* stream;
static int number;

static uint64_t read_clock(void* unused) {
  static uint64_t ticks;
  (void)unused;
  return ticks += 7;
}

static int is_full(void* unused) {
  (void)unused;
  return number >= 20 && number < 40;
}

static void open_packet(void* unused) {
  (void)unused;
  barectf_default_open_packet(&context);
}

static void close_packet(void* unused) {
  (void)unused;
  barectf_default_close_packet(&context);
  fwrite(packet, sizeof packet, 1, stream);
}

int main(void) {
  static const char* const names[] = {"left", "ri\"ght"};
  static const int16_t samples[] = {-1, 2, -300};
  const struct barectf_platform_callbacks callbacks = {.ticks_clock_get_value = read_clock,
                                                       .is_backend_full = is_full,
                                                       .open_packet = open_packet,
                                                       .close_packet = close_packet};
  stream = fopen("board/stream", "wb");
  barectf_init(&context, packet, sizeof packet, callbacks, NULL);
  open_packet(NULL);
  for (; number < 60; ++number) {
    barectf_trace_reading(&context, (int8_t)(number % 32 - 16), (uint64_t)number << 36,
                          (uint8_t)(number % 9), (float)number / 4, names, (uint32_t)number % 4,
                          samples);
  }
  close_packet(NULL);
  return fclose(stream);
}
