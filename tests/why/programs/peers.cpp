// A client, a relay and a server. The client's request number 20 stalls in the server's fsync.
//
// usage: peers server|pool|single AT     prints where it listens; the last two have 8 workers or 1
//        peers relay AT NEXT
//        peers client|rivals AT          `rivals`: the stall is for another connection
//        peers pooled|shared AT          100 requests at once, on 8 connections or on one
//
// AT is "tcp:ADDRESS:PORT", "unix:PATH" or "pipe:PATH". With HEADERS set, calls carry a
// traceparent. With SHIFT set, the wall clock is that many milliseconds ahead. With LINGER set, a
// server's span for the stalled request goes on a little after its answer.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "pool.hpp"

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (const char* const shift = clock == CLOCK_REALTIME ? std::getenv("SHIFT") : nullptr) {
    const long total =
        time->tv_sec * 1'000'000'000 + time->tv_nsec + std::strtol(shift, nullptr, 10) * 1'000'000;
    *time = {total / 1'000'000'000, total % 1'000'000'000};
  }
  return result;
}

namespace {

constexpr int kSlow = 20;

struct Message {
  int number;
  int microseconds;
  char header[56];
};

struct Ends {
  int in;
  int out;
};

bool receive(Ends ends, Message& message) {
  return read(ends.in, &message, sizeof message) == sizeof message;
}
void transmit(Ends ends, const Message& message) {
  require(write(ends.out, &message, sizeof message) == sizeof message);
}

int open_socket(const std::string& at, decltype(&bind) use) {
  const std::string place = at.substr(at.find(':') + 1);
  const bool is_tcp = at.starts_with("tcp:");
  const int fd = socket(is_tcp ? AF_INET : AF_UNIX, SOCK_STREAM, 0);
  if (!is_tcp) {
    sockaddr_un address{AF_UNIX, {}};
    place.copy(address.sun_path, sizeof address.sun_path - 1);
    require(use(fd, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
    return fd;
  }
  const std::size_t colon = place.find(':');
  sockaddr_in address{AF_INET,
                      htons(static_cast<std::uint16_t>(std::stoi(place.substr(colon + 1)))),
                      {inet_addr(place.substr(0, colon).c_str())},
                      {}};
  const int yes = 1;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  require(use(fd, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  return fd;
}

Ends connect_to(const std::string& at) {
  if (at.starts_with("pipe:")) {
    const int out = open((at.substr(5) + ".in").c_str(), O_WRONLY);
    return {open((at.substr(5) + ".out").c_str(), O_RDONLY), out};
  }
  const int fd = open_socket(at, [](int own, const sockaddr* to, socklen_t size) noexcept {
    return connect(own, to, size);
  });
  return {fd, fd};
}

void announce(const std::string& at) {
  std::puts(at.c_str());
  std::fflush(stdout);
}

[[noreturn]] void listen_at(std::string at, const std::function<void(Ends)>& serve) {
  if (at.starts_with("pipe:")) {
    const std::string path = at.substr(5);
    require(mkfifo((path + ".in").c_str(), 0600) == 0 &&
            mkfifo((path + ".out").c_str(), 0600) == 0);
    announce(at);
    const int in = open((path + ".in").c_str(), O_RDONLY);
    serve({in, open((path + ".out").c_str(), O_WRONLY)});
    wait_to_be_killed();
  }
  const int listener = open_socket(at, bind);
  require(listen(listener, SOMAXCONN) == 0);
  if (at.starts_with("tcp:")) {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
    at = at.substr(0, at.rfind(':') + 1) + std::to_string(ntohs(address.sin_port));
  }
  announce(at);
  for (;;) {
    const int fd = accept(listener, nullptr, nullptr);
    std::thread(serve, Ends{fd, fd}).detach();
  }
}

void sign(Message& message) {
  if (std::getenv("HEADERS") == nullptr) return;
  const auto header = lookback::traceparent();
  std::memcpy(message.header, header.c_str(), header.size() + 1);
}

[[gnu::noinline]] void call(Ends ends, Message message) {
  sign(message);
  transmit(ends, message);
  require(receive(ends, message));
}

void answer(Ends ends, const Message& message, const std::function<void()>& work) {
  const auto serve = [&] {
    LOOKBACK_SPAN("serve", "n", message.number);
    work();
    transmit(ends, message);
    if (message.number == kSlow && std::getenv("LINGER") != nullptr) usleep(3000);
  };
  if (message.header[0] == '\0') return serve();
  LOOKBACK_TRACE(message.header);
  serve();
}

void store(const Message& message) {
  const std::chrono::microseconds time(message.microseconds);
  if (time >= kStall) return write_journal(time);
  if (time != 0us) std::this_thread::sleep_for(time);
}

void client(const std::string& at, bool has_rival) {
  const Ends ends = connect_to(at);
  for (int number = 0; number < 30; ++number) {
    const Message message{number, number == kSlow ? static_cast<int>(kStall.count()) : 0, {}};
    if (has_rival && number == kSlow) {
      transmit(connect_to(at), {-1, message.microseconds, {}});
      usleep(20'000);
    }
    LOOKBACK_SPAN("request", "n", number);
    call(ends, has_rival ? Message{number, 0, {}} : message);
  }
}

void hundred_at_once(const std::function<void(const Message&)>& ask) {
  std::vector<std::jthread> threads;
  threads.reserve(100);
  for (int first = 0; first < 100; ++first) {
    threads.emplace_back([first, &ask] {
      for (int number = first; number < 300; number += 100) {
        LOOKBACK_SPAN("request", "n", number);
        ask({number, number % 29 == 0 ? 80'000 : 500 + number % 7 * 300, {}});
      }
    });
  }
}

void pooled(const std::string& at) {
  std::vector<Ends> idle(8);
  std::mutex mutex;
  Signal is_free;
  for (Ends& ends : idle) {
    ends = connect_to(at);
    is_free.give();
  }
  hundred_at_once([&](const Message& message) {
    is_free.take();
    std::unique_lock lock(mutex);
    const Ends ends = idle.back();
    idle.pop_back();
    lock.unlock();
    call(ends, message);
    lock.lock();
    idle.push_back(ends);
    is_free.give();
  });
}

void shared(const std::string& at) {
  static const Ends ends = connect_to(at);
  static std::array<Signal, 300> answered;
  std::thread([] {
    for (Message message{}; receive(ends, message);)
      answered.at(static_cast<std::size_t>(message.number)).give();
  }).detach();
  hundred_at_once([](Message message) {
    sign(message);
    transmit(ends, message);
    answered.at(static_cast<std::size_t>(message.number)).take();
  });
}

}  // namespace

int main(int count, char** arguments) {
  require(count >= 3);
  const std::string role = arguments[1];
  const std::string at = arguments[2];
  if (role == "server") {
    listen_at(at, [](Ends ends) {
      pthread_setname_np(pthread_self(), "store");
      for (Message message{}; receive(ends, message);)
        answer(ends, message, [&] { store(message); });
    });
  } else if (role == "pool" || role == "single") {
    static Pool pool("store", role == "pool" ? 8 : 1);
    listen_at(at, [](Ends ends) {
      for (Message message{}; receive(ends, message);)
        pool.post([=] { answer(ends, message, [&] { store(message); }); });
    });
  } else if (role == "relay") {
    listen_at(at, [next = connect_to(arguments[3])](Ends ends) {
      pthread_setname_np(pthread_self(), "relay");
      for (Message message{}; receive(ends, message);)
        answer(ends, message, [&] { call(next, message); });
    });
  }
  role == "pooled" ? pooled(at) : role == "shared" ? shared(at) : client(at, role == "rivals");
  wait_to_be_killed();
}
