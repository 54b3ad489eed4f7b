needle_sources(exact_sum.c fold.c partials.c plan.c read.c shape.c)
if(NEEDLE_WITH_WRITER)
  needle_sources(advance.c materialize.c)
endif()
