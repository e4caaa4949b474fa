// Preloaded, it shows a process the files about its cgroup that lie under ROOT.

#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *moved(const char *path, char *room) {
    // Rust asks about a null path, to see whether there is a `statx`.
    if (!path) return path;
    if (strcmp(path, "/proc/self/cgroup") && strstr(path, "/sys/fs/cgroup") != path) return path;
    snprintf(room, PATH_MAX, ROOT "%s", path);
    return room;
}

int open64(const char *path, int flags, ...) {
    char room[PATH_MAX];
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    return syscall(SYS_openat, AT_FDCWD, moved(path, room), flags, mode);
}

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *facts) {
    char room[PATH_MAX];
    return syscall(SYS_statx, folder, moved(path, room), flags, mask, facts);
}
