#include "component/host_limits.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "os/file.h"

#define MEMBERSHIP "/proc/self/cgroup"
#define ROOT "/sys/fs/cgroup"

/* Reads one limit from a cgroup's folder; 0 for none. */
typedef uint64_t limit_reader(const char *folder);

/* The number in a file's field, counted from 0; 0 if it is anything else, such as "max" or -1. */
static uint64_t read_number(const char *folder, const char *name, int position)
{
    char path[PATH_MAX + 32];
    SCOPED_BUFFER(text, 8 * KIB, NULL);
    struct error ignored;
    struct slice field = {0};
    uint64_t number = 0;

    snprintf(path, sizeof path, "%s/%s", folder, name);
    struct slice rest =
        file_read(path, &text, &ignored) == STATUS_OK ? slice_trim(buffer_slice(&text)) : SLICE("");
    while (position-- >= 0 && slice_next_field(&rest, ' ', &field)) {
    }
    return slice_to_u64(field, &number) ? number : 0;
}

static uint64_t read_memory(const char *folder)
{
    uint64_t limit = read_number(folder, "memory.max", 0);
    return limit != 0 ? limit : read_number(folder, "memory.limit_in_bytes", 0);
}

static uint64_t read_cpus(const char *folder)
{
    uint64_t quota = read_number(folder, "cpu.max", 0);
    uint64_t period = quota != 0 ? read_number(folder, "cpu.max", 1)
                                 : read_number(folder, "cpu.cfs_period_us", 0);

    quota = quota != 0 ? quota : read_number(folder, "cpu.cfs_quota_us", 0);
    return period != 0 ? (quota + period - 1) / period : 0;
}

/* A limit may be on any ancestor; and in a container, the root may be the cgroup itself. */
static uint64_t lowest_on_path(const char *root, struct slice controllers, struct slice path,
                               limit_reader *read, uint64_t lowest)
{
    char folder[PATH_MAX];
    struct slice last;

    for (bool more = true; more; more = slice_cut_last(path, '/', &path, &last)) {
        snprintf(folder, sizeof folder, "%s/" SLICE_FMT SLICE_FMT, root, SLICE_ARG(controllers),
                 SLICE_ARG(path));
        uint64_t limit = read(folder);
        lowest = limit != 0 && (lowest == 0 || limit < lowest) ? limit : lowest;
    }
    return lowest;
}

/* Each line is ID:CONTROLLERS:PATH, without controllers in version 2. */
static uint64_t lowest_limit(const char *membership, const char *root, const char *controller,
                             limit_reader *read)
{
    SCOPED_BUFFER(text, 64 * KIB, NULL);
    struct error ignored;
    uint64_t lowest = 0;

    struct slice rest =
        file_read(membership, &text, &ignored) == STATUS_OK ? buffer_slice(&text) : SLICE("");
    for (struct slice line, id, controllers; slice_next_field(&rest, '\n', &line);) {
        if (slice_cut(line, ':', &id, &line) && slice_cut(line, ':', &controllers, &line) &&
            (controllers.len == 0 || slice_contains(controllers, controller))) {
            lowest = lowest_on_path(root, controllers, line, read, lowest);
        }
    }
    return lowest;
}

size_t cgroup_memory_limit(const char *membership, const char *root)
{
    return (size_t)lowest_limit(membership, root, "memory", read_memory);
}

unsigned cgroup_cpu_limit(const char *membership, const char *root)
{
    uint64_t cpus = lowest_limit(membership, root, "cpu", read_cpus);
    return (unsigned)MIN(cpus, UINT_MAX);
}

size_t host_memory(void)
{
    size_t machine = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    size_t limit = cgroup_memory_limit(MEMBERSHIP, ROOT);

    return limit != 0 && limit < machine ? limit : machine;
}

unsigned host_cpus(void)
{
    cpu_set_t set;
    unsigned cpus = sched_getaffinity(0, sizeof set, &set) == 0 ? (unsigned)CPU_COUNT(&set) : 1;
    unsigned limit = cgroup_cpu_limit(MEMBERSHIP, ROOT);

    return limit != 0 && limit < cpus ? limit : cpus;
}
