// Calls into the installed reader library, with types that cross its boundary both ways.
#include <cstdio>

#include <lookback/record.hpp>
#include <lookback/schema.hpp>

int main() { std::puts(lookback::intern({.name = "consumer.hello"}).name.c_str()); }
