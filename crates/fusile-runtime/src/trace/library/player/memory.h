/* Buffers, which are kept from one call to the next because fresh pages cost more than most kernels. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

/* A buffer's header fills a cache line, on which streaming stores rely. */
enum { FUSILE_LINE = 64 };

struct fusile_buffer {
    struct fusile_buffer *next;
    size_t capacity;
};

static struct fusile_buffer *fusile_spare;
static pthread_mutex_t fusile_spare_lock = PTHREAD_MUTEX_INITIALIZER;

static size_t fusile_whole_lines(size_t bytes) {
    return (bytes + FUSILE_LINE - 1) / FUSILE_LINE * FUSILE_LINE;
}

/* The smallest spare buffer that has room. If none has, one is freed, so that they cannot pile up. */
static char *fusile_take(size_t bytes) {
    pthread_mutex_lock(&fusile_spare_lock);
    struct fusile_buffer **best = &fusile_spare;
    for (struct fusile_buffer **link = best; *link; link = &(*link)->next) {
        size_t own = (*link)->capacity, rival = (*best)->capacity;
        if (own >= bytes && (rival < bytes || own < rival)) best = link;
    }
    struct fusile_buffer *buffer = *best;
    if (buffer) *best = buffer->next;
    pthread_mutex_unlock(&fusile_spare_lock);

    if (!buffer || buffer->capacity < bytes) {
        free(buffer);
        buffer = aligned_alloc(FUSILE_LINE, FUSILE_LINE + fusile_whole_lines(bytes));
        if (!buffer) return NULL;
        buffer->capacity = bytes;
    }
    return (char *)buffer + FUSILE_LINE;
}

static void fusile_give_back(char *bytes) {
    if (!bytes) return;
    struct fusile_buffer *buffer = (struct fusile_buffer *)(bytes - FUSILE_LINE);
    pthread_mutex_lock(&fusile_spare_lock);
    buffer->next = fusile_spare;
    fusile_spare = buffer;
    pthread_mutex_unlock(&fusile_spare_lock);
}

__attribute__((destructor)) static void fusile_free_spare(void) {
    pthread_mutex_lock(&fusile_spare_lock);
    for (struct fusile_buffer *next; fusile_spare; fusile_spare = next) {
        next = fusile_spare->next;
        free(fusile_spare);
    }
    pthread_mutex_unlock(&fusile_spare_lock);
}
