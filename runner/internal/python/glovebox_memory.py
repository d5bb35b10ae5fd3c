"""Rearranges a template's memory, so that its forks take fewer page faults."""

import ctypes
import gc
import os
import sys

from glovebox_fork import check_result

# In these versions, an object starts with a 32-bit reference count for which this value means immortal (PEP 683).
HAS_KNOWN_LAYOUT = sys.version_info[:2] in ((3, 12), (3, 13)) and "t" not in sys.abiflags
IMMORTAL_REFERENCE_COUNT = 0xFFFFFFFF

POOL_BYTES = 16 * 1024
NEW_POOL_BLOCK_COUNT = 3  # The loop that fills a pool has objects of its own in it.
MAX_FILLED_BYTES = 16 << 20  # For each size.
OBJECT_SIZES = range(16, 513, 16)
CHUNK_SIZES = (256 * 1024, 16 * 1024, *range(1032, 0, -16))

HUGE_PAGE_BYTES = 2 << 20
HEAP_RESERVE_BYTES = 5 * HUGE_PAGE_BYTES
HEAP_SLACK_BYTES = 256 * 1024  # Enough for a small job, which would not gain from clearing a huge page.
MADV_HUGEPAGE = 14
MADV_POPULATE_WRITE = 23
MADV_COLLAPSE = 25
PROT_READ = 1
PROT_WRITE = 2
PROT_READ_WRITE = 3
PROT_READ_EXEC = 5
READ_ONLY_PROTECTIONS = {b"r--p": PROT_READ, b"r-xp": PROT_READ_EXEC}
MAP_PRIVATE_ANONYMOUS = 0x22
MREMAP_TO_FIXED_ADDRESS = 3


SizeFunction = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t)


class MallocInfo(ctypes.Structure):
    _fields_ = [("other_fields", ctypes.c_size_t * 9), ("top_chunk_bytes", ctypes.c_size_t)]


def optimize_for_fork(libc: ctypes.CDLL) -> None:
    if HAS_KNOWN_LAYOUT:
        make_objects_immortal()
    fill_free_blocks(libc)
    # Huge pages are faster to fork and to free. A kernel without them rejects the advice.
    for start, end, permissions, inode in list_mappings():
        if permissions == b"rw-p" and inode == 0:
            libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), MADV_COLLAPSE)
    start, end = find_interpreter_code()
    if start < end:
        replace_with_huge_pages(libc, start, end - start)
    share_file_page_tables(libc)
    if is_glibc(libc):
        reserve_huge_heap(libc)


def make_objects_immortal() -> None:
    """Stops the reference counting of all objects, which would make each fork copy the pages that they are in."""
    code_type = type(make_objects_immortal.__code__)
    candidates = gc.get_objects()
    while candidates:
        instance = candidates.pop()
        if sys.getrefcount(instance) >= IMMORTAL_REFERENCE_COUNT:
            continue
        ctypes.c_uint32.from_address(id(instance)).value = IMMORTAL_REFERENCE_COUNT
        candidates += gc.get_referents(instance)
        if issubclass(type(instance), dict):  # The collector traverses neither string keys nor code.
            candidates += dict.keys(instance)
        elif type(instance) is code_type:
            candidates += (instance.co_consts, instance.co_names, instance.co_varnames, instance.co_filename,
                           instance.co_name, instance.co_qualname)


def is_glibc(libc: ctypes.CDLL) -> bool:
    return hasattr(libc, "mallinfo2")


def fill_free_blocks(libc: ctypes.CDLL) -> None:
    """Allocates the gaps between existing objects, so that new objects are not spread over their pages."""
    if HAS_KNOWN_LAYOUT and os.environ.get("PYTHONMALLOC", "default") == "default":
        fill_object_pools()
    if is_glibc(libc):
        fill_malloc_heap(libc)


def fill_object_pools() -> None:
    allocate = SizeFunction(("PyObject_Malloc", ctypes.pythonapi))
    for size in OBJECT_SIZES:
        for _ in range(MAX_FILLED_BYTES // size):
            address = allocate(size)
            # A pool starts with the number of its allocated blocks.
            if not address or ctypes.c_uint32.from_address(address & -POOL_BYTES).value <= NEW_POOL_BLOCK_COUNT:
                break


def fill_malloc_heap(libc: ctypes.CDLL) -> None:
    allocate = SizeFunction(("malloc", libc))
    top_chunk = find_top_chunk(libc)
    for size in CHUNK_SIZES:
        for _ in range(MAX_FILLED_BYTES // size):
            if not 0 < allocate(size) < top_chunk:
                break


def find_top_chunk(libc: ctypes.CDLL) -> int:
    """Returns the address of the unused space at the end of glibc's heap."""
    return int(SizeFunction(("sbrk", libc))(0) - ctypes.PYFUNCTYPE(MallocInfo)(("mallinfo2", libc))().top_chunk_bytes)


def reserve_huge_heap(libc: ctypes.CDLL) -> None:
    """Makes glibc's allocations after HEAP_SLACK_BYTES use untouched huge pages, which take one fault each."""
    allocate, free = SizeFunction(("malloc", libc)), SizeFunction(("free", libc))
    free(allocate(HEAP_RESERVE_BYTES + HUGE_PAGE_BYTES))  # It raises the size from which malloc uses mmap.
    libc.malloc_trim(0)
    allocate((-find_top_chunk(libc) - HEAP_SLACK_BYTES) % HUGE_PAGE_BYTES)
    address = allocate(HEAP_RESERVE_BYTES)
    libc.madvise(ctypes.c_void_p(align_up(address)), HEAP_RESERVE_BYTES - HUGE_PAGE_BYTES, MADV_HUGEPAGE)
    free(address)


def list_mappings() -> list[tuple[int, int, bytes, int]]:
    """Returns the start, end, permissions and inode of each mapping, in order of address."""
    with open("/proc/self/maps", "rb") as maps:
        rows = [line.replace(b"-", b" ", 1).split() for line in maps]
    return [(int(row[0], 16), int(row[1], 16), row[2], int(row[5])) for row in rows]


def share_file_page_tables(libc: ctypes.CDLL) -> None:
    """Copies one page of each read-only file mapping, which makes a fork inherit the mapping's page tables."""
    for start, end, permissions, inode in list_mappings():
        if inode != 0 and (protection := READ_ONLY_PROTECTIONS.get(permissions)):
            address, size = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
            if libc.mprotect(address, size, protection | PROT_WRITE) == 0:
                libc.madvise(address, 1, MADV_POPULATE_WRITE)
                check_result(libc.mprotect(address, size, protection))


def find_interpreter_code() -> tuple[int, int]:
    """Returns the range of the whole huge pages in the interpreter's code and the read-only data next to it."""
    address = ctypes.cast(ctypes.pythonapi.Py_Exit, ctypes.c_void_p).value or 0
    range_start = range_end = 0
    for start, end, permissions, inode in list_mappings():
        if inode == 0 or permissions not in (b"r--p", b"r-xp"):
            continue
        if start != range_end:
            if range_end > address:
                break
            range_start = start
        range_end = end
    return align_up(range_start), range_end - range_end % HUGE_PAGE_BYTES


def align_up(address: int) -> int:
    return address + -address % HUGE_PAGE_BYTES


def replace_with_huge_pages(libc: ctypes.CDLL, address: int, byte_count: int) -> None:
    """Moves a copy over read-only code. A fork inherits the page tables of anonymous memory, but not of a file."""
    size = ctypes.c_size_t(byte_count)
    libc.mmap.restype = ctypes.c_ssize_t
    mapping = libc.mmap(
        None, ctypes.c_size_t(byte_count + HUGE_PAGE_BYTES), PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS, -1, None)
    copy = ctypes.c_void_p(align_up(mapping))
    if mapping != -1 and libc.madvise(copy, size, MADV_HUGEPAGE) == 0:
        ctypes.memmove(copy, address, byte_count)
        if libc.mprotect(copy, size, PROT_READ_EXEC) == 0:
            libc.mremap(copy, size, size, MREMAP_TO_FIXED_ADDRESS, ctypes.c_void_p(address))
