// The trampolines to the functions that are written in Rust.

#include "shim.h"

// A trampoline passes on the registers that can hold arguments, whatever the function's type is, so
// it compiles to one jump. No function in Rust takes more than six words or one double.
typedef word (*function)(word, word, word, word, word, word, double);

#define FORWARD(name) \
    static function to_##name; \
    word name(word a, word b, word c, word d, word e, word f, double x) { \
        return to_##name(a, b, c, d, e, f, x); \
    }
#include "forwarded.h"
#undef FORWARD

// Takes the address of each function, in the order of the list.
void trapline_link(const function *next) {
#define FORWARD(name) to_##name = *next++;
#include "forwarded.h"
}
