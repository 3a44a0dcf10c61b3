// ARG_MAX is an operator of the file format, and in some C libraries a macro.
#include <limits.h>
#undef ARG_MAX
