/* Linked into every C and C++ program. */
#include "support.h"

#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

/* glibc's reserved names for stdout, fflush and sigaction. */
extern FILE stdout_file __asm__("_IO_2_1_stdout_");
extern int flush_file(FILE *) __asm__("_IO_fflush");
extern int set_signal_action(int, const struct sigaction *, struct sigaction *) __asm__("__sigaction");
/* std::cout and std::ostream::flush, which are null unless the program uses the C++ library. */
extern char cout_stream __asm__("_ZSt4cout") __attribute__((weak));
extern void flush_stream(void *) __asm__("_ZNSo5flushEv") __attribute__((weak));

/* std::thread::hardware_concurrency calls get_nprocs, whose glibc version counts the host's cores. */
__attribute__((weak)) int get_nprocs(void) { return get_cpu_limit(); }

/* If the signal arrived as a write to stdout returned, returns the address after the last byte
   written, and otherwise NULL. The caller of write has not yet removed those bytes from its buffer. */
static const char *find_end_of_interrupted_write(const mcontext_t *cpu) {
#if defined(__x86_64__)
    const greg_t *regs = cpu->gregs;
    const unsigned char *next = (const unsigned char *)regs[REG_RIP];
    /* The syscall instruction is 0f 05, and stores its return address in RCX. */
    int is_write = regs[REG_RCX] == regs[REG_RIP] && regs[REG_RDI] == STDOUT_FILENO && next[-2] == 0x0f &&
                   next[-1] == 0x05;
    long buffer = regs[REG_RSI], result = regs[REG_RAX];
#elif defined(__aarch64__)
    const unsigned svc_instruction = 0xd4000001;
    int is_write = (cpu->regs[8] == SYS_write || cpu->regs[8] == SYS_writev) &&
                   ((const unsigned *)cpu->pc)[-1] == svc_instruction;
    long buffer = cpu->regs[1], result = cpu->regs[0];
#endif
    return is_write ? (const char *)buffer + (result > 0 ? result : 0) : NULL;
}

/* Writes the part of the stdout buffer that starts at `next`. */
static void write_buffer_remainder(const char *next) {
    long count = 1;
    for (; count > 0 && next < stdout_file._IO_write_ptr; next += count) {
        count = invoke_syscall(SYS_write, STDOUT_FILENO, (long)next, stdout_file._IO_write_ptr - next);
    }
}

/* Flushing is not async-signal-safe, but SIGKILL follows shortly even if this handler hangs. */
static void flush_and_reraise_signal(int signal_number, siginfo_t *info, void *context) {
    (void)info;
    const char *write_end = find_end_of_interrupted_write(&((ucontext_t *)context)->uc_mcontext);
    if (write_end && write_end >= stdout_file._IO_write_base && write_end <= stdout_file._IO_write_ptr) {
        write_buffer_remainder(write_end);
    } else {
        flush_file(&stdout_file);
    }
    /* The buffer of cout is opaque, so after an interrupted write a flush could duplicate output. */
    if (!write_end && &cout_stream && flush_stream) flush_stream(&cout_stream);
    invoke_syscall(SYS_kill, invoke_syscall(SYS_getpid, 0, 0, 0), signal_number, 0);
}

/* The sandbox sends SIGXCPU at the time limit; the handler flushes buffered output. */
__attribute__((constructor(101))) static void install_timeout_handler(void) {
    static struct sigaction action;
    action.sa_sigaction = flush_and_reraise_signal;
    action.sa_flags = SA_SIGINFO | SA_RESETHAND;
    set_signal_action(SIGXCPU, &action, NULL);
}
