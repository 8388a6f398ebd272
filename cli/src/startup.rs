//! Tuning for a process that lives a few milliseconds, on Linux with glibc.

// With the unwinder linked in, the loader has one shared library fewer to map.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

/// Moves the heap onto huge pages. A typical file would otherwise fault in 600 small ones.
pub fn prepare_heap() {
    const HUGE_PAGE: usize = 2 << 20;
    /// The most that glibc can be told to take from the heap in one block.
    const LARGEST_BLOCK: i32 = 32 << 20;
    /// glibc's default for the number of blocks that it maps one by one.
    const MAPPED_BLOCKS: i32 = 1 << 16;
    /// Only addresses: a page is taken when it is first used.
    const RESERVED: usize = 128 * HUGE_PAGE;
    /// Further heaps have small pages, which cost a few threads more than waiting for each other does.
    const CORES_PER_HEAP: u32 = 4;
    let cores = rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count());
    // SAFETY: the process has one thread, and the advice covers only the block allocated here.
    // None of these calls changes what memory holds, so their failure only costs time.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, cores.div_ceil(CORES_PER_HEAP) as i32);
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_BLOCK);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * RESERVED as i32);
        libc::mallopt(libc::M_MMAP_MAX, 0);
        let block = libc::malloc(RESERVED);
        libc::mallopt(libc::M_MMAP_MAX, MAPPED_BLOCKS);
        if block.is_null() {
            return;
        }
        let lead = block.align_offset(HUGE_PAGE);
        libc::madvise(block.byte_add(lead), RESERVED - HUGE_PAGE, libc::MADV_HUGEPAGE);
        // Keeping the part before the first huge page makes later blocks start there.
        std::hint::black_box(libc::realloc(block, lead.max(1)));
    }
}

/// The progress bar's one call into the system's maths library, which every run would have to load.
#[unsafe(no_mangle)]
extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    libm::pow(base, exponent)
}
