/* Compacting an index: all its fragments are merged into one, without dropped files and forgotten keys. */
#include "base/json.h"
#include "base/memory.h"
#include "index/build/included_update.h"
#include "index/build/publish.h"
#include "index/build/tiers.h"
#include "index/build/update.h"
#include "index/build/update_merge.h"

static bool is_compact(const needle__update *u, size_t live_files)
{
    const needle__draft_fragment *only = u->members;
    return u->member_count == 0 ||
           (u->member_count == 1 && !u->purges && only->fragment->file_count == live_files &&
            !needle__update_has_forgotten_rows(only) &&
            (!u->fragment_name || strcmp(u->fragment_name, only->ref.name) == 0));
}

typedef struct {
    const needle__registry *registry;
    bool has_forgotten_keys;
    bool found;
} search;

static needle_status look_for_replaced(void *context, const char *name, const needle__identity *identity,
                                       needle_error *err)
{
    (void)identity;
    (void)err;
    search *s = context;
    needle__ref ref;
    if (!needle__ref_parse(name, &ref))
        return NEEDLE_OK;
    bool may_hold_hidden =
        ref.kind == NEEDLE__REF_INCLUDED || (ref.kind == NEEDLE__REF_FRAGMENT && s->has_forgotten_keys);
    s->found |= may_hold_hidden && ref.generation < s->registry->generation &&
                !needle__registry_names(s->registry, ref.id);
    return NEEDLE_OK;
}

/* Replaced objects may hold forgotten keys or deleted rows, and on a quiet lake no next generation would
 * remove them. */
static needle_status retire_replaced(needle__update *u, needle_error *err)
{
    search s = {&u->base->registry, u->rules.forgotten.count > 0, false};
    NEEDLE__TRY(needle__store_list(u->job.store, u->index_root->objects, look_for_replaced, &s,
                                   &u->job.control, err));
    return s.found ? needle__update_publish(u, err) : NEEDLE_OK;
}

static needle_status compact(needle__update *u, char **report, needle_error *err)
{
    u->same_files = true;
    NEEDLE__TRY(needle__update_draft(u, &u->base->state, err));
    for (size_t i = 0; !u->purges && i < u->member_count; i++)
        NEEDLE__TRY(needle__included_has_garbage(u, &u->members[i], &u->purges, err));
    needle__live_file *files;
    size_t count;
    needle_status st = needle__update_files(u, &files, &count, err);
    size_t merged = st == NEEDLE_OK && !is_compact(u, count) ? u->member_count : 0;
    if (merged > 0)
        st = needle__update_merge_fragments(u, NULL, err);
    else if (st == NEEDLE_OK)
        st = retire_replaced(u, err);
    free(files);
    NEEDLE__TRY(st);
    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_bool(&json, "changed", u->published != NULL);
    needle__json_uint(&json, "fragments_merged", merged);
    return needle__update_report(u, &json, report, err);
}

needle_status needle_index_compact(const char *root, const needle_job_options *opts, char **report,
                                   needle_error *err)
{
    if (report)
        *report = NULL;
    needle__update *update;
    NEEDLE__TRY(needle__update_start(root, NULL, opts, NEEDLE__UPDATE_EXISTING, &update, err));
    needle_status st = needle__update_outcome(update, compact(update, report, err), err);
    needle__update_close(update);
    return st;
}
