/* Uploads a large blob with Put Block and Put Block List. Azure has no call that aborts an upload: it drops
 * uncommitted blocks at the blob's next commit, or after a week. */
#include <stdio.h>

#include "base/system.h"
#include "store/remote/azure/protocol.h"
#include "store/remote/client/part_upload.h"

enum {
    FIRST_BLOCK_SIZE = 5 << 20, /* above 4 MiB, a standard account takes its fast path */
    BLOCKS_PER_DOUBLING = 5000, /* so 50,000 blocks hold 24 TiB */
    MOST_BLOCKS = 50000,
    ID_LENGTH = 32
};

typedef struct {
    needle__part_upload base;
    char mark[25]; /* keeps our blocks apart from those of another writer of the blob */
} block_upload;

typedef struct {
    needle__api_call call;
    char query[64];
} block;

static size_t block_size(const needle__part_upload *upload)
{
    return (size_t)FIRST_BLOCK_SIZE << upload->part_count / BLOCKS_PER_DOUBLING;
}

/* The ids of a blob must be base64 of one length, which any 32 hexadecimal digits are. */
static void write_id(const block_upload *upload, size_t number, char out[ID_LENGTH + 1])
{
    snprintf(out, ID_LENGTH + 1, "%s%08x", upload->mark, (unsigned)number);
}

static needle_status accept_created(needle__api_call *call, const needle__reply *reply,
                                    needle__bytes error_body, needle_error *err)
{
    if (reply->status != 201)
        return needle__api_call_refused(call, reply, error_body, err);
    if (call->context)
        needle__reply_identity(reply, false, call->context);
    return NEEDLE_OK;
}

static needle_status send_blocks(needle__part_upload *base, const needle__bytes *bodies, size_t count,
                                 needle_error *err)
{
    block_upload *upload = (block_upload *)base;
    if (!upload->mark[0]) {
        uint8_t unique[sizeof upload->mark / 2];
        NEEDLE__TRY(needle__random(unique, sizeof unique, err));
        needle__hex(unique, sizeof unique, upload->mark);
    }
    block blocks[NEEDLE__PARTS_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        char id[ID_LENGTH + 1];
        write_id(upload, base->part_count + i, id);
        snprintf(blocks[i].query, sizeof blocks[i].query, "blockid=%s&comp=block", id);
        blocks[i].call = (needle__api_call){.transfer.uri = base->uri,
                                            .method = "PUT",
                                            .query = blocks[i].query,
                                            .body = bodies[i],
                                            .accept = accept_created};
    }
    return needle__client_run(&base->client, &blocks[0].call, count, sizeof blocks[0], NULL, err);
}

/* "Latest" also finds a block that an unanswered attempt has committed, so the call can be repeated. */
static needle_status commit_blocks(needle__part_upload *base, needle_error *err)
{
    needle__buf list = {0};
    needle__buf_text(&list, "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
    for (size_t i = 0; i < base->part_count; i++) {
        char id[ID_LENGTH + 1];
        write_id((block_upload *)base, i, id);
        needle__buf_printf(&list, "<Latest>%s</Latest>", id);
    }
    needle__buf_text(&list, "</BlockList>");
    needle__api_call call = {.transfer.uri = base->uri,
                             .method = "PUT",
                             .query = "comp=blocklist",
                             .body = needle__buf_bytes(&list),
                             .patient = true,
                             .accept = accept_created,
                             .context = &base->identity};
    needle_status st = needle__buf_status(&list, err);
    if (st == NEEDLE_OK)
        st = needle__client_call(&base->client, &call, err);
    base->identity.size = base->size;
    needle__buf_release(&list);
    return st;
}

needle_status needle__azure_upload_open(needle_store *store, const char *uri, needle__upload *out,
                                        needle_error *err)
{
    static const needle__part_protocol protocol = {.state_size = sizeof(block_upload),
                                                   .most_parts = MOST_BLOCKS,
                                                   .part_size = block_size,
                                                   .send = send_blocks,
                                                   .complete = commit_blocks};
    return needle__part_upload_open(&protocol, store, uri, out, err);
}
