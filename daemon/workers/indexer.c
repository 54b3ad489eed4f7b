#include "workers/indexer.h"

#include "config/role_names.h"
#include "support/log.h"

size_t indexer_count(const settings *config)
{
    size_t count = 0;
    for (size_t i = 0; i < config->index_count; i++)
        count += role_names_follow(config, &config->indexes[i]);
    return count;
}

static const index_settings *index_of(const role_call *call)
{
    const index_settings *index = call->settings->indexes;
    for (size_t passed = 0;; index++) {
        if (role_names_follow(call->settings, index) && passed++ == call->instance)
            return index;
    }
}

static void log_note(void *context, needle_log_level level, const char *message)
{
    log_event(level == NEEDLE_LOG_WARNING ? LOG_WARNING : LOG_INFO, ROLE_INDEXER, index_of(context)->name,
              "%s", message);
}

static int is_stopping(void *context)
{
    const needle_hooks *usual = ((const role_call *)context)->hooks;
    return usual->cancelled(usual->context);
}

needle_status indexer_follow(role_call *call, needle_error *err)
{
    served_index *index = indexes_find(call->indexes, index_of(call)->name);
    needle_hooks hooks = {
        .struct_size = sizeof hooks, .context = call, .log = log_note, .cancelled = is_stopping};
    needle_status st = needle_follower_next(served_index_follower(index), &hooks, NULL, err);
    if (st == NEEDLE_OK)
        served_index_refresh_soon(index);
    else
        fail_within(err, "index \"%s\"", served_index_name(index));
    return st;
}
