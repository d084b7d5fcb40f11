// A FUSE mount that passes everything on to a folder, with the flaws that its options name.
// shortcomings.h, incoherence.h and latency.h have more.
//
//   quirkfs -f -o source=FOLDER[,OPTION...] MOUNT
//
//   caches                   leaves what it reads in the source's page cache, out of its users' sight
//   owner=UID                shows every file as this user's, and lets anybody use it
//   lookup_ms=T              a look-up takes this long, and the kernel remembers it for an hour
//   speed=BYTES              reads and writes together move no more in a second
//   slow_every=N,slow_ms=T   every Nth transfer takes this long
//   hang_at=N,hang_ms=T      from the Nth transfer on, none ends for this long
//   removal_ms=T             unlink and rmdir take this long
//   zeros                    reads return zeros
//   shift_reads=BYTES        reads return the bytes from this much further on
//   bad_at=OFFSET            reads that include this offset fail
//   drops_writes             a write only makes the file longer
//   takes_no_space           the same, and the new part is a hole
//   drops_overwrites         a write over data that is there does nothing
//   drops_renames            a rename does nothing
//   drops_removals           unlink and rmdir do nothing
//   short_listings           a listing leaves out every second name
//   only=TEXT                confines those from `slow_every` on to paths that contain it
#define _GNU_SOURCE
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
// What `speed` lets a transfer make up for a late wake-up. It is the only credit that rest earns.
#define SLACK (2 * MILLISECOND)

static struct options {
    char *source, *only;
    int caches, zeros;
    int drops_writes, takes_no_space, drops_overwrites, drops_renames, drops_removals, short_listings;
    unsigned shift_reads, bad_at;
    unsigned owner, lookup_ms, speed, slow_every, slow_ms, hang_at, hang_ms, removal_ms;
} options;

#define OPTION(pattern, field) {pattern, offsetof(struct options, field), 1}
static const struct fuse_opt known_options[] = {
    OPTION("source=%s", source),
    OPTION("only=%s", only),
    OPTION("caches", caches),
    OPTION("zeros", zeros),
    OPTION("shift_reads=%u", shift_reads),
    OPTION("bad_at=%u", bad_at),
    OPTION("drops_writes", drops_writes),
    OPTION("takes_no_space", takes_no_space),
    OPTION("drops_overwrites", drops_overwrites),
    OPTION("drops_renames", drops_renames),
    OPTION("drops_removals", drops_removals),
    OPTION("short_listings", short_listings),
    OPTION("owner=%u", owner),
    OPTION("lookup_ms=%u", lookup_ms),
    OPTION("speed=%u", speed),
    OPTION("slow_every=%u", slow_every),
    OPTION("slow_ms=%u", slow_ms),
    OPTION("hang_at=%u", hang_at),
    OPTION("hang_ms=%u", hang_ms),
    OPTION("removal_ms=%u", removal_ms),
    FUSE_OPT_END,
};

static int source;

static const char *relative(const char *path) { return path[1] ? path + 1 : "."; }

static int outcome(ssize_t returned) { return returned < 0 ? -errno : (int)returned; }

static int64_t later(int64_t one, int64_t other) { return one > other ? one : other; }

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void sleep_until(int64_t moment) {
    struct timespec time = {moment / SECOND, moment % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) {}
}

static int is_affected(const char *path) { return !options.only || (path && strstr(path, options.only)); }

static void delay_transfer(const char *path, size_t size) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int64_t transfers, busy_until, hangs_until;

    pthread_mutex_lock(&lock);
    int64_t began = now(), end = began;
    if (options.speed) {
        end = busy_until = later(busy_until, began - SLACK) + (int64_t)size * SECOND / options.speed;
    }
    if (is_affected(path)) {
        if (++transfers == options.hang_at) hangs_until = began + options.hang_ms * MILLISECOND;
        if (options.slow_every && transfers % options.slow_every == 0) end += options.slow_ms * MILLISECOND;
        end = later(end, hangs_until);
    }
    pthread_mutex_unlock(&lock);
    if (end > began) sleep_until(end);
}

static void *quirk_init(struct fuse_conn_info *connection, struct fuse_config *config) {
    (void)connection;
    config->hard_remove = 1;
    config->entry_timeout = config->attr_timeout = options.lookup_ms ? 3600 : 0;
    // The kernel's page cache would let transfers past the limit.
    config->direct_io = options.speed != 0;
    config->set_uid = config->set_gid = options.owner != 0;
    config->uid = config->gid = options.owner;
    return NULL;
}

static int quirk_getattr(const char *path, struct stat *status, struct fuse_file_info *file) {
    if (file) return outcome(fstat(file->fh, status));
    if (options.lookup_ms) sleep_until(now() + options.lookup_ms * MILLISECOND);
    return outcome(fstatat(source, relative(path), status, AT_SYMLINK_NOFOLLOW));
}

static int quirk_readdir(const char *path, void *names, fuse_fill_dir_t add, off_t offset,
                         struct fuse_file_info *file, enum fuse_readdir_flags flags) {
    (void)offset, (void)file, (void)flags;
    int descriptor = openat(source, relative(path), O_RDONLY | O_DIRECTORY);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder) return -errno;
    unsigned count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (options.short_listings && is_affected(path) && entry->d_name[0] != '.' && count++ % 2) continue;
        add(names, entry->d_name, &(struct stat){.st_mode = DTTOIF(entry->d_type)}, 0, 0);
    }
    return outcome(closedir(folder));
}

// What it makes belongs to the caller, as far as the source lets root give it away.
static int hand_over(const char *path) {
    struct fuse_context *caller = fuse_get_context();
    return outcome(fchownat(source, relative(path), caller->uid, caller->gid, 0));
}

static int quirk_mkdir(const char *path, mode_t mode) {
    return mkdirat(source, relative(path), mode) ? -errno : hand_over(path);
}

static int quirk_create(const char *path, mode_t mode, struct fuse_file_info *file) {
    int descriptor = openat(source, relative(path), file->flags & ~O_DIRECT, mode);
    if (descriptor < 0) return -errno;
    file->fh = descriptor;
    return file->flags & O_CREAT ? hand_over(path) : 0;
}

static int quirk_open(const char *path, struct fuse_file_info *file) {
    int failure = quirk_create(path, 0, file);
    if (!failure && !options.caches) posix_fadvise(file->fh, 0, 0, POSIX_FADV_DONTNEED);
    return failure;
}

static int quirk_read(const char *path, char *data, size_t size, off_t offset, struct fuse_file_info *file) {
    delay_transfer(path, size);
    if (is_affected(path)) {
        if (options.bad_at && offset <= options.bad_at && options.bad_at < offset + size) return -EIO;
        offset += options.shift_reads;
    }
    int length = outcome(pread(file->fh, data, size, offset));
    if (length > 0 && options.zeros && is_affected(path)) memset(data, 0, length);
    return length;
}

static int quirk_write(const char *path, const char *data, size_t size, off_t offset, struct fuse_file_info *file) {
    delay_transfer(path, size);
    if (is_affected(path)) {
        if (options.drops_writes) return posix_fallocate(file->fh, offset, size) ? -EIO : (int)size;
        if (options.takes_no_space)
            return lseek(file->fh, 0, SEEK_END) < offset + (off_t)size && ftruncate(file->fh, offset + size) ? -EIO : (int)size;
        if (options.drops_overwrites && lseek(file->fh, offset, SEEK_HOLE) > offset) return size;
    }
    return outcome(pwrite(file->fh, data, size, offset));
}

static int quirk_truncate(const char *path, off_t size, struct fuse_file_info *file) {
    if (file) return outcome(ftruncate(file->fh, size));
    int descriptor = openat(source, relative(path), O_WRONLY);
    if (descriptor < 0) return -errno;
    int failure = outcome(ftruncate(descriptor, size));
    close(descriptor);
    return failure;
}

static int quirk_fsync(const char *path, int data_only, struct fuse_file_info *file) {
    (void)path, (void)data_only;
    return outcome(fsync(file->fh));
}

static int quirk_release(const char *path, struct fuse_file_info *file) {
    (void)path;
    return outcome(close(file->fh));
}

static int quirk_utimens(const char *path, const struct timespec times[2], struct fuse_file_info *file) {
    return outcome(file ? futimens(file->fh, times) : utimensat(source, relative(path), times, 0));
}

static int quirk_rename(const char *from, const char *to, unsigned flags) {
    if (options.drops_renames && is_affected(from)) return 0;
    return outcome(renameat2(source, relative(from), source, relative(to), flags));
}

static int remove_name(const char *path, int flags) {
    if (options.removal_ms && is_affected(path)) sleep_until(now() + options.removal_ms * MILLISECOND);
    return options.drops_removals && is_affected(path) ? 0 : outcome(unlinkat(source, relative(path), flags));
}

static int quirk_unlink(const char *path) { return remove_name(path, 0); }

static int quirk_rmdir(const char *path) { return remove_name(path, AT_REMOVEDIR); }

static int quirk_statfs(const char *path, struct statvfs *space) {
    (void)path;
    return outcome(fstatvfs(source, space));
}

static const struct fuse_operations operations = {
    .init = quirk_init,
    .getattr = quirk_getattr,
    .readdir = quirk_readdir,
    .mkdir = quirk_mkdir,
    .create = quirk_create,
    .open = quirk_open,
    .read = quirk_read,
    .write = quirk_write,
    .truncate = quirk_truncate,
    .fsync = quirk_fsync,
    .release = quirk_release,
    .utimens = quirk_utimens,
    .rename = quirk_rename,
    .unlink = quirk_unlink,
    .rmdir = quirk_rmdir,
    .statfs = quirk_statfs,
};

#include "incoherence.h"
#include "latency.h"
#include "shortcomings.h"

int main(int count, char **words) {
    struct fuse_args arguments = FUSE_ARGS_INIT(count, words);
    if (fuse_opt_parse(&arguments, &options, known_options, NULL)) return 2;
    if (fuse_opt_parse(&arguments, &lacks, known_shortcomings, NULL)) return 2;
    if (fuse_opt_parse(&arguments, &incoherence, known_incoherence, NULL)) return 2;
    if (fuse_opt_parse(&arguments, &latency, known_latencies, NULL)) return 2;
    if (!options.source || (source = open(options.source, O_RDONLY | O_DIRECTORY)) < 0) {
        fputs("quirkfs: -o source=FOLDER must name a folder\n", stderr);
        return 2;
    }
    struct fuse_operations all = with_latency(with_incoherence(with_shortcomings(operations)));
    return fuse_main(arguments.argc, arguments.argv, &all, NULL);
}
