# The compiler. The evaluator, globs and quantities are headers, which the recording library shares.
lookback_add_part(filter
  SOURCES assembler.cpp checks.cpp compile.cpp lexer.cpp mistake.cpp
  LINKS fmt::fmt)
