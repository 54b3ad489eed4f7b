needle_sources(ahead.c merge.c nearly_sorted.c order.c record_sort.c row_sort.c row_spill.c spill_buffer.c)
