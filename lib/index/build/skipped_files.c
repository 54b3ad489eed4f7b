#include "index/build/skipped_files.h"

#include "base/json.h"
#include "base/memory.h"
#include "store/uri.h"

needle_status needle__skipped_advise(needle_status st, const needle_error *why, needle_error *err)
{
    return needle__fail(err, st, "%s; --skip-bad-files leaves such files out", why->message);
}

void needle__skipped_note(const needle__control *control, const char *uri, const char *message,
                          needle__buf *list)
{
    needle__control_log(control, NEEDLE_LOG_WARNING, "skipped %s", message);
    needle__json_open(list, NULL, '{');
    needle__uri_report(list, "path", uri);
    needle__json_text(list, "message", message);
    needle__json_close(list, '}');
}

needle_status needle__skipped_add(needle__builder *builder, uint64_t number, const needle__source_file *file,
                                  const needle_error *why, needle_error *err)
{
    needle__file_record record = {
        .flags = NEEDLE__FILE_SKIPPED, .size = file->identity.size, .mtime_ns = file->identity.mtime_ns};
    needle__buf names = {0}, message = {0};
    needle__fragment_encode_names(file->uri, file->identity.tag, file->values, file->value_count, &names);
    needle__buf_text(&message, why->message);
    needle__buf_zeros(&message, 8 - message.size % 8);
    needle_status st = names.failed || message.failed ? needle__no_memory(err) : NEEDLE_OK;
    if (st == NEEDLE_OK)
        st = needle__builder_expect(builder, number, err);
    if (st == NEEDLE_OK)
        st = needle__builder_add_file(builder, number, record, needle__buf_bytes(&names),
                                      (needle__bytes){(const uint8_t *)"", 1}, needle__buf_bytes(&message),
                                      err);
    needle__buf_release(&names);
    needle__buf_release(&message);
    return st;
}

static needle_status drop_skipped(needle__update *u, needle__buf *list, uint64_t *count, needle_error *err)
{
    const needle__control *control = &u->job.control;
    for (uint64_t i = 0; u->added && i < u->added->file_count; i++) {
        needle__file_entry file;
        needle__bytes message;
        NEEDLE__TRY(needle__fragment_file(u->added, i, &file, control, err));
        if (!(file.record->flags & NEEDLE__FILE_SKIPPED))
            continue;
        NEEDLE__TRY(needle__fragment_map(u->added, file.record, &message, control, err));
        if (message.left == 0 || message.next[message.left - 1] != '\0')
            return needle__object_damaged(u->added->objects, "bad file dictionary", err);
        needle__skipped_note(control, file.uri, (const char *)message.next, list);
        u->members[u->member_count - 1].marks[i].dropped = true;
        ++*count;
    }
    return needle__buf_status(list, err);
}

needle_status needle__skipped_settle(needle__update *u, uint64_t *count, needle_error *err)
{
    *count = 0;
    if (u->next.table_id)
        return NEEDLE_OK;
    needle__buf list = {0};
    needle_status st = drop_skipped(u, &list, count, err);
    u->memo = (needle__bytes){needle__arena_copy(&u->arena, list.data, list.size), list.size};
    needle__buf_release(&list);
    return st == NEEDLE_OK && !u->memo.next ? needle__no_memory(err) : st;
}
