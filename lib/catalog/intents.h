/* TOP */
#ifndef NEEDLE_CATALOG_INTENTS_H
#define NEEDLE_CATALOG_INTENTS_H

#include "catalog/records.h"

typedef struct {
    const char *name; /* of a part */
    int64_t table_id;
    uint64_t base_seq;  /* the state that its rows were read from; 0: they are new */
    const char *writer; /* as lake/write/writer_id.h makes it */
} needle__intent;

/* Records, durably, that the objects of a part are about to be uploaded. */
needle_status needle__intent_record(needle__catalog *catalog, const needle__intent *intent,
                                    const needle__control *control, needle_error *err);

/* Withdraws an intent, once its objects are gone. */
needle_status needle__intent_retract(needle__catalog *catalog, const char *name,
                                     const needle__control *control, needle_error *err);

typedef enum {
    NEEDLE__INTENT_OPEN = 0,
    NEEDLE__INTENT_CONDEMNED = 1,
    NEEDLE__INTENT_SWEPT = 2
} needle__intent_state;

typedef struct {
    const char *name;
    const char *writer;
    int64_t active_ms; /* of its writer's newest intent */
    needle__intent_state state;
} needle__listed_intent;

needle_status needle__intent_list(needle__records r, needle__listed_intent **out, size_t *count,
                                  needle_error *err);

/* *found is false if the intent is gone, because its part was committed meanwhile. */
needle_status needle__intent_set_state(needle__records r, const char *name, needle__intent_state state,
                                       bool *found, needle_error *err);

#endif
