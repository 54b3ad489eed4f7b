#include "index/build/update_merge.h"

#include "base/memory.h"
#include "index/build/fragment_merge.h"

bool needle__update_has_forgotten_rows(const needle__draft_fragment *member)
{
    for (uint64_t i = 0; i < member->fragment->file_count; i++) {
        if (member->marks[i].forgotten.count > 0)
            return true;
    }
    return false;
}

needle_status needle__update_renumber(needle__update *u, const needle__live_file *const *files, size_t count,
                                      uint64_t ***out, needle_error *err)
{
    uint64_t **numbers = *out = needle__arena_alloc(&u->arena, u->member_count, sizeof *numbers);
    if (!numbers)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (!files[i])
            continue;
        uint64_t **of_member = &numbers[files[i]->member - u->members],
                 size = files[i]->member->fragment->file_count;
        if (!*of_member) {
            *of_member = needle__arena_alloc(&u->arena, size, sizeof **of_member);
            if (!*of_member)
                return needle__no_memory(err);
            for (uint64_t file = 0; file < size; file++)
                (*of_member)[file] = NEEDLE__LEFT_OUT;
        }
        (*of_member)[files[i]->number] = i;
    }
    return NEEDLE_OK;
}

needle_status needle__update_merge(needle__update *u, needle__builder *builder,
                                   const needle__live_file *const *files,
                                   const needle__source_file *const *renamed, size_t count, needle_error *err)
{
    uint64_t **numbers;
    NEEDLE__TRY(needle__update_renumber(u, files, count, &numbers, err));
    for (size_t i = 0; i < u->member_count; i++) {
        const needle__draft_fragment *member = &u->members[i];
        needle__merge_input input = {member->fragment, numbers[i],
                                     needle__update_has_forgotten_rows(member) ? member->marks : NULL,
                                     renamed};
        if (numbers[i])
            NEEDLE__TRY(needle__builder_merge(builder, &input, 0, 1, err));
        needle__control_progress(&u->job.control, "merge", i + 1, u->member_count);
    }
    return NEEDLE_OK;
}
