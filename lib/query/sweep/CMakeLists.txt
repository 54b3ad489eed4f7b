needle_sources(row_union.c stretch.c sweep.c sweep_gather.c sweep_plan.c sweep_spill.c)
