// The functions with more arguments than a trampoline carries.

#include <stdarg.h>

#include "shim.h"

enum { OPTION_DELAY_HALT = 1 };

typedef word from_array(void *env, const word *items, unsigned count);
from_array enif_make_list_from_array, enif_make_tuple_from_array;
int trapline_select(void *env, int descriptor, int mode, void *object, const word notice[3]);
int trapline_set_option(void *env, int option, void (*callback)(void *));

static word gather(from_array *make, void *env, unsigned count, va_list args) {
    word items[count + 1];
    for (unsigned at = 0; at < count; at++) {
        items[at] = va_arg(args, word);
    }
    return make(env, items, count);
}

word enif_make_list(void *env, unsigned count, ...) {
    va_list args;
    va_start(args, count);
    word list = gather(enif_make_list_from_array, env, count, args);
    va_end(args);
    return list;
}

word enif_make_tuple(void *env, unsigned count, ...) {
    va_list args;
    va_start(args, count);
    word tuple = gather(enif_make_tuple_from_array, env, count, args);
    va_end(args);
    return tuple;
}

int enif_set_option(void *env, int option, ...) {
    va_list args;
    va_start(args, option);
    void (*callback)(void *) = option == OPTION_DELAY_HALT ? 0 : va_arg(args, void (*)(void *));
    va_end(args);
    return trapline_set_option(env, option, callback);
}

int enif_select_x(void *env, int descriptor, int mode, void *object, word pid, word message,
                  word message_env) {
    const word notice[] = {pid, message, message_env};
    return trapline_select(env, descriptor, mode, object, notice);
}
