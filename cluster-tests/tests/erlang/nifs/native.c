// The NIFs of native.erl.

#include <erl_nif.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define NIF(name) \
    static ERL_NIF_TERM name(ErlNifEnv *env, int argc __attribute__((unused)), \
                             const ERL_NIF_TERM argv[] __attribute__((unused)))
#define REQUIRE(condition) \
    if (!(condition)) return enif_make_badarg(env)

typedef struct {
    ErlNifPid owner;
    ErlNifMonitor monitor;
    int pipe[2];
    char text[6];
} object;

static ErlNifResourceType *object_type;

static void tell(ErlNifEnv *caller, const ErlNifPid *to, const char *atom) {
    ErlNifEnv *own = enif_alloc_env();
    enif_send(caller, to, own, enif_make_atom(own, atom));
    enif_free_env(own);
}

static void on_destroy(ErlNifEnv *env, void *data) {
    object *it = data;
    close(it->pipe[0]);
    close(it->pipe[1]);
    memset(it->text, '?', sizeof it->text);
    tell(env, &it->owner, "destroyed");
}

static void on_stop(ErlNifEnv *env, void *data, ErlNifEvent event, int is_direct) {
    (void)is_direct;
    object *it = data;
    tell(env, &it->owner, event == it->pipe[0] ? "stopped" : "wrong_event");
}

static void on_down(ErlNifEnv *env, void *data, ErlNifPid *pid, ErlNifMonitor *monitor) {
    object *it = data;
    ErlNifEnv *own = enif_alloc_env();
    const char *tag = enif_compare_monitors(monitor, &it->monitor) ? "wrong_monitor" : "down";
    enif_send(env, &it->owner, own,
              enif_make_tuple2(own, enif_make_atom(own, tag), enif_make_pid(own, pid)));
    enif_free_env(own);
}

static int set_up(ErlNifEnv *env, void **data, ERL_NIF_TERM info, ErlNifResourceFlags flags) {
    const ErlNifResourceTypeInit callbacks = {.dtor = on_destroy, .stop = on_stop, .down = on_down};
    long number;
    if (!enif_get_long(env, info, &number)) {
        return 1;
    }
    *data = (void *)number;
    object_type = enif_open_resource_type_x(env, "object", &callbacks, flags, NULL);
    return !object_type;
}

static int load(ErlNifEnv *env, void **data, ERL_NIF_TERM info) {
    return set_up(env, data, info, ERL_NIF_RT_CREATE);
}

static int upgrade(ErlNifEnv *env, void **data, void **old_data, ERL_NIF_TERM info) {
    return *old_data != (void *)1 || set_up(env, data, info, ERL_NIF_RT_TAKEOVER);
}

NIF(version) { return enif_make_long(env, (long)enif_priv_data(env)); }

static ERL_NIF_TERM rebuilt(ErlNifEnv *env, ERL_NIF_TERM term);

static ERL_NIF_TERM rebuilt_map(ErlNifEnv *env, ERL_NIF_TERM term) {
    ERL_NIF_TERM map = enif_make_new_map(env), key, value;
    ErlNifMapIterator entries;
    enif_map_iterator_create(env, term, &entries, ERL_NIF_MAP_ITERATOR_FIRST);
    while (enif_map_iterator_get_pair(env, &entries, &key, &value)) {
        enif_make_map_put(env, map, rebuilt(env, key), rebuilt(env, value), &map);
        enif_map_iterator_next(env, &entries);
    }
    enif_map_iterator_destroy(env, &entries);
    return map;
}

// Takes a term apart and makes it again. What C can't look into goes through the external format.
static ERL_NIF_TERM rebuilt(ErlNifEnv *env, ERL_NIF_TERM term) {
    ERL_NIF_TERM result, head, tail, items[8];
    const ERL_NIF_TERM *elements;
    ErlNifBinary bytes;
    ErlNifPid pid;
    char name[64];
    long integer;
    unsigned long natural;
    double real;
    int size;
    if (enif_get_long(env, term, &integer)) {
        return enif_make_long(env, integer);
    } else if (enif_get_ulong(env, term, &natural)) {
        return enif_make_ulong(env, natural);
    } else if (enif_get_double(env, term, &real)) {
        return enif_make_double(env, real);
    } else if (enif_get_atom(env, term, name, sizeof name, ERL_NIF_LATIN1)) {
        return enif_make_atom(env, name);
    } else if (enif_get_atom(env, term, name, sizeof name, ERL_NIF_UTF8)) {
        REQUIRE(enif_make_existing_atom(env, name, &result, ERL_NIF_UTF8));
        return result;
    } else if (enif_get_string(env, term, name, sizeof name, ERL_NIF_LATIN1) > 0) {
        return enif_make_string(env, name, ERL_NIF_LATIN1);
    } else if (enif_get_list_cell(env, term, &head, &tail)) {
        return enif_make_list_cell(env, rebuilt(env, head), rebuilt(env, tail));
    } else if (enif_get_tuple(env, term, &size, &elements) && size <= 8) {
        for (int at = 0; at < size; at++) {
            items[at] = rebuilt(env, elements[at]);
        }
        return enif_make_tuple_from_array(env, items, (unsigned)size);
    } else if (enif_is_map(env, term)) {
        return rebuilt_map(env, term);
    } else if (enif_inspect_binary(env, term, &bytes)) {
        memcpy(enif_make_new_binary(env, bytes.size, &result), bytes.data, bytes.size);
        return result;
    } else if (enif_get_local_pid(env, term, &pid)) {
        return enif_make_pid(env, &pid);
    }
    REQUIRE(enif_term_to_binary(env, term, &bytes));
    size_t used = enif_binary_to_term(env, bytes.data, bytes.size, &result, 0), all = bytes.size;
    enif_release_binary(&bytes);
    REQUIRE(used == all);
    return result;
}

NIF(rebuild) { return rebuilt(env, argv[0]); }

NIF(format) {
    char text[64];
    enif_snprintf(text, sizeof text, "%T|%5d|%s|%.2f", argv[0], 42, "text", 0.5);
    return enif_make_string(env, text, ERL_NIF_LATIN1);
}

NIF(flatten) {
    ErlNifBinary bytes, own;
    REQUIRE(enif_inspect_iolist_as_binary(env, argv[0], &bytes) && enif_alloc_binary(1, &own));
    REQUIRE(enif_realloc_binary(&own, bytes.size));
    memcpy(own.data, bytes.data, bytes.size);
    ERL_NIF_TERM whole = enif_make_binary(env, &own);
    return enif_make_list2(env, whole, enif_make_sub_binary(env, whole, 1, 2));
}

NIF(raise_it) { return enif_raise_exception(env, argv[0]); }

// Adds one item a call, on a dirty thread for every hundredth.
NIF(sum) {
    ERL_NIF_TERM head, next[2];
    long item, total;
    if (!enif_get_list_cell(env, argv[0], &head, &next[0])) {
        return argv[1];
    }
    REQUIRE(enif_get_long(env, head, &item) && enif_get_long(env, argv[1], &total));
    next[1] = enif_make_long(env, total + item);
    return enif_schedule_nif(env, "sum", item % 100 ? 0 : ERL_NIF_DIRTY_JOB_CPU_BOUND, sum, 2, next);
}

NIF(thread_type) { return enif_make_int(env, enif_thread_type()); }

NIF(linger) {
    ErlNifPid to;
    REQUIRE(enif_get_local_pid(env, argv[0], &to));
    tell(env, &to, "lingering");
    while (enif_is_current_process_alive(env)) {
        poll(NULL, 0, 1);
    }
    poll(NULL, 0, 20);
    ErlNifEnv *own = enif_alloc_env();
    enif_send(NULL, &to, own,
              enif_make_tuple2(own, enif_make_atom(own, "lingered"), enif_make_copy(own, argv[1])));
    enif_free_env(own);
    return argv[1];
}

NIF(new) {
    object made = {.text = "inside"};
    REQUIRE(enif_get_local_pid(env, argv[0], &made.owner) && pipe(made.pipe) == 0);
    object *it = enif_alloc_resource(object_type, sizeof made);
    *it = made;
    ERL_NIF_TERM term = enif_make_resource(env, it);
    enif_release_resource(it);
    return term;
}

#define OBJECT(name) \
    object *name; \
    REQUIRE(enif_get_resource(env, argv[0], object_type, (void **)&name))

NIF(bytes_of) {
    OBJECT(it);
    return enif_make_resource_binary(env, it, it->text, sizeof it->text);
}

NIF(watch) {
    OBJECT(it);
    ErlNifPid pid;
    REQUIRE(enif_get_local_pid(env, argv[1], &pid));
    return enif_make_int(env, enif_monitor_process(env, it, &pid, &it->monitor) != 0);
}

NIF(unwatch) {
    OBJECT(it);
    return enif_make_int(env, enif_demonitor_process(env, it, &it->monitor) != 0);
}

static ERL_NIF_TERM selected(ErlNifEnv *env, object *it, enum ErlNifSelectFlags mode) {
    ERL_NIF_TERM undefined = enif_make_atom(env, "undefined");
    return enif_make_int(env, enif_select(env, it->pipe[0], mode, it, NULL, undefined));
}

NIF(await_input) {
    OBJECT(it);
    return selected(env, it, ERL_NIF_SELECT_READ);
}

NIF(stop) {
    OBJECT(it);
    return selected(env, it, ERL_NIF_SELECT_STOP);
}

NIF(poke) {
    OBJECT(it);
    return enif_make_long(env, write(it->pipe[1], "!", 1));
}

typedef struct {
    ErlNifPid to;
    ERL_NIF_TERM messages;
} errand;

static void *send_each(void *given) {
    errand *it = given;
    ErlNifEnv *own = enif_alloc_env();
    ERL_NIF_TERM message;
    while (enif_get_list_cell(own, it->messages, &message, &it->messages)) {
        enif_send(NULL, &it->to, own, enif_make_copy(own, message));
        enif_clear_env(own);
    }
    enif_free_env(own);
    return NULL;
}

// Has a thread send each item of a list to the caller.
NIF(relay) {
    ErlNifEnv *shared = enif_alloc_env();
    errand it = {.messages = enif_make_copy(shared, argv[0])};
    ErlNifTid thread;
    enif_self(env, &it.to);
    int error = enif_thread_create("relay", &thread, send_each, &it, NULL);
    error = error || enif_thread_join(thread, NULL);
    enif_free_env(shared);
    return enif_make_int(env, error);
}

NIF(command) {
    ErlNifPort port;
    REQUIRE(enif_whereis_port(env, argv[0], &port) && enif_is_port_alive(env, &port));
    return enif_make_int(env, enif_port_command(env, &port, NULL, argv[1]));
}

static ErlNifFunc functions[] = {
    {"version", 0, version, 0},
    {"rebuild", 1, rebuild, 0},
    {"format", 1, format, 0},
    {"flatten", 1, flatten, 0},
    {"raise", 1, raise_it, 0},
    {"sum", 2, sum, 0},
    {"thread_type", 0, thread_type, 0},
    {"dirty_cpu", 0, thread_type, ERL_NIF_DIRTY_JOB_CPU_BOUND},
    {"dirty_io", 0, thread_type, ERL_NIF_DIRTY_JOB_IO_BOUND},
    {"linger", 2, linger, ERL_NIF_DIRTY_JOB_IO_BOUND},
    {"new", 1, new, 0},
    {"bytes_of", 1, bytes_of, 0},
    {"watch", 2, watch, 0},
    {"unwatch", 1, unwatch, 0},
    {"await_input", 1, await_input, 0},
    {"stop", 1, stop, 0},
    {"poke", 1, poke, 0},
    {"command", 2, command, 0},
    {"relay", 1, relay, ERL_NIF_DIRTY_JOB_IO_BOUND},
};

ERL_NIF_INIT(native, functions, load, NULL, upgrade, NULL)
