#include "sql/worker/lanes.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "sql/worker/database.h"
#include "sql/worker/sandbox.h"

static _Thread_local struct {
    int socket;
    needle__buf out;
} lane;

static int sockets[NEEDLE__WIRE_MOST_LANES]; /* of the threads after the first */
static size_t socket_count;

static struct {
    const uint8_t *memory;
    atomic_size_t count;
    atomic_bool taken[NEEDLE__WIRE_MOST_LANES * NEEDLE__WIRE_SLOTS_PER_LANE];
} slots;

static needle__buf last_words; /* made while there is memory */

void needle__lane_open(int socket)
{
    lane.socket = socket;
    needle__wire_put_failure(&last_words, &(needle_error){NEEDLE_ELIMIT, NEEDLE__DUCK_NO_MEMORY});
}

void needle__lane_fail_for_memory(void)
{
    send(lane.socket, last_words.data, last_words.size, MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

static void exit_unless_ok(needle_status st)
{
    if (st == NEEDLE_ENOMEM)
        needle__lane_fail_for_memory();
    if (st != NEEDLE_OK)
        _exit(EXIT_FAILURE);
}

needle__buf *needle__lane_out(void)
{
    return &lane.out;
}

void needle__lane_send(void)
{
    exit_unless_ok(needle__wire_send(lane.socket, &lane.out, -1, NULL, NULL));
}

void needle__lane_fail(needle_status st, needle_error *failure)
{
    if (st == NEEDLE_ENOMEM)
        needle__lane_fail_for_memory();
    failure->status = st;
    lane.out.size = 0;
    needle__wire_put_failure(&lane.out, failure);
    needle__lane_send();
    _exit(EXIT_FAILURE);
}

static void *work_on_lane(void *socket)
{
    lane.socket = *(const int *)socket;
    needle__duck_work();
    return NULL;
}

/* A thread that cannot start only makes queries slower. */
static void add_thread(int socket)
{
    pthread_attr_t attributes;
    pthread_t thread;
    assert(socket_count < NEEDLE__COUNT(sockets));
    int *kept = &sockets[socket_count++];
    *kept = socket;
    needle__sandbox_allow_thread();
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, NEEDLE__SANDBOX_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    (void)pthread_create(&thread, &attributes, work_on_lane, kept);
    pthread_attr_destroy(&attributes);
}

/* Without the memory, batches come through the lanes. */
static void map_slots(needle__bytes message, int memory)
{
    uint64_t count = 0;
    needle__bytes_varint(&message, &count);
    assert(count <= NEEDLE__COUNT(slots.taken));
    void *mapped = mmap(NULL, count * NEEDLE__WIRE_SLOT_BYTES, PROT_READ, MAP_SHARED, memory, 0);
    close(memory);
    if (mapped != MAP_FAILED) {
        slots.memory = mapped;
        slots.count = count;
    }
}

void needle__lane_call(needle__message *reply)
{
    needle__lane_send();
    for (;;) {
        int descriptor;
        exit_unless_ok(needle__wire_receive(lane.socket, UINT64_MAX, reply, &descriptor, NULL, NULL));
        if (reply->kind == NEEDLE__WIRE_MEMORY)
            map_slots(reply->rest, descriptor);
        else if (reply->kind != NEEDLE__WIRE_LANE)
            return;
        else if (descriptor >= 0)
            add_thread(descriptor);
    }
}

uint64_t needle__slot_claim(void)
{
    for (size_t i = 0; i < slots.count; i++) {
        if (!atomic_exchange(&slots.taken[i], true))
            return i;
    }
    return NEEDLE__WIRE_NO_SLOT;
}

void needle__slot_release(uint64_t slot)
{
    if (slot != NEEDLE__WIRE_NO_SLOT)
        slots.taken[slot] = false;
}

needle__bytes needle__slot_bytes(uint64_t slot)
{
    assert(slot < slots.count);
    return (needle__bytes){slots.memory + slot * NEEDLE__WIRE_SLOT_BYTES, NEEDLE__WIRE_SLOT_BYTES};
}
