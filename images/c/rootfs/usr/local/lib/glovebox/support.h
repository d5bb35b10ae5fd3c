/* Helpers for the objects that are linked into every program. A program may define any unreserved
   name, such as write or getenv, so those objects reference only symbols that start with an underscore. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

/* Returns the result of the syscall, or a negated errno. */
static inline long invoke_syscall(long number, long first, long second, long third) {
#if defined(__x86_64__)
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second, x2 __asm__("x2") = third;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
#endif
}

/* Returns the job's CPU limit, which the profile stores in OMP_NUM_THREADS, or 1 if that is unset. */
static inline int get_cpu_limit(void) {
    for (char **variable = __environ; variable && *variable; variable++) {
        const char *prefix = "OMP_NUM_THREADS=", *text = *variable;
        while (*prefix && *prefix == *text) prefix++, text++;
        if (*prefix) continue;
        int count = 0;
        for (; *text >= '0' && *text <= '9' && count < 1 << 20; text++) count = 10 * count + *text - '0';
        return count ? count : 1;
    }
    return 1;
}
