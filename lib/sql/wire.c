/* Framing messages, and moving them over a socket without ever blocking past a deadline. */
#include "sql/wire.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/memory.h"

enum { POLL_MS = 10, RECEIVE_STEP = 1 << 20 };

typedef struct {
    uint64_t kind, size;
} header;

typedef union {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(sizeof(int))];
} ancillary;

size_t needle__wire_begin(needle__buf *out, needle__wire_kind kind)
{
    size_t start = out->size;
    needle__buf_append(out, &(header){kind, 0}, sizeof(header));
    return start;
}

void needle__wire_end(needle__buf *out, size_t start)
{
    needle__buf_zeros(out, -out->size % 8);
    if (out->failed)
        return;
    uint64_t size = out->size - start - sizeof(header);
    memcpy(out->data + start + offsetof(header, size), &size, sizeof size);
}

void needle__wire_put_empty(needle__buf *out, needle__wire_kind kind)
{
    needle__wire_end(out, needle__wire_begin(out, kind));
}

void needle__wire_put_failure(needle__buf *out, const needle_error *failure)
{
    size_t start = needle__wire_begin(out, NEEDLE__WIRE_FAILED);
    needle__buf_varint(out, failure->status);
    needle__buf_sized(out, failure->message, strlen(failure->message));
    needle__wire_end(out, start);
}

needle_status needle__wire_take_failure(needle__message *message, needle_error *err)
{
    uint64_t status;
    needle__bytes text;
    if (!needle__bytes_varint(&message->rest, &status) || !needle__bytes_sized(&message->rest, &text) ||
        text.left >= sizeof err->message ||
        (status != NEEDLE_EINVAL && status != NEEDLE_ELIMIT && status != NEEDLE_EUNSUPPORTED &&
         status != NEEDLE_EIO))
        return needle__wire_broken(err);
    return needle__fail(err, (needle_status)status, "%.*s", (int)text.left, (const char *)text.next);
}

static needle_status peer_is_gone(needle_error *err)
{
    return needle__fail(err, NEEDLE_EIO, "the query's worker process crashed or was killed");
}

/* Follows a call that failed with errno, and returns once that call is worth another try. */
static needle_status wait_for(int socket, short event, const needle__control *control, needle_error *err)
{
    if (errno == EPIPE || errno == ECONNRESET)
        return peer_is_gone(err);
    if (errno != EAGAIN && errno != EINTR)
        return needle__fail_errno(err, errno, "the socket of the query's worker process");
    NEEDLE__TRY(needle__control_check(control, err));
    (void)poll(&(struct pollfd){socket, event, 0}, 1, control ? POLL_MS : -1);
    return NEEDLE_OK;
}

static ssize_t send_some(int socket, needle__bytes bytes, int descriptor)
{
    if (descriptor < 0)
        return send(socket, bytes.next, bytes.left, MSG_DONTWAIT | MSG_NOSIGNAL);
    ancillary room = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes.next, bytes.left},
                             .msg_iovlen = 1,
                             .msg_control = &room,
                             .msg_controllen = sizeof room};
    room.aligned.cmsg_len = CMSG_LEN(sizeof descriptor);
    room.aligned.cmsg_level = SOL_SOCKET;
    room.aligned.cmsg_type = SCM_RIGHTS;
    memcpy(room.bytes + CMSG_LEN(0), &descriptor, sizeof descriptor);
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

needle_status needle__wire_send(int socket, needle__buf *out, int descriptor, const needle__control *control,
                                needle_error *err)
{
    NEEDLE__TRY(needle__buf_status(out, err));
    needle__bytes rest = needle__buf_bytes(out);
    out->size = 0;
    while (rest.left > 0) {
        ssize_t sent = send_some(socket, rest, descriptor);
        if (sent < 0) {
            NEEDLE__TRY(wait_for(socket, POLLOUT, control, err));
            continue;
        }
        rest = (needle__bytes){rest.next + sent, rest.left - (size_t)sent};
        descriptor = -1;
    }
    return NEEDLE_OK;
}

/* The kernel closes the descriptors for which there is no room. */
static ssize_t receive_some(int socket, void *out, size_t size, int *descriptor)
{
    ancillary room = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){out, size}, .msg_iovlen = 1};
    if (descriptor && *descriptor < 0) {
        message.msg_control = &room;
        message.msg_controllen = CMSG_LEN(sizeof *descriptor);
    }
    ssize_t received = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (received > 0 && descriptor && room.aligned.cmsg_len == CMSG_LEN(sizeof *descriptor) &&
        room.aligned.cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, room.bytes + CMSG_LEN(0), sizeof *descriptor);
    return received;
}

static needle_status receive_all(int socket, uint8_t *out, size_t size, int *descriptor,
                                 const needle__control *control, needle_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t received = receive_some(socket, out + done, size - done, descriptor);
        if (received == 0)
            return peer_is_gone(err);
        if (received < 0)
            NEEDLE__TRY(wait_for(socket, POLLIN, control, err));
        else
            done += (size_t)received;
    }
    return NEEDLE_OK;
}

needle_status needle__wire_receive(int socket, uint64_t most, needle__message *message, int *descriptor,
                                   const needle__control *control, needle_error *err)
{
    header head;
    if (descriptor)
        *descriptor = -1;
    NEEDLE__TRY(receive_all(socket, (uint8_t *)&head, sizeof head, descriptor, control, err));
    if (head.kind > NEEDLE__WIRE_DONE)
        return needle__wire_broken(err);
    message->kind = (needle__wire_kind)head.kind;
    if (head.size > most)
        return needle__fail(err, NEEDLE_ELIMIT, "the query's worker process sent too long a message");

    /* The buffer grows only as the bytes come, whatever size the header claims. */
    for (message->body.size = 0; message->body.size < head.size;) {
        size_t step = NEEDLE__MIN(head.size - message->body.size, RECEIVE_STEP);
        uint8_t *room = needle__buf_extend(&message->body, step);
        if (!room)
            return needle__no_memory(err);
        NEEDLE__TRY(receive_all(socket, room, step, NULL, control, err));
    }
    message->rest = needle__buf_bytes(&message->body);
    return NEEDLE_OK;
}
