/* Loaded into each program under `trapline exec`. OTP's erlexec ends by calling execv for the
 * emulator, and this has it run the program that ERL_TRAPLINE names instead, with the same arguments.
 * Any other execv does what it always does. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern char **environ;

int execv(const char *path, char *const arguments[]) {
    char *trapline = getenv("ERL_TRAPLINE");
    const char *erts = strstr(path, "/erts-");
    if (trapline == NULL || erts == NULL || strstr(erts, "/bin/beam.") == NULL) {
        return execve(path, arguments, environ);
    }
    /* Trapline goes by the name that it is run as, and for an escript that is the script's.
     * erlexec has built the list on its heap, so it can be written. */
    ((char **)arguments)[0] = trapline;
    return execve(trapline, arguments, environ);
}
