/* "Reading inside a transaction" of docs/protocol.md: UNITS units of work, each with one read,
   spread over CLIENTS clients. A client's units share its note.

   -DIN_TURN  each unit opens after the last one ended, and the key must end up cached
   -DRESEND   the reply to `mark` can be lost, and the script sent again
   -DDIRTY    a unit can write before or during its load, and then rolls back */

#ifndef CLIENTS
#define CLIENTS 1
#endif
#define UNIT (_pid - WRITERS - READERS)
#define CLIENT (UNIT % CLIENTS)
#define UNCOMMITTED 200

/* Only the order of moments matters. So a note's moment is kept as the set of units that had not yet
   taken theirs. */
byte opened, ended;
byte note_token[CLIENTS], note_stamp[CLIENTS], note_moment[CLIENTS];
#define NOW (~opened & ((1 << UNITS) - 1))
#define TAKE_MOMENT opened = opened | 1 << UNIT

#ifdef NO_MINTING
#define SECOND_TOKEN MINE
#else
#define SECOND_TOKEN (MINE + 16)
#endif
#define FILLED_TOKEN (MINE + 32)

inline mark(minted) {
  atomic {
    if
    :: !token -> token = minted; value = MARK; held = minted
    :: else -> held = (token == MINE -> token : 0)
    fi
  }
}

inline take_stamp() { atomic { tag = (tag -> tag : MINE); my_stamp = tag } }

active [UNITS] proctype unit() {
  byte snapshot, held, my_stamp, noted;
  bit written;
#ifdef IN_TURN
  ended == UNIT;
#endif
#ifdef NO_MOMENT_FIRST
  snapshot = visible; TAKE_MOMENT;
#else
  TAKE_MOMENT; snapshot = visible;
#endif

  atomic { /* step 1 */
    if
    :: SERVABLE || value == LEASE -> goto done
    :: else -> held = token
    fi
  }
#ifndef NO_KEPT_NOTE
  atomic { /* step 2 */
    if
    :: held && held == note_token[CLIENT] ->
       my_stamp = note_stamp[CLIENT]; noted = note_moment[CLIENT]; goto load
    :: else
    fi
  }
#endif
#ifdef NO_TOKEN_FIRST
  if :: intents -> goto done :: else fi;
#endif
#ifdef NO_NOTE_LAST
  noted = NOW;
#endif
  if /* step 3 */
  :: !held ->
     mark(MINE);
#ifdef RESEND
     if :: mark(SECOND_TOKEN) :: skip fi;
#endif
     atomic { if :: !held -> goto done :: else fi }
#ifdef NO_ADOPTION
  :: else -> atomic { token = MINE; value = MARK; held = MINE }
#else
  :: else
#endif
  fi;
#if defined(STRONG) && !defined(NO_TOKEN_FIRST) && !defined(NO_INTENTS_AT_NOTE)
  atomic { if :: intents -> goto done :: else fi } /* step 4 */
#endif
#if defined(TAGS) && !defined(NO_STAMP_AT_NOTE)
  take_stamp();
#endif
  atomic { /* step 5 */
#ifndef NO_NOTE_LAST
    noted = NOW;
#endif
    note_token[CLIENT] = held; note_stamp[CLIENT] = my_stamp; note_moment[CLIENT] = noted
  }

load: /* step 6 */
#ifdef DIRTY
  if :: atomic { written = 1; snapshot = UNCOMMITTED } :: skip fi;
#ifndef NO_WRITTEN_CHECK
  if :: written -> goto done :: else fi;
#endif
#endif
#ifndef NO_MOMENTS
  atomic { if :: !(noted & 1 << UNIT) -> goto done :: else fi }
#endif
#ifdef NO_INTENTS_AT_NOTE
  if :: intents -> goto done :: else fi;
#endif
#ifdef NO_STAMP_AT_NOTE
  take_stamp();
#endif
  atomic { /* step 7 */
    if
    :: token == held -> token = FILLED_TOKEN; value = snapshot; stamp = my_stamp
    :: else
    fi;
    note_token[CLIENT] = 0; note_stamp[CLIENT] = 0; note_moment[CLIENT] = 0;
done: /* A jump here from an atomic step stays atomic, which saves states. */
    ended++; snapshot = 0; held = 0; my_stamp = 0; noted = 0; written = 0
  }
}

#if defined(LIN)
#define OLDEST_ALLOWED visible
#elif defined(RYW)
#define OLDEST_ALLOWED returned
#else
#define OLDEST_ALLOWED 0
#endif

active proctype bad_hit() { /* anyone's, at any time */
end:
  SERVABLE && (value < OLDEST_ALLOWED || value == UNCOMMITTED) -> assert(false)
}
