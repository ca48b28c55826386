#pragma once

#include <stdint.h>

// A term, or any other argument that fits in a register.
typedef uintptr_t word;
