__attribute__((noinline)) int PLUGIN(int value) { return value + 1; }

int plugin_entry(int value) { return PLUGIN(value) + 1; }
