/* An index under flipped bits, failed allocations and interruptions: the right rows, or an error. */
#include "lakes.h"

#include <fcntl.h>
#include <glob.h>
#include <stdatomic.h>
#include <unistd.h>

#include "index/build/build.h"
#include "index/build/data_listing.h"
#include "index/build/diff.h"
#include "index/build/parallel_scan.h"
#include "index/build/publish.h"
#include "index/build/update.h"
#include "index/build/update_internal.h"

static const needle_job_options one_thread = {.struct_size = sizeof one_thread, .threads = 1};

static bool is_key_5(const tiny_lake *lake, size_t file, size_t row)
{
    return lake_key(lake, file, row) == 5;
}

static needle_status forget_5(const tiny_lake *lake, char **report, needle_error *err)
{
    return needle_index_forget(lake->root, &(needle_text){"5", 1}, 1, NEEDLE_FORGET_CHECK, &one_thread,
                               report, err);
}

static size_t find_objects(const tiny_lake *lake, const char *pattern, glob_t *found)
{
    char path[400];
    snprintf(path, sizeof path, "%s/%s", lake->root, pattern);
    glob(path, GLOB_BRACE, NULL, found);
    return found->gl_pathc;
}

static void flip(int fd, off_t offset, int bit)
{
    uint8_t byte = 0;
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 1 << bit;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
}

static needle_status open_preloaded(const tiny_lake *lake, needle_error *err)
{
    needle_index *index;
    needle_index_options options = {.struct_size = sizeof options, .flags = NEEDLE_INDEX_FULL};
    needle_status st = needle_index_open(lake->root, &options, &index, err);
    needle_index_close(index);
    return st;
}

static void a_flipped_bit_never_gives_other_rows(void **state)
{
    (void)state;
    needle_error err;
    tiny_lake lake = make_lake(2, 400, 20);
    assert_ok(build_lake(&lake, NULL, NULL, &err));
    assert_ok(forget_5(&lake, NULL, &err));
    glob_t files;
    assert_int_equal(find_objects(&lake, "{registry.json,fragments/*.fragment,fragments/000002*}", &files),
                     3);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        int fd = open(files.gl_pathv[i], O_RDWR);
        for (off_t at = 0, size = lseek(fd, 0, SEEK_END); at < size;
             at += at < 800 || at > size - 200 ? 1 : 11) {
            flip(fd, at, (int)(at % 8));
            needle_status st = check_lake(&lake, is_key_5, &err);
            assert_true(st == NEEDLE_OK || st == NEEDLE_ECORRUPT || st == NEEDLE_EVERSION);
            assert_int_not_equal(open_preloaded(&lake, &err), NEEDLE_OK);
            assert_non_null(strstr(err.message, files.gl_pathv[i]));
            flip(fd, at, (int)(at % 8));
        }
        close(fd);
    }
    assert_ok(check_lake(&lake, is_key_5, &err));
    globfree(&files);
    remove_tree(lake.folder);
}

/* Gives the memo of a one-page state another kind and flags, as a later release might write. */
static void retag(const char *path, uint16_t kind, uint16_t flags)
{
    _Alignas(8) uint8_t page[NEEDLE__OBJECT_PAGE];
    int fd = open(path, O_RDWR);
    size_t size = (size_t)read(fd, page, sizeof page) - 8;
    needle__section *sections = (void *)(page + needle__load64(page + size - sizeof(needle__object_footer)));
    sections[2].kind = kind;
    sections[2].flags = flags;
    memcpy(page + size, &(uint64_t){needle__page_checksum(page, size, 0)}, 8);
    assert_int_equal(pwrite(fd, page, size + 8, 0), size + 8);
    close(fd);
}

static void an_unknown_section_is_skipped_unless_required(void **state)
{
    (void)state;
    needle_error err;
    glob_t files;
    tiny_lake lake = make_lake(1, 10, 2);
    assert_ok(build_lake(&lake, NULL, NULL, &err));
    assert_int_equal(find_objects(&lake, "fragments/*.state", &files), 1);
    retag(files.gl_pathv[0], 999, 0);
    assert_ok(check_lake(&lake, NULL, &err));
    retag(files.gl_pathv[0], 999, NEEDLE__SECTION_REQUIRED);
    assert_int_equal(check_lake(&lake, NULL, &err), NEEDLE_EVERSION);
    assert_non_null(strstr(err.message, "999"));
    globfree(&files);
    remove_tree(lake.folder);
}

static needle_status read_everything(const tiny_lake *lake, char **report, needle_error *err)
{
    needle_index *index;
    NEEDLE__TRY(check_lake(lake, is_key_5, err));
    NEEDLE__TRY(needle_index_open(lake->root, NULL, &index, err));
    char *sample = NULL, *stats = NULL;
    needle_status st = needle_index_sample(index, 3, 1, &sample, err);
    if (st == NEEDLE_OK)
        st = needle_index_stats(index, &stats, err);
    if (st == NEEDLE_OK)
        st = needle_index_verify(index, NEEDLE_VERIFY_DEEP, NULL, report, err);
    needle_free(sample);
    needle_free(stats);
    needle_index_close(index);
    return st;
}

static needle_status build(const tiny_lake *lake, char **report, needle_error *err)
{
    return build_lake(lake, &one_thread, report, err);
}

static needle_status compact(const tiny_lake *lake, char **report, needle_error *err)
{
    return needle_index_compact(lake->root, &one_thread, report, err);
}

/* Fails each allocation in turn, until the step gets through. */
static void starve(needle_status (*step)(const tiny_lake *, char **, needle_error *), const tiny_lake *lake,
                   const char *reported)
{
    for (int64_t nth = 1, left = 0; left == 0; nth++) {
        needle_error err;
        char *report = NULL;
        needle__fail_allocation(nth);
        needle_status st = step(lake, &report, &err);
        left = needle__fail_allocation(0);
        if (st == NEEDLE_OK)
            assert_reports(report, reported);
        else if (st != NEEDLE_ENOMEM || left > 0)
            fail_msg("allocation %ld: %s", nth, err.message);
    }
}

static void every_allocation_may_fail(void **state)
{
    (void)state;
    needle_error err;
    tiny_lake lake = make_lake(1, 24, 7);
    starve(build, &lake, "\"num_keys\":7,");
    write_lake_file(&lake, lake.files++);
    starve(build, &lake, "\"num_entries\":14,");
    starve(forget_5, &lake, "001.parquet");
    starve(read_everything, &lake, "\"ok\":true");
    starve(compact, &lake, "\"num_entries\":12,");
    assert_ok(check_lake(&lake, is_key_5, &err));
    remove_tree(lake.folder);
}

static needle_status build_including(const tiny_lake *lake, char **report, needle_error *err)
{
    needle_index_spec spec = full_spec;
    spec.include = (const char *[]){"v"};
    spec.include_count = 1;
    return needle_index_build(lake->root, &(const char *){lake->data}, 1, &spec, &one_thread, report, err);
}

static void every_allocation_of_included_columns_may_fail(void **state)
{
    (void)state;
    needle_error err;
    tiny_lake lake = make_lake(1, 24, 7);
    if (build_including(&lake, NULL, &err) == NEEDLE_EUNSUPPORTED) {
        remove_tree(lake.folder);
        skip(); /* the build has no writer */
    }
    remove_tree(lake.root);
    starve(build_including, &lake, "\"include\":[\"v\"]");
    assert_ok(forget_5(&lake, NULL, &err));
    write_lake_file(&lake, lake.files++);
    starve(build, &lake, "\"num_entries\":12,");
    starve(read_everything, &lake, "\"ok\":true");
    starve(compact, &lake, "\"num_fragments\":1,");
    assert_ok(check_lake(&lake, is_key_5, &err));
    remove_tree(lake.folder);
}

typedef struct {
    atomic_uint_fast64_t scanned;
    uint64_t stop_at;
} watcher;

static void note_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)total;
    if (strcmp(stage, "scan") == 0)
        ((watcher *)context)->scanned = done;
}

static int has_seen_enough(void *context)
{
    watcher *w = context;
    return w->scanned >= w->stop_at;
}

static void interrupt_build(const tiny_lake *lake, uint64_t after_files)
{
    watcher w = {.stop_at = after_files};
    needle_hooks hooks = {sizeof hooks, &w, NULL, note_progress, has_seen_enough};
    needle_job_options options = one_thread;
    options.hooks = &hooks;
    assert_int_equal(build_lake(lake, &options, NULL, NULL), NEEDLE_ECANCELLED);
    assert_int_equal(check_lake(lake, NULL, NULL), NEEDLE_ENOTFOUND);
}

static void an_interrupted_build_resumes(void **state)
{
    (void)state;
    needle_error err;
    char *report, path[400];
    glob_t files;
    tiny_lake lake = make_lake(9, 300, 40);
    interrupt_build(&lake, 3);
    interrupt_build(&lake, 5);
    snprintf(path, sizeof path, "%s/001.parquet", lake.data);
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    assert_ok(build_lake(&lake, NULL, &report, &err));
    assert_non_null(strstr(report, "\"num_fragments\":1,"));
    assert_reports(report, "\"files_scanned\":5,\"files_resumed\":4,");
    assert_ok(check_lake(&lake, NULL, &err));
    assert_int_equal(find_objects(&lake, "fragments/*", &files), 2);
    globfree(&files);
    remove_tree(lake.folder);
}

static void a_checkpoint_that_is_damaged_or_for_other_settings_is_not_used(void **state)
{
    (void)state;
    needle_error err;
    char *report;
    glob_t files;
    tiny_lake lake = make_lake(4, 300, 40);
    interrupt_build(&lake, 2);
    needle_index_spec other = full_spec;
    other.covering = "min(v)";
    assert_ok(needle_index_build(lake.root, &(const char *){lake.data}, 1, &other, NULL, &report, &err));
    assert_reports(report, "\"files_resumed\":0,");

    remove_tree(lake.root);
    interrupt_build(&lake, 2);
    assert_int_equal(find_objects(&lake, "fragments/*.checkpoint", &files), 1);
    int fd = open(files.gl_pathv[0], O_RDWR);
    flip(fd, 5000, 0);
    close(fd);
    assert_ok(build_lake(&lake, NULL, &report, &err));
    assert_reports(report, "\"files_resumed\":0,");
    assert_ok(check_lake(&lake, NULL, &err));
    globfree(&files);
    remove_tree(lake.folder);
}

static void checkpoints_on_the_way_end_in_one_fragment(void **state)
{
    (void)state;
    needle_error err;
    char *report;
    needle__update *update;
    needle__source *source;
    glob_t files;
    tiny_lake lake = make_lake(12, 2000, 300);
    assert_ok(needle__update_open(lake.root, &full_spec, NULL, &update, &err));
    update->checkpoint_ns = 1;
    needle__diff diff;
    needle__builder *builder;
    assert_ok(needle__update_from_data(update, &(const char *){lake.data}, 1, &source, &diff, &err));
    assert_ok(needle__update_scan(update, update->job.store, diff.scans, diff.scan_count, &diff.resumed,
                                  &builder, &err));
    assert_true(find_objects(&lake, "fragments/*.checkpoint", &files) > 0);
    assert_ok(needle__update_add(update, builder, &err));
    assert_ok(needle__update_conclude(update, &diff, &report, &err));
    assert_reports(report, "\"num_entries\":3600,");
    needle__builder_close(builder);
    needle__update_close(update);
    source->close(source);
    assert_ok(check_lake(&lake, NULL, &err));
    globfree(&files);
    remove_tree(lake.folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flipped_bit_never_gives_other_rows),
        cmocka_unit_test(an_unknown_section_is_skipped_unless_required),
        cmocka_unit_test(every_allocation_may_fail),
        cmocka_unit_test(every_allocation_of_included_columns_may_fail),
        cmocka_unit_test(an_interrupted_build_resumes),
        cmocka_unit_test(a_checkpoint_that_is_damaged_or_for_other_settings_is_not_used),
        cmocka_unit_test(checkpoints_on_the_way_end_in_one_fragment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
