/* An outlier cell (src/ring/outliers.hpp) with two writers, and a thread slot
 * (src/ring/thread_slots.hpp) with its thread, each with a reader.
 *
 * Either holds a value that is written in two steps, and is whole if the halves agree. As in
 * ring.pml, each statement outside a d_step is one access to shared memory, and a killed writer is
 * one that is never scheduled again. So the readers also see all that a kill can leave.
 *
 * -DNO_...   removes one step of the protocol, after which an assertion must fail
 */
#define CHANGING 255

byte version, cell_head, cell_tail;
byte since, slot_head, slot_tail;

proctype keeper(byte value) {
  byte seen = version;
  if
  :: seen % 2 == 0 ->
     if
#ifndef NO_EXCHANGE_TO_TAKE
     :: d_step { version == seen -> version++ }
#else
     :: version = seen + 1;
#endif
        cell_head = value;
        cell_tail = value;
        version++
     :: else -> skip
     fi
  :: else -> skip
  fi
}

proctype cell_reader() {
  byte seen, first, second;
  seen = version;
  first = cell_head;
  second = cell_tail;
  if
#ifndef NO_VERSION_CHECK
  :: version != seen -> skip
#endif
  :: else -> assert(seen % 2 == 1 || first == second)
  fi
}

inline show_wait(wait, time) {
#ifndef NO_HIDING
  since = CHANGING;
#endif
  slot_head = wait;
  slot_tail = wait;
  since = time
}

/* A signal handler makes a call of its own in the middle of the first wait. */
proctype waiter() {
  show_wait(1, 10);
  show_wait(2, 20);
#ifndef NO_FRESH_TIME
  show_wait(1, 11);
#else
  show_wait(1, 10);
#endif
  since = 0;
  show_wait(3, 30)
}

proctype slot_reader() {
  byte seen, first, second;
  seen = since;
  first = slot_head;
  second = slot_tail;
  if
#ifndef NO_TIME_CHECK
  :: since != seen -> skip
#endif
  :: else -> assert(seen == 0 || seen == CHANGING || first == second && first == seen / 10)
  fi
}

init {
  atomic { run keeper(1); run keeper(2); run cell_reader(); run waiter(); run slot_reader() }
}
