#include "workers/publisher.h"

#include <jansson.h>
#include <needle/publish.h>

#include "base/memory.h"
#include "support/log.h"

enum { PAUSE_MS = 5000 }; /* each round may add a snapshot, which every reader of the table has to parse */

static const char *text_of(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

needle_status publisher_publish(role_call *call, needle_error *err)
{
    needle_publish_options options = {.struct_size = sizeof options, .hooks = call->hooks};
    char *text;
    NEEDLE__TRY(needle_lake_publish(call->lake, NULL, &options, &text, err));
    json_t *report = json_loads(text, 0, NULL);
    needle_free(text);
    if (!report)
        return needle__no_memory(err);
    const json_t *tables = json_object_get(report, "tables");
    for (size_t i = 0; i < json_array_size(tables); i++)
        log_event(LOG_INFO, "published", NULL, "%s is at %s", text_of(json_array_get(tables, i), "table"),
                  text_of(json_array_get(tables, i), "metadata_location"));

    /* One table that fails must not slow the others, so the pause does not grow. */
    call->pause_ms = NEEDLE__MIN((uint64_t)PAUSE_MS, call->settings->upkeep_ms);
    const json_t *problem = json_array_get(json_object_get(report, "problems"), 0);
    needle_status st = NEEDLE_OK;
    if (problem)
        st = needle__fail(err, NEEDLE_EIO, "%s: %s", text_of(problem, "table"), text_of(problem, "message"));
    json_decref(report);
    return st;
}
