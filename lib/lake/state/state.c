#include "lake/state/state.h"

#include "base/memory.h"

needle__lake_state *needle__lake_state_new(void)
{
    needle__lake_state *state = needle__calloc(1, sizeof *state);
    if (state) {
        state->following = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        state->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    }
    return state;
}

void needle__lake_state_clear(needle__lake_state *state)
{
    while (state->table_count > 0)
        needle__live_parts_release(&state->tables[--state->table_count]);
    state->seq = 0;
    state->nonce = 0;
    state->checked_ns = 0;
}

void needle__lake_state_free(needle__lake_state *state)
{
    if (!state)
        return;
    needle__lake_state_clear(state);
    free(state->tables);
    free(state);
}

needle__live_parts *needle__lake_state_find(const needle__lake_state *state, const char *name, int64_t id)
{
    for (size_t i = 0; i < state->table_count; i++) {
        const needle__table_def *table = state->tables[i].table;
        if (name ? strcmp(table->name, name) == 0 : table->id == id)
            return &state->tables[i];
    }
    return NULL;
}
