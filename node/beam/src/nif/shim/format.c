// The printf family. It has %T for a term, and sizes such as %b64d and %bpu. The C library does the
// rest, one conversion at a time.

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

// The caller frees the text. A negative limit is none.
char *trapline_term_text(word term, int limit);

enum size { CHAR, SHORT, INT, WORD, LONG_DOUBLE };

static int read_number(const char **format, va_list *args) {
    if (**format == '*') {
        ++*format;
        return va_arg(*args, int);
    }
    int number = 0;
    for (; **format >= '0' && **format <= '9'; ++*format) {
        number = 10 * number + (**format - '0');
    }
    return number;
}

static enum size read_size(const char **format) {
    static const struct {
        const char *name;
        enum size size;
    } sizes[] = {
        {"hh", CHAR}, {"h", SHORT},   {"ll", WORD}, {"l", WORD},   {"j", WORD},
        {"z", WORD},  {"t", WORD},    {"bp", WORD}, {"be", WORD},  {"b64", WORD},
        {"b32", INT}, {"b16", SHORT}, {"b8", CHAR}, {"L", LONG_DOUBLE},
    };
    for (size_t at = 0; at < sizeof sizes / sizeof *sizes; at++) {
        size_t length = strlen(sizes[at].name);
        if (strncmp(*format, sizes[at].name, length) == 0) {
            *format += length;
            return sizes[at].size;
        }
    }
    return INT;
}

// Prints the conversion that follows a '%', and moves past it.
static int convert(FILE *out, const char **format, va_list *args) {
    static const char *const modifiers[] = {"hh", "h", "", "l", "L"};
    const char *flags = *format;
    int flag_count = (int)strspn(flags, "-+ #0"), precision = -1;
    *format += flag_count;
    int width = read_number(format, args);
    if (**format == '.') {
        ++*format;
        precision = read_number(format, args);
    }
    enum size size = read_size(format);
    char kind = *(*format)++, spec[16];
    snprintf(spec, sizeof spec, "%%%.*s*.*%s%c", flag_count < 5 ? flag_count : 5, flags,
             modifiers[size], kind == 'T' ? 's' : kind);

    if (kind == '\0') {
        return -1;
    } else if (kind == '%') {
        return fprintf(out, "%%");
    } else if (kind == 'T') {
        char *text = trapline_term_text(va_arg(*args, word), precision);
        int count = text ? fprintf(out, spec, width, -1, text) : -1;
        free(text);
        return count;
    } else if (strchr("sp", kind)) {
        return fprintf(out, spec, width, precision, va_arg(*args, void *));
    } else if (strchr("cdiouxX", kind)) {
        return size == WORD ? fprintf(out, spec, width, precision, va_arg(*args, long))
                            : fprintf(out, spec, width, precision, va_arg(*args, int));
    } else if (strchr("aAeEfFgG", kind)) {
        return size == LONG_DOUBLE ? fprintf(out, spec, width, precision, va_arg(*args, long double))
                                   : fprintf(out, spec, width, precision, va_arg(*args, double));
    }
    return -1;
}

// The caller frees the text, which is null after an error.
static char *render(const char *format, va_list given, size_t *length) {
    char *text = NULL;
    FILE *out = open_memstream(&text, length);
    if (!out) {
        return NULL;
    }
    va_list args;
    va_copy(args, given);
    int status = 0;
    while (status >= 0 && *format) {
        char next = *format++;
        status = next == '%' ? convert(out, &format, &args) : fputc(next, out);
    }
    va_end(args);
    if (fclose(out) != 0 || status < 0) {
        free(text);
        return NULL;
    }
    return text;
}

int enif_vfprintf(FILE *file, const char *format, va_list args) {
    size_t length;
    char *text = render(format, args, &length);
    int count = text && fwrite(text, 1, length, file) == length ? (int)length : -1;
    free(text);
    return count;
}

int enif_vsnprintf(char *buffer, size_t size, const char *format, va_list args) {
    size_t length = 0;
    char *text = render(format, args, &length);
    int count = text ? (int)length : -1;
    if (size > 0) {
        size_t kept = !text ? 0 : length < size ? length : size - 1;
        memcpy(buffer, text ? text : "", kept);
        buffer[kept] = '\0';
    }
    free(text);
    return count;
}

int enif_fprintf(FILE *file, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int count = enif_vfprintf(file, format, args);
    va_end(args);
    return count;
}

int enif_snprintf(char *buffer, size_t size, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int count = enif_vsnprintf(buffer, size, format, args);
    va_end(args);
    return count;
}
