/* The rescue of a quiet thread's last records (src/ring/rescue.hpp), by two writers and with a reader.
 *
 * The thread has one record in each of two full sub-buffers: record n is the bit 1 << n. Each writer
 * rescues from either sub-buffer and then reuses it. As in ring.pml, each statement outside a d_step
 * is one access to shared memory, and a killed writer is one that is never scheduled again.
 *
 * -DNO_...   removes one step of the protocol, after which an assertion must fail
 */
#define GARBAGE 8
#define EARLIER 4 /* a record that was rescued before */
#define READABLE(cell) (version[cell] % 2 == 0 -> head[cell] : 0)
#define IN_RING ((generation[0] == 0 -> 1 : 0) | (generation[1] == 0 -> 2 : 0))

byte generation[2], data[2];
byte version[2], head[2], tail[2]; /* a cell is written in two steps, and is whole if they agree */

inline read_cell(cell) {
  do
  :: seen[cell] = version[cell];
     first = head[cell];
     second = tail[cell];
#ifndef NO_VERSION_CHECK
     if
     :: version[cell] == seen[cell] -> break
     :: else -> skip
     fi
#else
     break
#endif
  od;
  atomic {
    if
    :: seen[cell] % 2 == 0 -> assert(first == second); merged = merged | first
    :: else -> skip
    fi;
    first = 0;
    second = 0
  }
}

inline publish() {
  do
  :: read_cell(0);
     read_cell(1);
     older = (seen[0] % 2 == seen[1] % 2 -> seen[1] < seen[0] : seen[0] % 2);
#ifdef NO_SECOND_CELL
     older = 0;
#endif
     if
     :: seen[older] % 2 == 1 -> break
     :: else -> skip
     fi;
     if
#ifndef NO_EXCHANGE_TO_WRITE
     :: d_step { version[older] == seen[older] -> version[older]++ }
#else
     :: version[older] = seen[older] + 1;
#endif
        head[older] = merged;
        tail[older] = merged;
        version[older] = (seen[older] > seen[1 - older] -> seen[older] : seen[1 - older] / 2 * 2) + 2;
        break
     :: else -> skip
     fi
  od
}

inline take() {
  if
  :: d_step { generation[sub] == 0 -> generation[sub]++ }
     data[sub] = GARBAGE
  :: else -> skip
  fi
}

proctype writer() {
  byte sub, merged, first, second, older, seen[2];
  select (sub : 0 .. 1);
#ifdef NO_RESCUE_BEFORE_TAKING
  generation[sub] = 1;
#endif
  merged = data[sub];
  if
#ifndef NO_GENERATION_CHECK
  :: generation[sub] != 0 -> skip
#endif
  :: else -> publish()
  fi;
  take()
}

proctype reader() {
  byte merged, first, second, seen[2];
  read_cell(0);
  read_cell(1);
  assert((merged & GARBAGE) == 0)
}

/* Looks at what a kill would leave, in every reachable state. */
proctype autopsy() {
  assert(version[0] % 2 == 1 && version[1] % 2 == 1 ||
         (IN_RING | READABLE(0) | READABLE(1)) == (EARLIER | 3))
}

init {
  atomic {
    data[0] = 1; data[1] = 2;
    version[0] = 2; head[0] = EARLIER; tail[0] = EARLIER;
    run writer(); run writer(); run reader(); run autopsy()
  }
}
