/* node::Channel, with a short ring and few flags so that both wrap soon. The ranks make the same
 * calls, in any order and of any sizes. Spin proves that none hangs, and that each reads just what
 * was written for it. FAULT seeds a mistake, which Spin must find. */
#define FLAGS 3
#define RING 4
#define PLACES (RING + FLAGS) /* The ring, then a place beside each flag. */
#define SWAP(lap) (RANKS == 2 && (lap) % 2 == 1 -> 1 : 0)
#define FLAG(i, owner) (((owner) ^ SWAP(number[i] / FLAGS)) * FLAGS + number[i] % FLAGS)
#define SLOT(i, owner) (((owner) ^ swap[i]) * PLACES + offset[i])
#define LAST(i) (length[i] > 1 -> 1 : 0)
#define MARK(i, writer) (number[i] * 8 + (writer))
#define FOLDED MARK(0, 7)

mtype = { exchange, pipelined, bcast, reduce, scatter, tree, shared_out };

byte flag_round[RANKS * FLAGS], flag_lag[RANKS * FLAGS], memory[RANKS * PLACES], status[RANKS];
/* The first rank to come to a call chooses it, and the last forgets it. */
mtype call_kind[ROUNDS];
byte call_size[ROUNDS], arrivals[ROUNDS];

inline open(i, units) {
  d_step {
    opened++;
    number[i] = opened;
    length[i] = units;
    if
    :: units == 0 ->
       start = position;
       offset[i] = RING + opened % FLAGS;
       swap[i] = SWAP(opened / FLAGS)
    :: else ->
       position = position + (units > RING - position % RING -> RING - position % RING : 0);
       start = position;
       position = position + units;
       offset[i] = start % RING;
       swap[i] = SWAP(start / RING)
    fi;
    do
    :: retired + 1 < opened &&
       (retired + FLAGS + (FAULT == 1) < opened ||
        starts[(retired + 1) % FLAGS] + RING + (FAULT == 2) < position) -> retired++
    :: else -> break
    od;
    starts[opened % FLAGS] = start;
    start = 0;
    reuses[i] = retired
  }
}

inline claim(i) {
  atomic {
    if
    :: by_all < reuses[i] ->
       for (peer : 0 .. RANKS - 1) {
         if
         :: known[peer] < reuses[i] -> status[peer] >= reuses[i]; known[peer] = status[peer]
         :: else
         fi
       }
       by_all = opened;
       for (peer : 0 .. RANKS - 1) { by_all = (known[peer] < by_all -> known[peer] : by_all) }
       peer = 0
    :: else
    fi
  }
}

inline write(i, owner) {
  d_step {
    memory[SLOT(i, owner)] = MARK(i, self);
    memory[SLOT(i, owner) + LAST(i)] = MARK(i, self)
  }
}

inline deliver(i, owner) {
  d_step {
    flag_lag[FLAG(i, owner)] = number[i] - known[self] - (FAULT == 3);
    flag_round[FLAG(i, owner)] = number[i]
  }
}

inline contribute(i, owner) {
  claim(i);
#if FAULT == 4
  deliver(i, owner);
  write(i, owner)
#else
  write(i, owner);
  deliver(i, owner)
#endif
}

inline await(i, writer, owner) {
  d_step {
    flag_round[FLAG(i, owner)] == number[i];
    start = number[i] - flag_lag[FLAG(i, owner)];
    known[writer] = (start > known[writer] -> start : known[writer]);
    start = 0
  }
}

inline read(i, writer, owner) {
  await(i, writer, owner);
  assert(memory[SLOT(i, owner)] == MARK(i, writer) &&
         memory[SLOT(i, owner) + LAST(i)] == MARK(i, writer))
}

inline read_all(i) {
  for (other : 1 .. RANKS - 1) { read(i, (self + other) % RANKS, (self + other) % RANKS) }
}

/* What all ranks have released is as wrong for any later reader as zeros are. Zeroing it keeps
 * the number of states down. */
inline forget_the_past() {
  start = opened;
  for (peer : 0 .. RANKS - 1) { start = (status[peer] < start -> status[peer] : start) }
  for (peer : 0 .. RANKS * PLACES - 1) { memory[peer] = (memory[peer] / 8 > start -> memory[peer] : 0) }
  for (peer : 0 .. RANKS * FLAGS - 1) {
    flag_lag[peer] = (flag_round[peer] > start -> flag_lag[peer] : 0);
    flag_round[peer] = (flag_round[peer] > start -> flag_round[peer] : 0)
  }
  start = 0;
  peer = 0
}

inline release(i) {
  d_step {
    known[self] = number[i];
    status[self] = number[i];
    forget_the_past();
    number[i] = 0; reuses[i] = 0; offset[i] = 0; swap[i] = 0; length[i] = 0; other = 0
  }
}

active [RANKS] proctype rank() {
  byte self = _pid;
  byte opened, retired, position, by_all, start, peer, other, size;
  byte starts[FLAGS], known[RANKS];
  byte number[2], reuses[2], offset[2], length[2];
  bit swap[2];
  mtype kind;
  do
  :: opened >= ROUNDS -> break
  :: else ->
     atomic {
       if
       :: arrivals[opened] == 0 ->
          if
          :: kind = exchange
          :: kind = pipelined
          :: kind = bcast
          :: kind = reduce
          :: kind = scatter
          :: RANKS > 2 -> kind = tree
          :: RANKS > 2 -> kind = shared_out
          fi;
          /* As in the channel, the slots that are open at once take at most half the ring. */
          if
          :: kind != shared_out -> size = 0
          :: kind == pipelined -> size = 1
          :: kind != pipelined -> size = 2
          :: kind == exchange -> size = 1
          fi;
          call_kind[opened] = kind;
          call_size[opened] = size
       :: else -> kind = call_kind[opened]; size = call_size[opened]
       fi;
       arrivals[opened]++;
       if
       :: arrivals[opened] == RANKS -> call_kind[opened] = 0; call_size[opened] = 0
       :: else
       fi;
       open(0, size)
     }
     if
     :: kind == exchange -> contribute(0, self); read_all(0)
     :: kind == pipelined ->
        contribute(0, self);
        open(1, size);
        contribute(1, self);
        read_all(0);
        release(0);
        read_all(1);
        number[0] = number[1];
        release(1)
     :: kind == bcast && self == 0 -> contribute(0, 0)
     :: kind == bcast && self != 0 -> read(0, 0, 0)
     :: kind == reduce && self == 0 -> read_all(0)
     :: kind == reduce && self != 0 -> contribute(0, self)
     :: kind == scatter && self == 0 -> for (other : 1 .. RANKS - 1) { contribute(0, other) }
     :: kind == scatter && self != 0 -> read(0, 0, self)
     :: kind == tree -> /* Each folds the block before it, and all read the last. */
        if
        :: self != 0 -> read(0, self - 1, self - 1)
        :: else
        fi;
        contribute(0, self);
        read(0, RANKS - 1, RANKS - 1);
        by_all = (opened - (FAULT != 5) > by_all -> opened - (FAULT != 5) : by_all)
     :: kind == shared_out -> /* Rank 0 stands for all that fold a share and write it back. */
        open(1, 0);
        contribute(0, self);
        if
        :: self == 0 ->
           read_all(0);
           for (other : 1 .. RANKS - 1) { memory[SLOT(0, other)] = FOLDED }
           claim(1);
           deliver(1, 0)
        :: else ->
           await(1, 0, 0);
           assert(memory[SLOT(0, self)] == FOLDED)
        fi;
        number[0] = number[1];
        release(1)
     fi;
     atomic { release(0); kind = 0; size = 0 }
  od
}
