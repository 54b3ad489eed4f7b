/* The public calls of a build in shares: planning, scanning a share, merging a range, and publishing. */
#include <needle/shares.h>

#include "base/json.h"
#include "base/memory.h"
#include "index/build/build.h"
#include "index/build/fragment_merge.h"
#include "index/build/included_merge.h"
#include "index/build/included_scan.h"
#include "index/build/parallel_scan.h"
#include "index/build/publish.h"
#include "index/distributed/plan.h"

enum { SHARES_AT_ONCE = 32 };

/* What a scan or a merge has written. */
typedef struct {
    needle__ref postings;
    needle__ref *included;
    size_t included_count;
    uint64_t file_count; /* of a share, once its postings are merged */
} written;

/* Reports the object of a scan or a merge, and hands over the update's included objects. */
static needle_status write_message(const needle__plan *plan, const char *step, size_t number,
                                   const needle__ref *ref, char **out, needle_error *err)
{
    needle__update *u = plan->update;
    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__registry_write_u64(&json, "plan", plan->state.object.id);
    needle__registry_write_u64(&json, step, number);
    needle__ref_write(&json, "wrote", ref);
    needle__refs_write(&json, "included", u->included, u->included_count);
    u->owns_included = false;
    needle__json_close(&json, '}');
    return needle__buf_finish(&json, out, err);
}

/* Gives the objects in order of their numbers. */
static needle_status read_messages(const needle__plan *plan, const char *step, const char *const *messages,
                                   size_t count, size_t expected, written **out, needle_error *err)
{
    if (count != expected)
        return needle__fail(err, NEEDLE_EINVAL, "the plan has %zu %ss, but %zu results are given", expected,
                            step, count);
    needle__arena *arena = &plan->update->arena;
    written *results = *out = needle__arena_alloc(arena, count, sizeof *results);
    if (!results)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        cJSON *json = messages[i] ? cJSON_Parse(messages[i]) : NULL;
        uint64_t id, number = 0;
        written result = {0};
        bool valid = needle__registry_read_u64(json, "plan", &id) && id == plan->state.object.id &&
                     needle__registry_read_u64(json, step, &number) && number < count &&
                     needle__ref_read(cJSON_GetObjectItemCaseSensitive(json, "wrote"), &result.postings);
        needle_status st =
            needle__refs_read(arena, json, "included", &result.included, &result.included_count, err);
        cJSON_Delete(json);
        if (st == NEEDLE_ENOMEM)
            return st;
        if (!valid || st != NEEDLE_OK)
            return needle__fail(err, NEEDLE_EINVAL, "result %zu is not that of a %s of this plan", i, step);
        if (results[number].postings.id)
            return needle__fail(err, NEEDLE_EINVAL, "%s %zu has two results; pass on one attempt's", step,
                                (size_t)number);
        results[number] = result;
    }
    return NEEDLE_OK;
}

static needle_status make_plan(const char *root, const needle__build_input *input,
                               const needle_index_spec *spec, size_t shares, size_t ranges,
                               const needle_job_options *opts, char **plan, needle_error *err)
{
    needle__update *update;
    needle__source *source;
    needle__diff diff;
    NEEDLE__TRY(needle__update_open(root, spec, opts, &update, err));
    needle_status st = needle__update_from_input(update, input, &source, &diff, err);
    if (st == NEEDLE_OK)
        st = needle__plan_write(update, &diff, shares, ranges, plan, err);
    st = needle__update_outcome(update, st, err);
    needle__update_close(update);
    if (source)
        source->close(source);
    return st;
}

needle_status needle_shares_plan(const char *root, const char *const *data, size_t data_count,
                                 const needle_index_spec *spec, size_t shares, size_t ranges,
                                 const needle_job_options *opts, char **plan, needle_error *err)
{
    NEEDLE__REQUIRE(plan, err);
    *plan = NULL;
    return make_plan(root, &(needle__build_input){.data = data, .data_count = data_count}, spec, shares,
                     ranges, opts, plan, err);
}

needle_status needle_iceberg_plan(const char *root, const needle_iceberg_table *table,
                                  const needle_index_spec *spec, size_t shares, size_t ranges,
                                  const needle_job_options *opts, char **plan, needle_error *err)
{
    needle__table_address address;
    NEEDLE__REQUIRE(plan, err);
    *plan = NULL;
    NEEDLE__TRY(needle__table_address_of_iceberg(table, &address, err));
    return make_plan(root, &(needle__build_input){.table = &address}, spec, shares, ranges, opts, plan, err);
}

static needle_status include_share(needle__update *u, needle__ref *share, const needle__pending_file *files,
                                   size_t count, needle_error *err)
{
    needle__mark *marks = needle__arena_alloc(&u->arena, count, sizeof *marks);
    if (!marks)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++)
        marks[i].deleted = files[i].deleted;
    needle__fragment_ref ref = {.objects = share, .object_count = 1};
    NEEDLE__TRY(needle__index_root_open_fragment(u->index_root, &ref, &u->next.settings, &u->added,
                                                 &u->job.control, err));
    return needle__included_scan(u, u->job.store, u->added, marks, err);
}

static needle_status scan_share(needle__plan *plan, size_t share, char **scanned, needle_error *err)
{
    if (share >= plan->shares)
        return needle__fail(err, NEEDLE_EINVAL, "the plan has %zu shares, so there is none numbered %zu",
                            plan->shares, share);
    needle__update *u = plan->update;
    needle__pending_file *files;
    needle__builder *builder;
    needle__ref ref;
    size_t count;
    NEEDLE__TRY(needle__plan_files(plan, share, share + 1, &files, &count, err));
    needle_status st = needle__update_scan(u, u->job.store, files, count, NULL, &builder, err);
    if (st == NEEDLE_OK)
        st = needle__update_write(u, builder, NEEDLE__REF_SHARE, NULL, &ref, err);
    needle__builder_close(builder);
    if (st == NEEDLE_OK && needle__settings_include(&u->next.settings))
        st = include_share(u, &ref, files, count, err);
    return st == NEEDLE_OK ? write_message(plan, "share", share, &ref, scanned, err) : st;
}

needle_status needle_shares_scan(const char *plan, size_t share, const needle_job_options *opts,
                                 char **scanned, needle_error *err)
{
    NEEDLE__REQUIRE(scanned, err);
    *scanned = NULL;
    needle__plan p;
    needle_status st = needle__plan_open(&p, plan, opts, NEEDLE__UPDATE_UNLOCKED, err);
    if (st == NEEDLE_OK)
        st = scan_share(&p, share, scanned, err);
    st = needle__update_outcome(p.update, st, err);
    needle__plan_close(&p);
    return st;
}

/* Close the fragments also after a failure. */
static needle_status open_shares(const needle__update *u, written *results, size_t count,
                                 needle__fragment **out, needle_error *err)
{
    needle__object_wave wave = {0};
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++)
        st = needle__index_root_map_fragment(
            u->index_root, &(needle__fragment_ref){.objects = &results[i].postings, .object_count = 1},
            &u->next.settings, &out[i], &wave, err);
    st = needle__object_wave_finish(&wave, st, &u->job.control, err);
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++)
        st = needle__fragment_load(out[i], &u->job.control, err);
    return st;
}

/* The shares' files are numbered one share after another. The caller frees the result, which is NULL when out
 * of memory. */
static uint64_t *number_files(uint64_t count, uint64_t *first_file)
{
    uint64_t *numbers = needle__calloc(count, sizeof *numbers);
    for (uint64_t i = 0; numbers && i < count; i++)
        numbers[i] = (*first_file)++;
    return numbers;
}

static needle_status merge_share(const needle__plan *plan, needle__builder *builder, needle__fragment *share,
                                 size_t range, uint64_t *first_file, needle_error *err)
{
    uint64_t *numbers = number_files(share->file_count, first_file);
    if (!numbers)
        return needle__no_memory(err);
    needle_status st = needle__builder_merge(
        builder, &(needle__merge_input){.fragment = share, .numbers = numbers}, range, plan->ranges, err);
    free(numbers);
    return st;
}

/* A range takes little from each share, so on a store the time would go to round trips, one after another. */
static needle_status merge_group(const needle__plan *plan, needle__builder *builder, written *results,
                                 size_t count, size_t range, uint64_t *first_file, needle_error *err)
{
    needle__fragment *shares[SHARES_AT_ONCE] = {0};
    needle_status st = open_shares(plan->update, results, count, shares, err);
    if (st == NEEDLE_OK)
        st = needle__builder_prefetch(builder, shares, count, range, plan->ranges, err);
    for (size_t i = 0; i < count; i++) {
        if (st == NEEDLE_OK) {
            results[i].file_count = shares[i]->file_count;
            st = merge_share(plan, builder, shares[i], range, first_file, err);
        }
        needle__fragment_close(shares[i]);
    }
    return st;
}

/* The source of one range's included rows. */
typedef struct {
    const needle__plan *plan;
    const written *shares;
    size_t range;
} range_source;

/* Close the objects also after a failure. */
static needle_status open_included(const needle__update *u, const written *shares, size_t count,
                                   needle__included *out, needle_error *err)
{
    needle__object_wave wave = {0};
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++)
        st = needle__included_map(&out[i], u->index_root, shares[i].included, shares[i].included_count, &wave,
                                  err);
    st = needle__object_wave_finish(&wave, st, &u->job.control, err);
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++)
        st = needle__included_load(&out[i], &u->job.control, err);
    return st;
}

static needle_status feed_group(const range_source *source, needle__included_builder *builder,
                                const written *shares, size_t count, uint64_t *first_file, needle_error *err)
{
    const needle__update *u = source->plan->update;
    needle__included objects[SHARES_AT_ONCE] = {0};
    needle__included_input inputs[SHARES_AT_ONCE] = {0};
    needle_status st = open_included(u, shares, count, objects, err);
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++) {
        inputs[i] = (needle__included_input){&objects[i], shares[i].file_count,
                                             number_files(shares[i].file_count, first_file), NULL};
        if (!inputs[i].numbers)
            st = needle__no_memory(err);
    }
    if (st == NEEDLE_OK)
        st = needle__included_merge(u, builder, inputs, count, source->range, source->plan->ranges, err);
    for (size_t i = 0; i < count; i++) {
        free((void *)inputs[i].numbers);
        needle__included_close(&objects[i]);
    }
    return st;
}

static needle_status feed_shares(void *context, needle__included_builder *builder, needle_error *err)
{
    const range_source *source = context;
    size_t count = source->plan->shares;
    uint64_t first_file = 0;
    for (size_t i = 0; i < count; i += SHARES_AT_ONCE)
        NEEDLE__TRY(feed_group(source, builder, &source->shares[i], NEEDLE__MIN(count - i, SHARES_AT_ONCE),
                               &first_file, err));
    return NEEDLE_OK;
}

static needle_status merge_range(needle__plan *plan, size_t range, const char *const *scanned, size_t count,
                                 char **merged, needle_error *err)
{
    if (range >= plan->ranges)
        return needle__fail(err, NEEDLE_EINVAL, "the plan has %zu ranges, so there is none numbered %zu",
                            plan->ranges, range);
    needle__update *u = plan->update;
    written *shares;
    needle__ref ref;
    needle__builder *builder;
    NEEDLE__TRY(read_messages(plan, "share", scanned, count, plan->shares, &shares, err));
    NEEDLE__TRY(needle__builder_open(&u->job, &u->rules, plan->ranges, &builder, err));
    needle_status st = NEEDLE_OK;
    uint64_t first_file = 0;
    for (size_t i = 0; st == NEEDLE_OK && i < count; i += SHARES_AT_ONCE) {
        size_t group = NEEDLE__MIN(count - i, SHARES_AT_ONCE);
        st = merge_group(plan, builder, &shares[i], group, range, &first_file, err);
        needle__control_progress(&u->job.control, "merge", i + group, count);
    }
    if (st == NEEDLE_OK)
        st = needle__update_write(u, builder, NEEDLE__REF_FRAGMENT, NULL, &ref, err);
    needle__builder_close(builder);
    range_source source = {plan, shares, range};
    if (st == NEEDLE_OK && needle__settings_include(&u->next.settings))
        st = needle__included_build(u, &(needle__included_source){feed_shares, &source, 0}, err);
    return st == NEEDLE_OK ? write_message(plan, "range", range, &ref, merged, err) : st;
}

needle_status needle_shares_merge(const char *plan, size_t range, const char *const *scanned,
                                  size_t scanned_count, const needle_job_options *opts, char **merged,
                                  needle_error *err)
{
    NEEDLE__REQUIRE(merged, err);
    *merged = NULL;
    needle__plan p;
    needle_status st = needle__plan_open(&p, plan, opts, NEEDLE__UPDATE_UNLOCKED, err);
    if (st == NEEDLE_OK)
        st = merge_range(&p, range, scanned, scanned_count, merged, err);
    st = needle__update_outcome(p.update, st, err);
    needle__plan_close(&p);
    return st;
}

/* Adds the fragment whose objects the merges wrote. Each merge wrote at most one included object. */
static needle_status attach_ranges(needle__update *u, const written *ranges, size_t count, needle_error *err)
{
    needle__ref *objects = needle__arena_alloc(&u->arena, count, sizeof *objects);
    u->included = needle__arena_alloc(&u->arena, count, sizeof *u->included);
    if (!objects || !u->included)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        objects[i] = ranges[i].postings;
        if (ranges[i].included_count > 0)
            u->included[u->included_count++] = ranges[i].included[0];
    }
    return needle__update_attach(u, objects, count, err);
}

static needle_status publish_ranges(needle__plan *plan, const char *const *merged, size_t count,
                                    char **report, needle_error *err)
{
    needle__update *u = plan->update;
    needle__diff *diff = &plan->diff;
    written *ranges;
    NEEDLE__TRY(read_messages(plan, "range", merged, count, plan->ranges, &ranges, err));
    if (diff->changed) {
        NEEDLE__TRY(needle__update_draft(u, &plan->state, err));
        NEEDLE__TRY(needle__plan_files(plan, 0, plan->shares, &diff->scans, &diff->scan_count, err));
    }
    if (count > 0) {
        NEEDLE__TRY(attach_ranges(u, ranges, count, err));
        if (u->added->file_count != diff->scan_count)
            return needle__object_damaged(u->added->objects, "its files are not those of the plan", err);
    }
    return needle__update_conclude(u, diff, report, err);
}

needle_status needle_shares_publish(const char *plan, const char *const *merged, size_t merged_count,
                                    const needle_job_options *opts, char **report, needle_error *err)
{
    if (report)
        *report = NULL;
    needle__plan p;
    needle_status st = needle__plan_open(&p, plan, opts, 0, err);
    if (st == NEEDLE_OK)
        st = publish_ranges(&p, merged, merged_count, report, err);
    st = needle__update_outcome(p.update, st, err);
    needle__plan_close(&p);
    return st;
}
