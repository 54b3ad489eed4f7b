needle_sources(
  arithmetic.c cast.c compile.c eval.c failure.c from_text.c functions.c interval.c json.c json_path.c
  key_expr.c lex.c like.c operators.c parse.c respell.c strings.c times.c to_text.c types.c)
needle_requires(libutf8proc)
