/* Upload intents. A writer records an intent before it uploads a part, and the commit that adds the part
 * removes the intent. Garbage collection finds abandoned uploads by the intents that are left. */
#ifndef NEEDLE_CATALOG_INTENTS_H
#define NEEDLE_CATALOG_INTENTS_H

#include "catalog/records.h"

typedef struct {
    const char *name; /* the part's name */
    int64_t table_id;
    uint64_t base_seq;  /* the state that the part's rows were read from; 0 if the rows are new */
    const char *writer; /* as lake/write/writer_id.h makes it */
} needle__intent;

/* Records, durably, that the objects of a part are about to be uploaded. */
needle_status needle__intent_record(needle__catalog *catalog, const needle__intent *intent,
                                    const needle__control *control, needle_error *err);

/* Withdraws an intent. The part's objects must have been deleted first. */
needle_status needle__intent_retract(needle__catalog *catalog, const char *name,
                                     const needle__control *control, needle_error *err);

/* Garbage collection condemns an intent, so that its part can never be committed, then deletes the objects,
 * and then marks the intent as swept. */
typedef enum {
    NEEDLE__INTENT_OPEN = 0,
    NEEDLE__INTENT_CONDEMNED = 1,
    NEEDLE__INTENT_SWEPT = 2
} needle__intent_state;

typedef struct {
    const char *name;
    const char *writer;
    int64_t active_ms; /* the time of the same writer's newest intent */
    needle__intent_state state;
} needle__listed_intent;

needle_status needle__intent_list(needle__records r, needle__listed_intent **out, size_t *count,
                                  needle_error *err);

/* Sets an intent's state. *found is false if the intent is gone, because its part was committed meanwhile. */
needle_status needle__intent_set_state(needle__records r, const char *name, needle__intent_state state,
                                       bool *found, needle_error *err);

#endif
