/* Text in arrays of each kind, a task, and a site that is named after its function, from C. */
#include <stdlib.h>
#include <string.h>

#include <lookback/lookback.h>

struct chunk {
  char tag[4];
  char next[12];
};
struct flexible {
  int size;
  char name[];
};
struct stretched {
  int size;
  char name[1];
};

static void record_arrays(const struct chunk* chunk, const struct flexible* flexible,
                          const struct stretched* stretched) {
  const char rows[2][2] = {{'a', 'b'}, {'c', 'd'}};
  int row = 0;
  LOOKBACK_CONTEXT("tag", chunk->tag);
  LOOKBACK_EVENT(LOOKBACK_FUNCTION, "full", chunk->tag, "ended", chunk->next, "flexible",
                 flexible->name, "stretched", stretched->name, "row", rows[row++], "empty", "",
                 "time", LOOKBACK_NANOSECONDS(-2.0 * flexible->size));
  LOOKBACK_LOG(info, "{} {}", chunk->tag, row);
}

int main(int count, char** arguments) {
  const struct chunk chunk = {{'W', 'A', 'V', 'E'}, "neighbour"};
  struct lookback_task* task = NULL;
  struct flexible* volatile flexible = malloc(64);
  flexible->size = 1;
  strcpy(flexible->name, "long name");
  record_arrays(&chunk, flexible, (const void*)flexible);
  free(flexible);
  {
    LOOKBACK_CONTEXT("request", 7);
    if (lookback_create_task(&task) != 0) return 2;
  }
  for (LOOKBACK_SPAN("loop");;) {
    LOOKBACK_TASK(task);
    LOOKBACK_EVENT("in_task");
    break;
  }
  lookback_destroy_task(task);
  if (count > 1 && strcmp(arguments[1], "abort") == 0) abort();
  return count > 1 ? atoi(arguments[1]) : 0;
}
