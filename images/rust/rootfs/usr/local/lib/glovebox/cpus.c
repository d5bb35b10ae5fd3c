/* Linked into every Rust program. available_parallelism cannot read the job's
   CPU limit, and counts the processors that sched_getaffinity reports. */
#include "support.h"

#include <errno.h>
#include <sched.h>

__attribute__((weak)) int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    long mask_size = invoke_syscall(SYS_sched_getaffinity, pid, size, (long)set);
    if (mask_size < 0) {
        errno = -mask_size;
        return -1;
    }
    int remaining_cpus = get_cpu_limit();
    for (size_t cpu = 0; cpu < 8 * size; cpu++) {
        int is_available = cpu < 8 * (size_t)mask_size && CPU_ISSET_S(cpu, size, set) && remaining_cpus-- > 0;
        if (!is_available) CPU_CLR_S(cpu, size, set);
    }
    return 0;
}
