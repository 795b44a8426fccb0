#include "sources/syscalls/bpf.hpp"

#include <sys/syscall.h>

#include <cstring>

#include "base/error.hpp"

namespace lookback::sources::bpf {
namespace {

// The kernel wants every byte that it doesn't use to be 0, and braces clear only a union's first
// member.
bpf_attr no_attributes() {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  return attributes;
}

base::Descriptor make(bpf_cmd command, bpf_attr& attributes) {
  base::Descriptor made(
      static_cast<int>(::syscall(SYS_bpf, command, &attributes, sizeof attributes)));
  if (!made) base::fail("the kernel refuses BPF");
  return made;
}

std::uint64_t address_of(const void* data) { return reinterpret_cast<std::uintptr_t>(data); }

}  // namespace

base::Descriptor make_map(bpf_map_type type, std::uint32_t value_size, std::uint32_t entries) {
  bpf_attr attributes = no_attributes();
  attributes.map_type = type;
  attributes.key_size = sizeof(std::uint32_t);
  attributes.value_size = value_size;
  attributes.max_entries = entries;
  return make(BPF_MAP_CREATE, attributes);
}

void set_entry(const base::Descriptor& map, std::uint32_t key, const void* value,
               std::uint64_t how) {
  bpf_attr attributes = no_attributes();
  attributes.map_fd = static_cast<std::uint32_t>(map.get());
  attributes.key = address_of(&key);
  attributes.value = address_of(value);
  attributes.flags = how;
  if (::syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &attributes, sizeof attributes) != 0 &&
      errno != EEXIST)
    base::fail("cannot fill a BPF map");
}

void Program::add(int code, Register to, Register from, int offset, std::int32_t value) {
  constexpr unsigned kFourBits = 0xF;
  bpf_insn& instruction = code_.emplace_back();
  instruction.code = static_cast<std::uint8_t>(code);
  instruction.dst_reg = to & kFourBits;
  instruction.src_reg = from & kFourBits;
  instruction.off = static_cast<std::int16_t>(offset);
  instruction.imm = value;
}

void Program::copy(Register to, Register from, std::int32_t plus) {
  add(BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
  if (plus != 0) add(BPF_ALU64 | BPF_ADD, to, R0, 0, plus);
}

void Program::load(int size, Register to, Register base, std::size_t offset) {
  add(BPF_LDX | BPF_MEM | size, to, base, static_cast<int>(offset), 0);
}

void Program::store(int size, Register base, int offset, Register from) {
  add(BPF_STX | BPF_MEM | size, base, from, offset, 0);
}

void Program::store_number(int size, Register base, int offset, std::int32_t value) {
  add(BPF_ST | BPF_MEM | size, base, R0, offset, value);
}

// This one instruction takes two places.
void Program::set_map(Register to, const base::Descriptor& map) {
  add(BPF_DW, to, Register{BPF_PSEUDO_MAP_FD}, 0, map.get());
  add(0, R0, R0, 0, 0);
}

void Program::look_up(const base::Descriptor& map, Register key) {
  store(BPF_W, kFrame, -4, key);
  set_map(R1, map);
  copy(R2, kFrame, -4);
  call(BPF_FUNC_map_lookup_elem);
}

Program::Jump Program::jump_if(Register value, int test, std::int32_t other) {
  add(BPF_JMP | test, value, R0, 0, other);
  return code_.size() - 1;
}

void Program::land(Jump jump) {
  code_[jump].off = static_cast<std::int16_t>(code_.size() - jump - 1);
}

base::Descriptor Program::finish() {
  for (const Jump jump : leaving_) land(jump);
  // A 0 would hide the hit from every tracer on the machine.
  set(R0, 1);
  add(BPF_JMP | BPF_EXIT, R0, R0, 0, 0);
  bpf_attr attributes = no_attributes();
  attributes.prog_type = BPF_PROG_TYPE_TRACEPOINT;
  attributes.insns = address_of(code_.data());
  attributes.insn_cnt = static_cast<std::uint32_t>(code_.size());
  // The kernel lets a program read memory only under a licence that is compatible with its own.
  attributes.license = address_of("Dual MIT/GPL");
  return make(BPF_PROG_LOAD, attributes);
}

}  // namespace lookback::sources::bpf
