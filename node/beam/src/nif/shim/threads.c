// Threads, locks and memory, on the C library's own. They need nothing of the node, and
// enif_thread_exit unwinds the stack, which it may not do through Rust.

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

void *enif_alloc(size_t size) { return malloc(size ? size : 1); }
void *enif_realloc(void *memory, size_t size) { return realloc(memory, size ? size : 1); }
void enif_free(void *memory) { free(memory); }

// One block holds this and its name.
typedef struct {
    union {
        pthread_mutex_t mutex;
        pthread_cond_t cond;
        pthread_rwlock_t rwlock;
        struct {
            pthread_t id;
            void *(*run)(void *);
            void *argument;
        };
    };
    char *name;
} named;

static named *new_named(const char *name) {
    name = name ? name : "unnamed";
    named *it = calloc(1, sizeof *it + strlen(name) + 1);
    if (it) {
        it->name = strcpy((char *)(it + 1), name);
    }
    return it;
}

static named *unless_failed(named *it, int error) {
    if (error) {
        free(it);
        return NULL;
    }
    return it;
}

named *enif_mutex_create(const char *name) {
    named *it = new_named(name);
    return unless_failed(it, !it || pthread_mutex_init(&it->mutex, NULL));
}

void enif_mutex_destroy(named *it) {
    pthread_mutex_destroy(&it->mutex);
    free(it);
}

char *enif_mutex_name(named *it) { return it->name; }
int enif_mutex_trylock(named *it) { return pthread_mutex_trylock(&it->mutex); }
void enif_mutex_lock(named *it) { pthread_mutex_lock(&it->mutex); }
void enif_mutex_unlock(named *it) { pthread_mutex_unlock(&it->mutex); }

named *enif_cond_create(const char *name) {
    named *it = new_named(name);
    return unless_failed(it, !it || pthread_cond_init(&it->cond, NULL));
}

void enif_cond_destroy(named *it) {
    pthread_cond_destroy(&it->cond);
    free(it);
}

char *enif_cond_name(named *it) { return it->name; }
void enif_cond_signal(named *it) { pthread_cond_signal(&it->cond); }
void enif_cond_broadcast(named *it) { pthread_cond_broadcast(&it->cond); }
void enif_cond_wait(named *it, named *lock) { pthread_cond_wait(&it->cond, &lock->mutex); }

named *enif_rwlock_create(const char *name) {
    pthread_rwlockattr_t options;
    pthread_rwlockattr_init(&options);
#ifdef __GLIBC__
    // By default a stream of readers keeps a writer out for ever.
    pthread_rwlockattr_setkind_np(&options, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
#endif
    named *it = new_named(name);
    it = unless_failed(it, !it || pthread_rwlock_init(&it->rwlock, &options));
    pthread_rwlockattr_destroy(&options);
    return it;
}

void enif_rwlock_destroy(named *it) {
    pthread_rwlock_destroy(&it->rwlock);
    free(it);
}

char *enif_rwlock_name(named *it) { return it->name; }
int enif_rwlock_tryrlock(named *it) { return pthread_rwlock_tryrdlock(&it->rwlock); }
void enif_rwlock_rlock(named *it) { pthread_rwlock_rdlock(&it->rwlock); }
void enif_rwlock_runlock(named *it) { pthread_rwlock_unlock(&it->rwlock); }
int enif_rwlock_tryrwlock(named *it) { return pthread_rwlock_trywrlock(&it->rwlock); }
void enif_rwlock_rwlock(named *it) { pthread_rwlock_wrlock(&it->rwlock); }
void enif_rwlock_rwunlock(named *it) { pthread_rwlock_unlock(&it->rwlock); }

int enif_tsd_key_create(const char *name, int *key) {
    (void)name;
    pthread_key_t made;
    int error = pthread_key_create(&made, NULL);
    if (!error) {
        *key = (int)made;
    }
    return error;
}

void enif_tsd_key_destroy(int key) { pthread_key_delete((pthread_key_t)key); }
void enif_tsd_set(int key, void *value) { pthread_setspecific((pthread_key_t)key, value); }
void *enif_tsd_get(int key) { return pthread_getspecific((pthread_key_t)key); }

typedef struct {
    // Negative for the default.
    int stack_kilowords;
} thread_options;

thread_options *enif_thread_opts_create(const char *name) {
    (void)name;
    thread_options *options = malloc(sizeof *options);
    if (options) {
        options->stack_kilowords = -1;
    }
    return options;
}

void enif_thread_opts_destroy(thread_options *options) { free(options); }

// Null on a thread that enif_thread_create has not started.
static _Thread_local named *self;

static void *start(void *thread) {
    self = thread;
    return self->run(self->argument);
}

int enif_thread_create(const char *name, named **thread, void *(*run)(void *), void *argument,
                       const thread_options *options) {
    // The size is a suggestion, and a thread calls into the node, which needs some stack of its own.
    enum { KILOWORD = 1024 * sizeof(word), RESERVE = 256 * 1024 };
    named *it = new_named(name);
    if (!it) {
        return ENOMEM;
    }
    it->run = run;
    it->argument = argument;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (options && options->stack_kilowords >= 0) {
        pthread_attr_setstacksize(&attributes, (size_t)options->stack_kilowords * KILOWORD + RESERVE);
    }
    *thread = it;
    int error = pthread_create(&it->id, &attributes, start, it);
    pthread_attr_destroy(&attributes);
    unless_failed(it, error);
    return error;
}

named *enif_thread_self(void) {
    static _Thread_local named other;
    return self ? self : &other;
}

int enif_thread_join(named *it, void **result) {
    int error = it->run ? pthread_join(it->id, result) : EINVAL;
    if (!error) {
        free(it);
    }
    return error;
}

char *enif_thread_name(named *it) { return it->name; }
int enif_equal_tids(const named *one, const named *other) { return one == other; }
void enif_thread_exit(void *result) { pthread_exit(result); }
