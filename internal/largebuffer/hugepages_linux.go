package largebuffer

import "syscall"

// adviseHugePages makes filling buffer cost one page fault per 2 MiB, where the kernel supports that.
func adviseHugePages(buffer []byte) { _ = syscall.Madvise(buffer, syscall.MADV_HUGEPAGE) }
