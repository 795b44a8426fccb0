/* The ring protocol of docs/ring.md: lease, reserve, commit, overwrite and read, with crashes.
 *
 * Each statement outside a d_step is one access to shared memory, and memory is sequentially
 * consistent. Writer 0 and writer 1 each use an own lane or the one shared lane. A stopped writer
 * is one that isn't scheduled; `autopsy` kills them all, in every reachable state.
 *
 * -DOWN=n    how many of the writers have an own lane
 * -DNO_...   removes one step of the protocol, after which an assertion must fail
 */
#ifndef SUBS
#define SUBS 2
#endif
#ifndef ROOM
#define ROOM 2 /* records in a sub-buffer */
#endif
#ifndef CALLS0
#define CALLS0 2
#endif
#ifndef CALLS1
#define CALLS1 4
#endif

#define SHARED 2 /* the lane; writer n's own lane is n */
#define NONE 255
#define MOST (CALLS0 + CALLS1)
#define AT(sub, slot) ((sub) * (ROOM + 1) + (slot))
#define HOLDS_RECORDS(sub) (phase[sub] == leased || phase[sub] == filled)
#define HEAD_IS(sub, gen) (head_sub == sub && head_number == gen)

#ifdef NO_KEY
#define KEY(gen) 1
#else
#define KEY(gen) (gen)
#endif

mtype = { unused, preparing, leased, filled, vacant, claimed, committed, sealed, other };

/* Descriptors */
mtype phase[SUBS] = unused;
byte generation[SUBS], lane_of[SUBS], first_seq[SUBS], fill[SUBS];

/* Sub-buffers: each slot is a claim word and a value */
mtype claim[AT(SUBS, 0)] = other;
byte key[AT(SUBS, 0)], value[AT(SUBS, 0)];

/* Lanes. The shared one's head is a lease and its generation, or NONE and a number of records. */
byte stored[3], dropped;
byte head_sub = NONE, head_number;

/* What really happened. The protocol reads none of it. */
byte truth[3 * MOST]; /* the value that belongs at each place in each lane */
byte begun, returned;
bool ended;

hidden byte i, j, count, total, books[3];

inline find_unfinished(sub, result) {
  result = false;
#ifndef NO_COMPLETENESS_CHECK
  for (i : 0 .. ROOM) {
    result = result || (lane_of[sub] == SHARED && claim[AT(sub, i)] == claimed)
  }
#endif
}

/* Any sub-buffer that may be reused is a choice, so every order of search is covered. */
inline acquire() {
  do
  :: atomic {
       select (sub : 0 .. SUBS - 1);
       d_step {
         find_unfinished(sub, flag);
         gen = generation[sub];
         if
         :: phase[sub] == unused || (phase[sub] == filled && !flag) -> skip
         :: else -> sub = NONE; gen = 0
         fi;
         flag = false
       }
     }
     if
     :: sub == NONE -> break
     :: else -> skip
     fi;
     d_step {
#ifndef NO_EXCHANGE_TO_TAKE
       flag = generation[sub] == gen;
#else
       flag = true;
#endif
       if
       :: flag -> generation[sub]++; gen = generation[sub]; phase[sub] = preparing
       :: else -> skip
       fi
     }
     if
     :: atomic { flag -> flag = false; break }
     :: else -> skip
     fi
  od
}

inline begin_lease(lane, first) {
  d_step { fill[sub] = 0; first_seq[sub] = first; lane_of[sub] = lane }
  phase[sub] = leased
}

inline raise_stored(to) {
  d_step { stored[SHARED] = (stored[SHARED] < to -> to : stored[SHARED]) }
}

inline write_own() {
  if
  :: sub != NONE && slot == ROOM ->
#ifndef NO_COUNT_BEFORE_RELEASE
     stored[me] = stored[me] + ROOM;
     d_step { phase[sub] = filled; sub = NONE; slot = 0 }
#else
     d_step { phase[sub] = filled; sub = NONE; slot = 0 }
     stored[me] = stored[me] + ROOM
#endif
  :: else -> skip
  fi;
  if
  :: sub == NONE ->
     acquire();
     if
     :: sub != NONE -> begin_lease(me, stored[me])
     :: else -> skip
     fi
  :: else -> skip
  fi;
  if
  :: d_step { sub == NONE -> dropped++; returned++ }
  :: else ->
#ifdef NO_WRITE_BEFORE_PUBLISHING
     fill[sub] = slot + 1;
#endif
     d_step {
       claim[AT(sub, slot)] = other;
       value[AT(sub, slot)] = mine;
       truth[me * MOST + stored[me] + slot] = mine
     }
     d_step { slot++; fill[sub] = slot; returned++ }
  fi
}

/* Leaves `flag` set if there was no sub-buffer. `number` is what the head held. */
inline open_shared() {
  acquire();
  if
  :: sub == NONE -> flag = true
  :: else ->
     d_step {
       for (i : 0 .. ROOM) { claim[AT(sub, i)] = vacant; key[AT(sub, i)] = KEY(gen); value[AT(sub, i)] = 0 };
       skip
     }
#ifndef NO_COUNT_BEFORE_OPENING
     raise_stored(number);
#endif
     begin_lease(SHARED, number);
     if
     :: d_step { HEAD_IS(NONE, number) -> head_sub = sub; head_number = gen }
     :: else -> phase[sub] = unused
     fi
  fi
}

inline close_shared() {
  number = first_seq[sub] + slot;
  if
  :: d_step { HEAD_IS(sub, gen) -> head_sub = NONE; head_number = number }
     raise_stored(number);
     phase[sub] = filled
  :: else -> skip
  fi
}

#define IS_VACANT (claim[AT(sub, slot)] == vacant && key[AT(sub, slot)] == KEY(gen))
#define HOLDS(what) (claim[AT(sub, slot)] == what && key[AT(sub, slot)] == KEY(gen))

/* Leaves `flag` set if it has claimed `slot`. Any record but the first may be too big to fit. */
inline claim_space() {
  slot = fill[sub];
  do
  :: !HEAD_IS(sub, gen) -> break
  :: HEAD_IS(sub, gen) ->
     if
#ifndef NO_EXCHANGE_TO_CLAIM
     :: atomic {
          IS_VACANT && slot < ROOM ->
#else
     :: IS_VACANT && slot < ROOM ->
        atomic {
#endif
          claim[AT(sub, slot)] = claimed;
          truth[SHARED * MOST + first_seq[sub] + slot] = mine;
          flag = true;
          break
        }
     :: d_step { IS_VACANT && slot > 0 -> claim[AT(sub, slot)] = sealed }
        close_shared();
        break
     :: HOLDS(sealed) ->
#ifndef NO_HELP_TO_CLOSE
        close_shared();
#endif
        break
     :: d_step { HOLDS(claimed) || HOLDS(committed) -> slot++ }
     :: else -> break
     fi
  od
}

inline write_shared() {
  do
  :: d_step { sub = head_sub; gen = head_number; number = head_number; slot = 0 }
     if
     :: sub == NONE ->
        open_shared();
        if
        :: atomic { flag -> dropped++; returned++; break }
        :: else -> skip
        fi
     :: else ->
        claim_space();
        if
        :: flag ->
           fill[sub] = slot + 1;
           value[AT(sub, slot)] = mine;
           atomic { claim[AT(sub, slot)] = committed; returned++; break }
        :: else ->
           /* Nobody waits: a lease that takes no record has ended, whoever has stopped. */
           assert(!HEAD_IS(sub, gen))
        fi
     fi
  od;
  atomic { flag = false; sub = NONE; gen = 0; number = 0; slot = 0 }
}

active [2] proctype writer() provided (!ended) {
  byte me = _pid, mine = 10 * _pid, sub = NONE, gen, number, slot;
  bool flag;
  do
  :: d_step { mine % 10 < (me == 0 -> CALLS0 : CALLS1) -> mine++; begun++ }
     if
     :: me >= 2 - OWN -> write_own()
     :: else -> write_shared()
     fi
  :: else -> break
  od
}

#ifdef READER
/* Reads any one record at any time. It stores nothing, so one such read stands for all readers. */
active proctype reader() provided (!ended) {
  byte sub, slot, gen, lane, seq, copy;
  atomic {
    select (sub : 0 .. SUBS - 1);
    select (slot : 0 .. ROOM - 1);
    HOLDS_RECORDS(sub) -> gen = generation[sub]
  }
  d_step { seq = first_seq[sub] + slot; lane = lane_of[sub] }
#ifndef NO_LOOK_AT_THE_COMMIT
  (lane == SHARED -> HOLDS(committed) : slot < fill[sub]);
#else
  (lane == SHARED -> HOLDS(committed) || HOLDS(claimed) : slot < fill[sub]);
#endif
  copy = value[AT(sub, slot)];
  atomic {
#ifndef NO_GENERATION_CHECK
    generation[sub] == gen ->
#endif
    assert(copy != 0 && copy == truth[lane * MOST + seq]);
    ended = true
  }
}
#endif

inline examine(sub) {
  count = 0;
  do
  :: count < ROOM && (lane_of[sub] == SHARED
                      -> (claim[AT(sub, count)] == claimed || claim[AT(sub, count)] == committed)
                      : count < fill[sub]) ->
     /* Never a wrong record. */
     assert(claim[AT(sub, count)] == claimed && lane_of[sub] == SHARED ||
            value[AT(sub, count)] != 0 &&
            value[AT(sub, count)] == truth[lane_of[sub] * MOST + first_seq[sub] + count]);
     count++
  :: else -> break
  od;
  /* A lane's count covers all that came before its newest sub-buffer. */
  assert(first_seq[sub] <= stored[lane_of[sub]]);
  if
  :: books[lane_of[sub]] < first_seq[sub] + count -> books[lane_of[sub]] = first_seq[sub] + count
  :: else -> skip
  fi
}

/* Kills the writers and reads what they left. */
active proctype autopsy() provided (!ended) {
  d_step {
    for (j : 0 .. 2) { books[j] = stored[j] }
    for (j : 0 .. SUBS - 1) {
      if
      :: HOLDS_RECORDS(j) -> examine(j)
      :: else -> skip
      fi
    }
    /* Every call that returned is kept or counted; one that didn't is counted once at most. */
    total = books[0] + books[1] + books[2] + dropped;
    assert(returned <= total && total <= begun);
    ended = true
  }
}
