/* What is synced, and when, and what a killed writer leaves. Some of this program's functions take the place
 * of the C library's. */
#include "managed.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <needle/upkeep.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/store.h"

/* A letter for each sync: d for a folder, w for SQLite's log, f for any other file. It is a capital if the
 * file at `watched` had `watched_size` bytes by then. */
static char syncs[256];
static char watched[96];
static off_t watched_size;

enum { DIED = 42 };
static int steps_to_live; /* syncs and renames; 0: no end */
static bool drafts_need_names;

static void take_step(void)
{
    if (steps_to_live > 0 && --steps_to_live == 0)
        _exit(DIED);
}

__attribute__((visibility("default"))) int renameat(int oldfd, const char *old, int newfd, const char *new)
{
    take_step();
    return renameat2(oldfd, old, newfd, new, 0);
}

/* A draft without a name is of no use unless /proc shows it. */
__attribute__((visibility("default"))) int access(const char *name, int type)
{
    return drafts_need_names && strstr(name, "/proc/self/fd/") ? -1 : faccessat(AT_FDCWD, name, type, 0);
}

__attribute__((visibility("default"))) int fsync(int fd)
{
    char link[32], name[PATH_MAX] = "";
    struct stat info;
    take_step();
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (fstat(fd, &info) != 0 || readlink(link, name, sizeof name - 1) < 0)
        return -1;
    const char *letters = strstr(name, "-wal") ? "wW" : "fF";
    if (S_ISDIR(info.st_mode))
        letters = "dD";
    size_t count = strlen(syncs);
    if (count + 1 < sizeof syncs)
        syncs[count] = letters[stat(watched, &info) == 0 && info.st_size == watched_size];
    return 0;
}

__attribute__((visibility("default"))) int fdatasync(int fildes)
{
    return fsync(fildes);
}

static void a_file_is_synced_before_it_is_named_and_its_folder_after(void **state)
{
    static const struct {
        needle__put_mode mode;
        const char *syncs;
    } writes[] = {{NEEDLE__PUT_IF_ABSENT, "ddfD"}, {NEEDLE__PUT_ALWAYS, "fD"}, {NEEDLE__PUT_IF_MATCH, "fD"}};
    const test_lake *t = *state;
    needle_error err;
    needle__identity identity = {0};
    (void)snprintf(watched, sizeof watched, "%s/new/folders/file", t->folder);
    for (size_t i = 0; i < NEEDLE__COUNT(writes); i++) {
        memset(syncs, 0, sizeof syncs);
        watched_size = (off_t)i + 1;
        assert_ok(needle__store_put(t->lake->store, watched, (needle__bytes){(const uint8_t *)"abc", i + 1},
                                    writes[i].mode, &identity, NULL, &err));
        assert_string_equal(syncs, writes[i].syncs);
        assert_ok(needle__store_stat(t->lake->store, watched, &identity, NULL, &err));
    }
}

static void a_commit_syncs_its_intent_then_its_objects_then_itself(void **state)
{
    const test_lake *t = *state;
    needle_error err;
    watched[0] = '\0';
    assert_ok(needle_table_create(t->lake, "{\"name\":\"t\",\"columns\":\"k:int64\",\"packing_key\":\"k\"}",
                                  0, NULL, &err));
    add_rows(t->lake, "t", "1"); /* makes the folders */
    memset(syncs, 0, sizeof syncs);
    add_rows(t->lake, "t", "2");
    assert_string_equal(syncs, "wfdfdwfd"); /* and last the store's record of its owner */
}

static size_t count_objects(const test_lake *t)
{
    char pattern[64];
    glob_t found;
    size_t count = 0;
    (void)snprintf(pattern, sizeof pattern, "%s/data/t*/*", t->folder);
    assert_int_equal(glob(pattern, GLOB_PERIOD | GLOB_MARK, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += found.gl_pathv[i][strlen(found.gl_pathv[i]) - 1] != '/';
    globfree(&found);
    return count;
}

/* Whether the writer came so far. SQLite's connections must not cross a fork. */
static bool kill_writer(test_lake *t, int step)
{
    needle_error err;
    int status;
    needle_lake_close(t->lake);
    pid_t writer = fork();
    assert_ok(needle_lake_open(t->folder, NULL, &t->lake, &err));
    if (writer == 0) {
        steps_to_live = step;
        add_rows(t->lake, "t", "2");
        _exit(0);
    }
    assert_int_equal(waitpid(writer, &status, 0), writer);
    assert_true(WIFEXITED(status) && (WEXITSTATUS(status) == 0 || WEXITSTATUS(status) == DIED));
    return WEXITSTATUS(status) == DIED;
}

static void assert_collected(test_lake *t, uint64_t flags)
{
    needle_error err;
    needle__pinned pinned;
    needle_gc_options options = {.struct_size = sizeof options, .flags = NEEDLE_GC_NO_GRACE | flags};
    assert_ok(needle_lake_gc(t->lake, &options, NULL, &err));
    assert_ok(needle__lake_pin(t->lake, "t", 0, NULL, &pinned, NULL, &err));
    assert_int_equal(count_objects(t), 2 * pinned.part_count);
    needle__pinned_release(&pinned);
}

static void collection_removes_all_that_a_killed_writer_leaves(void **state)
{
    test_lake *t = *state;
    needle_error err;
    assert_ok(needle_table_create(t->lake, "{\"name\":\"t\",\"columns\":\"k:int64\",\"packing_key\":\"k\"}",
                                  0, NULL, &err));
    add_rows(t->lake, "t", "1");
    for (int named = 0; named < 2; named++) {
        int step = 1;
        drafts_need_names = named;
        for (; kill_writer(t, step); step++)
            assert_collected(t, 0);
        assert_true(step > 5);
    }
    drafts_need_names = false;

    /* One that no intent records, as after a restore of the catalog. */
    (void)snprintf(watched, sizeof watched, "%s/data/t1/.needle-0f.parquet.tmp", t->folder);
    assert_int_equal(close(creat(watched, 0600)), 0);
    assert_collected(t, NEEDLE_GC_RECONCILE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        lake_test(a_file_is_synced_before_it_is_named_and_its_folder_after),
        lake_test(a_commit_syncs_its_intent_then_its_objects_then_itself),
        lake_test(collection_removes_all_that_a_killed_writer_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
