/* The live parts' map from packing keys to parts agrees with a model, as parts come and go. */
#include "unit.h"

#include "base/memory.h"
#include "lake/state/live_parts.h"

enum { PARTS = 300, KEYS = 2000, KEYS_A_PART = 12 };

typedef struct {
    uint8_t list[KEYS_A_PART * 4]; /* for each key: no shared bytes, a size of 2, and the key */
    bool holds[KEYS];
    bool live;
} model_part;

/* Key 0 is in every part. */
static void add_part(needle__live_parts *table_parts, model_part *model, int64_t id, uint64_t *seed)
{
    needle_error err;
    needle__live_part *part = needle__calloc(1, sizeof *part), *replaced;
    assert_non_null(part);
    for (size_t i = 0, key = 0; i < KEYS_A_PART; i++, key += 1 + unit_random(seed) % (KEYS / KEYS_A_PART)) {
        memcpy(model->list + 4 * i, (uint8_t[]){0, 2, (uint8_t)(key >> 8), (uint8_t)key}, 4);
        model->holds[key] = true;
    }
    model->live = true;
    part->info = (needle__part){.id = id, .packing_keys = {model->list, sizeof model->list}};
    atomic_init(&part->references, 1);
    assert_ok(needle__live_parts_put(table_parts, part, &replaced, &err));
}

static void check_key(needle__live_parts *table_parts, const model_part *models, size_t key)
{
    needle_error err;
    needle__part_list found = {0};
    uint8_t bytes[] = {(uint8_t)(key >> 8), (uint8_t)key};
    assert_ok(needle__live_parts_find(table_parts, &(needle__bytes){bytes, sizeof bytes}, &found, &err));
    size_t next = 0;
    for (size_t id = 0; id < PARTS; id++) {
        if (models[id].live && models[id].holds[key]) {
            assert_true(next < found.count && found.items[next]->info.id == (int64_t)id);
            next++;
        }
    }
    assert_int_equal(next, found.count);
    for (size_t i = 0; i < found.count; i++)
        needle__live_part_release(found.items[i]);
    free((void *)found.items);
}

static void the_map_finds_the_live_parts_of_each_key(void **state)
{
    static model_part models[PARTS];
    needle__live_parts table_parts = {0};
    needle_error err;
    uint64_t seed = 1;
    (void)state;
    for (size_t id = 0; id < PARTS; id++) {
        add_part(&table_parts, &models[id], (int64_t)id, &seed);
        for (size_t removals = id < PARTS / 2 ? id % 2 : 8; removals > 0; removals--) {
            size_t gone = unit_random(&seed) % (id + 1);
            needle__live_part_release(needle__live_parts_take(&table_parts, (int64_t)gone));
            models[gone].live = false;
        }
        assert_ok(needle__live_parts_map(&table_parts, &err));
        for (size_t key = 0; key < (id % 20 == 0 ? KEYS : 1); key++)
            check_key(&table_parts, models, key);
    }
    needle__live_parts_release(&table_parts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_map_finds_the_live_parts_of_each_key)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
