#include "parquet/page/shared_input.h"

static needle__shared_input *await_turn(needle__page_input *self)
{
    needle__shared_input *shared = (needle__shared_input *)self;
    pthread_mutex_lock(shared->lock);
    if (shared->take_turn)
        shared->take_turn(shared);
    return shared;
}

static needle_status read_in_turn(needle__page_input *self, uint64_t offset, size_t size, uint8_t *room,
                                  const uint8_t **out, needle_error *err)
{
    needle__shared_input *shared = await_turn(self);
    needle_status st = shared->inner->read(shared->inner, offset, size, room, out, err);
    pthread_mutex_unlock(shared->lock);
    return st;
}

static needle__cached *find_in_turn(needle__page_input *self, const needle__cache_key *key)
{
    needle__shared_input *shared = await_turn(self);
    needle__cached *block = shared->inner->find_evicted(shared->inner, key);
    pthread_mutex_unlock(shared->lock);
    return block;
}

static bool holds_in_turn(needle__page_input *self, uint64_t offset, size_t size)
{
    needle__shared_input *shared = await_turn(self);
    bool held = shared->inner->holds(shared->inner, offset, size);
    pthread_mutex_unlock(shared->lock);
    return held;
}

needle__page_input *needle__input_share(needle__page_input *inner, pthread_mutex_t *lock,
                                        needle__shared_input *room)
{
    if (inner->concurrent)
        return inner;
    *room = (needle__shared_input){*inner, inner, lock, NULL};
    room->input.read = read_in_turn;
    room->input.find_evicted = inner->find_evicted ? find_in_turn : NULL;
    room->input.holds = inner->holds ? holds_in_turn : NULL;
    room->input.concurrent = true;
    return &room->input;
}
