/* Somebody's program, which tests link against an installed tree.
 *
 * Usage: sql_program INDEX KEY SQL */
#include <needle/needle.h>
#include <stdio.h>
#include <string.h>

static needle_text text_of(const char *string)
{
    return (needle_text){string, strlen(string)};
}

int main(int argc, char **argv)
{
    needle_index *index = NULL;
    needle_sql_result *result = NULL;
    struct ArrowArrayStream rows;
    struct ArrowArray batch;
    needle_error err;

    if (argc != 4)
        return 2;
    if (needle_index_open(argv[1], NULL, &index, &err) != NEEDLE_OK ||
        needle_index_sql(index, text_of(argv[2]), text_of(argv[3]), NULL, &result, &err) != NEEDLE_OK ||
        needle_sql_result_stream(result, &rows, &err) != NEEDLE_OK) {
        (void)fprintf(stderr, "%s\n", err.message);
        needle_index_close(index);
        return 1;
    }
    if (rows.get_next(&rows, &batch) == 0 && batch.release) {
        const int64_t *values = batch.children[0]->buffers[1];
        printf("%lld\n", (long long)values[batch.children[0]->offset]);
        batch.release(&batch);
    }
    rows.release(&rows);
    needle_index_close(index);
    return 0;
}
