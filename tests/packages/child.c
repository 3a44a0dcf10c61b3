/* A command for `keel probe` that says its words, and then fails in the way that the first names.
 */
#include <stdio.h>
#include <string.h>
#include <windows.h>

int main(int argc, char** argv) {
  for (int i = 2; i < argc - 3; ++i) printf("<%s>\n", argv[i]);
  fflush(stdout);
  if (strcmp(argv[1], "crash") == 0) RaiseException(EXCEPTION_ACCESS_VIOLATION, 0, 0, NULL);
  if (strcmp(argv[1], "hang") == 0) Sleep(INFINITE);
  return 7;
}
