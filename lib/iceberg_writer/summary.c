#include "iceberg_writer/summary.h"

#include <inttypes.h>

enum {
    DATA_FILES,
    RECORDS,
    BYTES,
    DELETE_FILES,
    POSITIONS,
    EQUALITIES,
    POSITION_FILES,
    EQUALITY_FILES,
    VECTORS
};

static const struct {
    const char *added, *removed, *total;
} NAMES[NEEDLE__ICE_COUNTERS] = {
    [DATA_FILES] = {"added-data-files", "deleted-data-files", "total-data-files"},
    [RECORDS] = {"added-records", "deleted-records", "total-records"},
    [BYTES] = {"added-files-size", "removed-files-size", "total-files-size"},
    [DELETE_FILES] = {"added-delete-files", "removed-delete-files", "total-delete-files"},
    [POSITIONS] = {"added-position-deletes", "removed-position-deletes", "total-position-deletes"},
    [EQUALITIES] = {"added-equality-deletes", "removed-equality-deletes", "total-equality-deletes"},
    [POSITION_FILES] = {"added-position-delete-files", "removed-position-delete-files", NULL},
    [EQUALITY_FILES] = {"added-equality-delete-files", "removed-equality-delete-files", NULL},
    [VECTORS] = {"added-dvs", "removed-dvs", NULL},
};

void needle__ice_tally_add(needle__ice_tally *tally, const needle__ice_entry *file)
{
    static const struct {
        int files, rows;
    } counters[] = {[NEEDLE__ICE_DATA] = {DATA_FILES, RECORDS},
                    [NEEDLE__ICE_POSITIONS] = {POSITION_FILES, POSITIONS},
                    [NEEDLE__ICE_EQUALITY] = {EQUALITY_FILES, EQUALITIES},
                    [NEEDLE__ICE_VECTOR] = {VECTORS, POSITIONS}};
    tally->counts[counters[file->content].files]++;
    tally->counts[counters[file->content].rows] += file->rows;
    tally->counts[DELETE_FILES] += file->content != NEEDLE__ICE_DATA;
    tally->counts[BYTES] += file->content == NEEDLE__ICE_VECTOR ? file->blob_size : file->size;
}

static bool set_count(json_t *summary, const char *name, uint64_t count)
{
    return json_object_set_new(summary, name, json_sprintf("%" PRIu64, count)) == 0;
}

bool needle__ice_summarize(json_t *summary, const json_t *parent, const needle__ice_tally *added,
                           const needle__ice_tally *removed)
{
    for (size_t i = 0; i < NEEDLE__ICE_COUNTERS; i++) {
        uint64_t more = added->counts[i], less = removed->counts[i];
        if ((more > 0 && !set_count(summary, NAMES[i].added, more)) ||
            (less > 0 && !set_count(summary, NAMES[i].removed, less)))
            return false;
        if (!NAMES[i].total)
            continue;
        int64_t before = 0;
        const char *text = needle__doc_text(json_object_get(parent, "summary"), NAMES[i].total);
        bool known = !parent || (needle__ice_number(text, &before) && before >= 0);
        uint64_t total = (uint64_t)before + more;
        if (known && total >= less && !set_count(summary, NAMES[i].total, total - less))
            return false;
    }
    return true;
}
