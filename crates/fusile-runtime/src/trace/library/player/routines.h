/* What no kernel does: sorts, searches and scatters, of row-major arrays. */
#include <string.h>

struct fusile_dtype {
    int size;
    bool is_signed;
    /* Its bits, or 0 for an integer. */
    uint64_t infinity;
};

struct fusile_job;

struct fusile_routine {
    /* Returns false if there is no memory. */
    bool (*run)(const struct fusile_job *);
    struct fusile_dtype dtype;
    /* Each routine says what these are. */
    int64_t numbers[4];
};

struct fusile_job {
    const struct fusile_routine *routine;
    char *result;
    const char *operands[3];
};

/* A word that is in NumPy's order: the zeros are equal, and NaN is last whichever way the rest go. */
static inline uint64_t fusile_key(struct fusile_dtype dtype, const char *all, int64_t at, bool is_descending) {
    uint64_t sign = (uint64_t)1 << (8 * dtype.size - 1), greatest = sign | (sign - 1);
    uint64_t key = dtype.size == 8   ? ((const uint64_t *)all)[at]
                   : dtype.size == 4 ? ((const uint32_t *)all)[at]
                   : dtype.size == 2 ? ((const uint16_t *)all)[at]
                                     : ((const uint8_t *)all)[at];
    if (dtype.infinity) {
        uint64_t magnitude = key & (sign - 1);
        if (magnitude > dtype.infinity) return greatest;
        key = key & sign ? sign - magnitude : sign + magnitude;
    } else if (dtype.is_signed) {
        key ^= sign;
    }
    return is_descending ? greatest - key : key;
}

struct fusile_entry {
    uint64_t key;
    int64_t position;
};

enum { FUSILE_FEW_KEYS = 48, FUSILE_NANOSECONDS_A_KEY = 20 };

/* A stable sort of `len` entries, which are followed by room for as many. Returns where they end up. */
static struct fusile_entry *fusile_order(struct fusile_entry *from, int64_t len, int key_bytes) {
    struct fusile_entry *to = from + len;
    if (len <= FUSILE_FEW_KEYS) {
        for (int64_t done = 0, at; done < len; done++) {
            for (at = done; at > 0 && to[at - 1].key > from[done].key; at--) to[at] = to[at - 1];
            to[at] = from[done];
        }
        return to;
    }
    for (int shift = 0; shift < 8 * key_bytes; shift += 8) {
        int64_t starts[257] = {0};
        for (int64_t at = 0; at < len; at++) starts[1 + (from[at].key >> shift & 255)]++;
        if (starts[1 + (from[0].key >> shift & 255)] == len) continue;
        for (int digit = 0; digit < 256; digit++) starts[digit + 1] += starts[digit];
        for (int64_t at = 0; at < len; at++) to[starts[from[at].key >> shift & 255]++] = from[at];
        struct fusile_entry *spent = from;
        from = to, to = spent;
    }
    return from;
}

static bool fusile_sort(const struct fusile_job *job);

static void fusile_sort_rows(const void *context, char *scratch, int64_t first, int64_t end) {
    const struct fusile_job *job = context;
    const struct fusile_dtype dtype = job->routine->dtype;
    const int64_t *numbers = job->routine->numbers, len = numbers[1], kept = numbers[2];
    for (int64_t row = first; row < end; row++) {
        const char *elements = job->operands[0] + row * len * dtype.size;
        struct fusile_entry *entries = (struct fusile_entry *)scratch;
        for (int64_t at = 0; at < len; at++)
            entries[at] = (struct fusile_entry){fusile_key(dtype, elements, at, numbers[3]), at};
        entries = fusile_order(entries, len, dtype.size);
        if (job->routine->run != fusile_sort) {
            for (int64_t at = 0; at < kept; at++) ((int64_t *)job->result)[row * kept + at] = entries[at].position;
            continue;
        }
        /* The result may be in the operand's buffer, so all is read before any is written. */
        for (int64_t at = 0; at < len; at++)
            memcpy(&entries[at].key, elements + entries[at].position * dtype.size, dtype.size);
        for (int64_t at = 0; at < len; at++)
            memcpy(job->result + (row * len + at) * dtype.size, &entries[at].key, dtype.size);
    }
}

/* The numbers are the rows, their length, how many of each are kept, and whether the greatest come first. */
static bool fusile_argsort(const struct fusile_job *job) {
    int64_t rows = job->routine->numbers[0], len = job->routine->numbers[1];
    return fusile_share((struct fusile_loop){
        fusile_sort_rows, job, rows, 1, 2 * len * sizeof(struct fusile_entry), rows * len * FUSILE_NANOSECONDS_A_KEY});
}

static bool fusile_sort(const struct fusile_job *job) { return fusile_argsort(job); }

static void fusile_search_some(const void *context, char *scratch, int64_t first, int64_t end) {
    const struct fusile_job *job = context;
    const struct fusile_dtype dtype = job->routine->dtype;
    const int64_t *numbers = job->routine->numbers;
    for (int64_t at = first; at < end; at++) {
        uint64_t query = fusile_key(dtype, job->operands[1], at, false);
        int64_t low = 0, high = numbers[1];
        while (low < high) {
            int64_t middle = low + (high - low) / 2;
            uint64_t key = fusile_key(dtype, job->operands[0], middle, false);
            if (key < query || (numbers[3] && key == query)) low = middle + 1;
            else high = middle;
        }
        ((int64_t *)job->result)[at] = low;
    }
}

/* The numbers are the queries, the sorted elements, nothing, and whether equal ones count. */
static bool fusile_search(const struct fusile_job *job) {
    int64_t queries = job->routine->numbers[0];
    return fusile_share((struct fusile_loop){fusile_search_some, job, queries, 8, 0, queries * FUSILE_NANOSECONDS_A_KEY});
}

/* The numbers are the indices, the target's rows, the reals in one, and whether one row of values serves all. */
#define FUSILE_SCATTER(name, type, merged)                                                   \
    static bool fusile_##name##_##type(const struct fusile_job *job) {                       \
        const int64_t *numbers = job->routine->numbers, rows = numbers[1], width = numbers[2]; \
        if (job->result != job->operands[0]) memcpy(job->result, job->operands[0], rows * width * sizeof(type)); \
        for (int64_t at = 0; at < numbers[0]; at++) {                                        \
            int64_t index = ((const int64_t *)job->operands[1])[at];                         \
            type *row = (type *)job->result + (index < 0 ? index + rows : index) * width;    \
            const type *values = (const type *)job->operands[2] + (numbers[3] ? 0 : at * width); \
            for (int64_t column = 0; column < width; column++) {                             \
                type old = row[column], new = values[column];                                \
                row[column] = merged;                                                        \
            }                                                                                \
        }                                                                                    \
        return true;                                                                         \
    }

#define FUSILE_SCATTERS(type)                                    \
    FUSILE_SCATTER(put, type, new)                               \
    FUSILE_SCATTER(add, type, old + new)                         \
    FUSILE_SCATTER(min, type, new < old || new != new ? new : old) \
    FUSILE_SCATTER(max, type, new > old || new != new ? new : old)

FUSILE_SCATTERS(float)
FUSILE_SCATTERS(double)
FUSILE_SCATTERS(int8_t)
FUSILE_SCATTERS(int16_t)
FUSILE_SCATTERS(int32_t)
FUSILE_SCATTERS(int64_t)
FUSILE_SCATTERS(uint8_t)
FUSILE_SCATTERS(uint16_t)
FUSILE_SCATTERS(uint32_t)
FUSILE_SCATTERS(uint64_t)
