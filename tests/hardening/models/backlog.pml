/* The waits and wake-ups of src/engine/background/backlog.cpp, for one rank.

   The program starts CALLS nonblocking calls, and after each it either sits in another call until the
   peer has its result, or tests. The peer answers each of a call's STEPS steps. Within a node it
   rings; with LINK it cannot. A loop that polls is modelled as a wait until a poll could do something,
   so a lost wake-up shows as a deadlock. */
#define CALLS 2
#define STEPS 2
#define TICKS 2

byte unfinished, queued, ended;
bool is_driven, is_ticking, is_closing, has_link, has_joined;
bool is_rung;         /* The bell differs from what the helper has heard. */
bool is_asleep;
byte sent, answered;  /* Steps of all calls so far. */
bool is_in_call;      /* The fiber has taken a call. */
byte users;           /* Threads that are using the team. */

#define can_go_on ((is_in_call && sent == answered) || (!is_in_call && queued > 0))

inline advance() {
  if
#if FAULT == 4
  :: !is_driven -> is_driven = true;
#else
  :: atomic { !is_driven -> is_driven = true };
#endif
     do
     :: !is_in_call && queued > 0 -> queued--; is_in_call = true; use(); sent++
     :: is_in_call && sent == answered && sent % STEPS != 0 -> use(); sent++
     :: is_in_call && sent == answered && sent % STEPS == 0 ->
#if FAULT == 3
        unfinished--; use(); is_in_call = false;
#else
        use(); is_in_call = false; unfinished--;
#endif
        ended++
     :: else -> break
     od;
     is_driven = false
  :: else
  fi
}

inline use() { users++; assert(users == 1); users-- }

active proctype program() {
  byte started;
  do
  :: started < CALLS ->
     started++; unfinished++; queued++;
     advance();
#if LINK
     has_link = true;
     if :: !is_ticking && unfinished > 0 -> is_rung = true :: else fi;
#endif
     if
     :: skip                              /* It starts the next at once. */
     :: skip; answered == started * STEPS /* It sits in a receive. */
     fi
  :: started == CALLS -> break
  od;
  do /* A blocking call first finishes the backlog. */
  :: unfinished == 0 -> break
  :: unfinished > 0 && can_go_on && !is_driven -> advance()
  od;
  use();
  ended == CALLS;
  is_closing = true;
  is_rung = true;
  has_joined
}

active proctype helper() {
  byte idle = TICKS;
  bool was_rung, is_timed;
  do
  :: atomic { was_rung = is_rung; is_rung = false };
     if :: is_closing -> break :: else fi;
     if :: was_rung || unfinished > 0 -> idle = 0 :: else fi;
     if :: unfinished > 0 -> advance() :: else fi;
#if FAULT == 2
     is_rung = false;
#endif
     is_timed = has_link;
     if :: idle < TICKS -> idle++ :: else fi;
     is_ticking = is_timed && idle < TICKS;
#if FAULT == 1
     is_timed = is_ticking;
#else
     is_timed = is_ticking || (is_timed && unfinished > 0);
#endif
     is_asleep = true;
     is_rung || (is_timed && (unfinished == 0 || (can_go_on && !is_driven)));
     is_asleep = false
  od;
  has_joined = true
}

active proctype peer() {
  do
  :: answered == CALLS * STEPS -> break
  :: sent > answered -> answered++
#if !LINK
  :: answered < CALLS * STEPS && sent == answered && unfinished > 0 && !is_driven && is_asleep && !is_rung ->
     is_rung = true
#endif
  od
}
