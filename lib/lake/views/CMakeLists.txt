needle_sources(exact_sum.c fold.c partials.c plan.c read.c shape.c)
