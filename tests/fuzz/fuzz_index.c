/* An index and its lake, packed as a series of "\n--file:NAME\n" and that file's bytes. Every checksum is
 * made to match, so that what lies behind them is parsed. The index is read in each way, and then changed. */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <needle/query.h>
#include <stdio.h>
#include <sys/stat.h>

#include "fuzz.h"
#include "index/format/object.h"
#include "index/format/registry.h"
#include "store/remote/client/operations.h"

#define MARK "\n--file:"

enum { REGISTRY_ENDING = 32, MOST_OUTPUT = 1 << 20 };

/* Whatever path the index gives a file, it is the one of that last name in the target's folder, and
 * unchanged. Remote ones do not exist. So no input reaches another file, or a network. */
__typeof__(needle__remote_stat) __wrap_needle__remote_stat;
__typeof__(needle__remote_read) __wrap_needle__remote_read;
__typeof__(needle__identity_equal) __wrap_needle__identity_equal;
__typeof__(needle__store_list) __wrap_needle__store_list, __real_needle__store_list;
__typeof__(dlopen) __wrap_dlopen;
__typeof__(open) __wrap_open64, __real_open64;
__typeof__(stat) __wrap_stat64, __real_stat64;

needle_status __wrap_needle__remote_stat(needle_store *store, const char *uri, needle__identity *out,
                                         const needle__control *control, needle_error *err)
{
    (void)store, (void)uri, (void)out, (void)control;
    return needle__fail(err, NEEDLE_ENOTFOUND, "no such object");
}

needle_status __wrap_needle__remote_read(needle_store *store, const needle__read *reads, size_t count,
                                         needle__traffic *traffic, const needle__control *control,
                                         needle_error *err)
{
    (void)store, (void)reads, (void)count, (void)traffic, (void)control;
    return needle__fail(err, NEEDLE_ESTALE, "no such object");
}

void *__wrap_dlopen(const char *library, int flags)
{
    (void)flags;
    fuzz_fail(__FILE__, __LINE__, library);
}

bool __wrap_needle__identity_equal(const needle__identity *a, const needle__identity *b)
{
    (void)a, (void)b;
    return true;
}

static const char *confine(const char *path, char room[PATH_MAX])
{
    if (strncmp(path, fuzz_folder(), strlen(fuzz_folder())) == 0 && !strstr(path, ".."))
        return path;
    const char *slash = strrchr(path, '/');
    snprintf(room, PATH_MAX, "%s/%.200s", fuzz_folder(), slash ? slash + 1 : path);
    return room;
}

int __wrap_open64(const char *path, int flags, ...)
{
    return __real_open64(confine(path, (char[PATH_MAX]){0}), flags, 0600);
}

int __wrap_stat64(const char *path, struct stat *info)
{
    return __real_stat64(confine(path, (char[PATH_MAX]){0}), info);
}

needle_status __wrap_needle__store_list(needle_store *store, const char *uri, needle__list_fn visit,
                                        void *context, const needle__control *control, needle_error *err)
{
    return __real_needle__store_list(store, confine(uri, (char[PATH_MAX]){0}), visit, context, control, err);
}

static void seal_object(uint8_t *bytes, size_t size)
{
    size_t pages = (size + NEEDLE__OBJECT_PAGE + 7) / (NEEDLE__OBJECT_PAGE + 8), data_size = size - 8 * pages;
    for (size_t page = 0; size >= 8 * pages && page * NEEDLE__OBJECT_PAGE < data_size; page++) {
        size_t start = page * NEEDLE__OBJECT_PAGE;
        uint64_t sum =
            needle__page_checksum(bytes + start, NEEDLE__MIN(data_size - start, NEEDLE__OBJECT_PAGE), page);
        memcpy(bytes + data_size + 8 * page, &sum, sizeof sum);
    }
}

static void seal_registry(uint8_t *bytes, size_t size)
{
    char ending[REGISTRY_ENDING + 1];
    if (size < REGISTRY_ENDING)
        return;
    snprintf(ending, sizeof ending, ",\"checksum\":\"%016" PRIx64 "\"}\n",
             needle__hash(bytes, size - REGISTRY_ENDING, 0));
    memcpy(bytes + size - REGISTRY_ENDING, ending, REGISTRY_ENDING);
}

static void write_member(uint8_t *member, size_t size)
{
    char path[128];
    needle__ref ref;
    const char *name = (const char *)member;
    uint8_t *bytes = memchr(member, '\n', NEEDLE__MIN(size, 64));
    if (!bytes)
        return;
    *bytes++ = '\0';
    size -= (size_t)(bytes - member);
    bool object = needle__ref_parse(name, &ref), registry = strcmp(name, NEEDLE__REGISTRY_NAME) == 0;
    if (object || registry)
        (object ? seal_object : seal_registry)(bytes, size);
    snprintf(path, sizeof path, "%s%s", object ? "fragments/" : "", name);
    if (object || registry || (strstr(name, ".parquet") && !strchr(name, '/')))
        fuzz_write_file(path, bytes, size);
}

static void unpack(const uint8_t *data, size_t size)
{
    char objects[PATH_MAX];
    uint8_t *copy = needle__malloc(size);
    fuzz_empty_folder();
    snprintf(objects, sizeof objects, "%s/fragments", fuzz_folder());
    FUZZ_REQUIRE(copy && mkdir(objects, 0700) == 0);
    memcpy(copy, data, size);
    for (uint8_t *next = memmem(copy, size, MARK, strlen(MARK)), *end = copy + size; next;) {
        uint8_t *member = next + strlen(MARK);
        next = memmem(member, (size_t)(end - member), MARK, strlen(MARK));
        write_member(member, (size_t)((next ? next : end) - member));
    }
    free(copy);
}

static int discard(void *context, const void *data, size_t size)
{
    (void)data;
    return (*(size_t *)context += size) > MOST_OUTPUT;
}

static void look_up(needle_index *index, needle_query_options options, bool explain)
{
    static const needle_text keys[] = {{"1", 1}, {"2", 1}, {"4", 1}, {"9", 1}};
    needle_error err;
    needle_query *query;
    size_t written = 0;
    char *report = NULL;
    needle_output output = {sizeof output, discard, &written, NEEDLE_FORMAT_JSON, 0};
    options.struct_size = sizeof options;
    options.max_rows = 200;
    size_t key_count = options.range_start ? 0 : NEEDLE__COUNT(keys);
    if (!FUZZ_OK(needle_index_lookup(index, keys, key_count, &options, &query, &err)))
        return;
    FUZZ_OK(explain ? needle_query_explain(query, &report, &err) : needle_query_write(query, &output, &err));
    needle_free(report);
    needle_query_close(query);
}

static void report_on(needle_index *index)
{
    needle_error err;
    char *reports[3];
    FUZZ_OK(needle_index_stats(index, &reports[0], &err));
    FUZZ_OK(needle_index_sample(index, 3, 1, &reports[1], &err));
    FUZZ_OK(needle_index_verify(index, NEEDLE_VERIFY_DEEP, NULL, &reports[2], &err));
    for (size_t i = 0; i < NEEDLE__COUNT(reports); i++)
        needle_free(reports[i]);
}

static void change(bool forget)
{
    needle_error err;
    needle_job_options job = {.struct_size = sizeof job, .threads = 1};
    char *report;
    FUZZ_OK(forget ? needle_index_forget(fuzz_folder(), &(needle_text){"2", 1}, 1, NEEDLE_FORGET_CHECK, &job,
                                         &report, &err)
                   : needle_index_compact(fuzz_folder(), &job, &report, &err));
    needle_free(report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle_error err;
    needle_index *index;
    uint64_t choice = needle__hash(data, size, 0); /* of the dearer ways, each input takes one */
    needle_index_options options = {.struct_size = sizeof options, .flags = choice & NEEDLE_INDEX_NO_CACHE};
    unpack(data, size);
    if (!FUZZ_OK(needle_index_open(fuzz_folder(), &options, &index, &err)))
        return 0;
    look_up(index, (needle_query_options){0}, false);
    switch (choice >> 1 & 7) {
    case 0:
        look_up(index, (needle_query_options){.goal = NEEDLE_PLAN_FEWEST_ROUNDS, .offset = 1}, false);
        break;
    case 1:
        look_up(index, (needle_query_options){.since = "5", .order = NEEDLE_ORDER_DESC, .limit = 3}, false);
        break;
    case 2:
        look_up(index, (needle_query_options){.dimension = "d", .range_start = "2"}, false);
        break;
    case 3:
        look_up(index, (needle_query_options){.dimension = "e"}, false);
        break;
    case 4:
        look_up(index, (needle_query_options){0}, true);
        break;
    case 5:
        report_on(index);
        break;
    default:
        change(choice & 2);
    }
    needle_index_close(index);
    return 0;
}
