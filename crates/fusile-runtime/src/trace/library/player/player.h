/* Runs an exported function's commands, as `Executable::run` does. Lists end with an entry of zeros. */
#define _GNU_SOURCE
#include "memory.h"
#include "threads.h"
#include "routines.h"
#include <stdarg.h>
#include <stdio.h>

#define FUSILE_PUBLIC __attribute__((visibility("default")))

enum { FUSILE_ARGUMENT = 1, FUSILE_DATA, FUSILE_MEMORY, FUSILE_PROCESSOR };

typedef void fusile_kernel(const void *block, char *scratch, int64_t first, int64_t end);

struct fusile_launch {
    fusile_kernel *kernel;
    int64_t units, grain, scratch_bytes, nanoseconds, slot_count;
    /* For each slot, a place and an offset from its address. */
    const uint64_t *slots;
};

struct fusile_command {
    enum { FUSILE_ALLOCATE = 1, FUSILE_RELEASE, FUSILE_SWAP, FUSILE_JUMP, FUSILE_CHECK, FUSILE_LAUNCH, FUSILE_ROUTINE } op;
    /* Places, of which 0 is none. A jump's second is a command's number. */
    uint32_t at[4];
    /* A check's message, a list of launches, or a routine. */
    const void *detail;
};

struct fusile_place {
    int64_t bytes;
    /* Whether it has a buffer throughout the call. */
    bool is_small;
    const char *constant;
};

/* A parameter's place before the commands unless it is a result, and after them if it is written. */
struct fusile_binding {
    uint32_t before, after;
};

struct fusile_case {
    const int64_t *sizes;
    const struct fusile_binding *bindings;
    uint32_t place_count;
    const struct fusile_place *places;
    const struct fusile_command *commands;
};

struct fusile_port {
    const char *name;
    int alignment;
};

struct fusile_library {
    const char *name;
    int size_count, port_count;
    const struct fusile_port *ports;
    const struct fusile_case *cases;
};

static _Thread_local char fusile_message[512];

static int fusile_fail(int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fusile_message, sizeof fusile_message, format, arguments);
    va_end(arguments);
    return code;
}

static bool fusile_launch(const struct fusile_launch *launch, char **addresses) {
    uint64_t block[launch->slot_count + 1];
    for (int64_t at = 0; at < launch->slot_count; at++)
        block[at] = (uintptr_t)addresses[launch->slots[2 * at]] + launch->slots[2 * at + 1];
    return fusile_share((struct fusile_loop){
        launch->kernel, block, launch->units, launch->grain, launch->scratch_bytes, launch->nanoseconds});
}

static int fusile_play(const struct fusile_case *own, char **addresses) {
    for (const struct fusile_command *next = own->commands; next->op;) {
        const struct fusile_command *command = next++;
        const uint32_t *at = command->at;
        char *first = addresses[at[0]];
        switch (command->op) {
        case FUSILE_ALLOCATE:
            if (!first && !(addresses[at[0]] = fusile_take(own->places[at[0]].bytes))) return FUSILE_MEMORY;
            break;
        case FUSILE_RELEASE:
            fusile_give_back(first);
            addresses[at[0]] = NULL;
            break;
        case FUSILE_SWAP:
            addresses[at[0]] = addresses[at[1]];
            addresses[at[1]] = first;
            break;
        case FUSILE_JUMP:
            if (!(first && *first)) next = own->commands + at[1];
            break;
        case FUSILE_CHECK:
            if (*first) break;
            return fusile_fail(FUSILE_DATA, command->detail, at[1] ? *(long long *)addresses[at[1]] : 0);
        case FUSILE_LAUNCH:
            for (const struct fusile_launch *launch = command->detail; launch->kernel; launch++)
                if (!fusile_launch(launch, addresses)) return FUSILE_MEMORY;
            break;
        case FUSILE_ROUTINE: {
            struct fusile_job job = {command->detail, first, {addresses[at[1]], addresses[at[2]], addresses[at[3]]}};
            if (!job.routine->run(&job)) return FUSILE_MEMORY;
        }
        }
    }
    return 0;
}

static const struct fusile_case *fusile_find(const struct fusile_library *library, const int64_t *sizes) {
    for (const struct fusile_case *own = library->cases; own->sizes; own++)
        if (!memcmp(own->sizes, sizes, library->size_count * sizeof *sizes)) return own;
    return NULL;
}

static int64_t fusile_port_bytes(const struct fusile_case *own, int port) {
    struct fusile_binding binding = own->bindings[port];
    return own->places[binding.before ? binding.before : binding.after].bytes;
}

static int64_t fusile_bytes(const struct fusile_library *library, const int64_t *sizes, const char *name) {
    const struct fusile_case *own = fusile_find(library, sizes);
    for (int port = 0; own && name && port < library->port_count; port++)
        if (!strcmp(library->ports[port].name, name)) return fusile_port_bytes(own, port);
    return -1;
}

static int fusile_check(const struct fusile_library *library, const struct fusile_case *own, char **pointers) {
    if (!own) return fusile_fail(FUSILE_ARGUMENT, "%s: it was not exported for these sizes", library->name);
    for (int port = 0; port < library->port_count; port++) {
        const char *name = library->ports[port].name;
        uintptr_t start = (uintptr_t)pointers[port], end = start + fusile_port_bytes(own, port);
        if (start == end) continue;
        if (!start || start % library->ports[port].alignment)
            return fusile_fail(FUSILE_ARGUMENT, "%s: %s is %s", library->name, name, start ? "not aligned" : "null");
        for (int other = 0; own->bindings[port].after && other < library->port_count; other++) {
            uintptr_t low = (uintptr_t)pointers[other], high = low + fusile_port_bytes(own, other);
            if (other != port && low < high && low < end && start < high)
                return fusile_fail(FUSILE_ARGUMENT, "%s: %s is written, and overlaps %s", library->name, name,
                                   library->ports[other].name);
        }
    }
    return 0;
}

static int fusile_call(const struct fusile_library *library, const int64_t *sizes, char **pointers) {
    const struct fusile_case *own = fusile_find(library, sizes);
    int code = fusile_check(library, own, pointers);
    if (code) return code;

    /* One buffer has the addresses, and then the small places. */
    size_t table = fusile_whole_lines(own->place_count * sizeof(char *)), bytes = table;
    for (uint32_t place = 0; place < own->place_count; place++)
        if (own->places[place].is_small) bytes += fusile_whole_lines(own->places[place].bytes);
    char **addresses = (char **)fusile_take(bytes), *room = (char *)addresses;
    if (!addresses) return fusile_fail(FUSILE_MEMORY, "%s: out of memory", library->name);
    room += table;
    for (uint32_t place = 0; place < own->place_count; place++) {
        struct fusile_place one = own->places[place];
        addresses[place] = one.is_small ? room : (char *)one.constant;
        if (one.is_small) room += fusile_whole_lines(one.bytes);
    }
    for (int port = 0; port < library->port_count; port++)
        if (own->bindings[port].before) addresses[own->bindings[port].before] = pointers[port];

    code = fusile_play(own, addresses);
    for (int port = 0; !code && port < library->port_count; port++) {
        struct fusile_binding binding = own->bindings[port];
        if (binding.after && binding.after != binding.before && fusile_port_bytes(own, port))
            memcpy(pointers[port], addresses[binding.after], fusile_port_bytes(own, port));
    }

    for (int port = 0; port < library->port_count; port++) addresses[own->bindings[port].before] = NULL;
    for (uint32_t place = 0; place < own->place_count; place++)
        if (!own->places[place].is_small && !own->places[place].constant) fusile_give_back(addresses[place]);
    fusile_give_back((char *)addresses);
    return code == FUSILE_MEMORY ? fusile_fail(code, "%s: out of memory", library->name) : code;
}
