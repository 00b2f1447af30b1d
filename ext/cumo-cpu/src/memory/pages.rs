//! Pages from the system.

use std::ptr;

/// The system is asked for whole huge pages, and gets whole ones back.
pub const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Ruby turns huge pages off for its whole process, to keep its heap small. This lets in those that are asked for.
pub fn allow_huge_pages() {
    #[cfg(target_os = "linux")]
    {
        /// `PR_THP_DISABLE_EXCEPT_ADVISED`, since Linux 6.18.
        const EXCEPT_ADVISED: libc::c_ulong = 2;
        let disable = |is_disabled: bool, flags: libc::c_ulong| {
            let (setting, unused): (libc::c_ulong, libc::c_ulong) = (is_disabled.into(), 0);
            // SAFETY: it takes no pointers, and changes only the size of later pages.
            unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, setting, flags, unused, unused) == 0 }
        };
        let system_waits_for_advice = || {
            std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled")
                .is_ok_and(|modes| modes.contains("[madvise]"))
        };
        if !disable(true, EXCEPT_ADVISED) && system_waits_for_advice() {
            disable(false, 0);
        }
    }
}

/// New pages that start on a huge one.
pub fn map(bytes: usize) -> Option<usize> {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: a new anonymous mapping disturbs nothing, and only its own ends are unmapped.
    unsafe {
        let mapped = libc::mmap(ptr::null_mut(), bytes.checked_add(HUGE_PAGE_BYTES)?, protection, flags, -1, 0);
        if mapped == libc::MAP_FAILED {
            return None;
        }
        // The upper end is kept, since that is where the last mapping is likely to begin.
        let start = (mapped as usize / HUGE_PAGE_BYTES + 1) * HUGE_PAGE_BYTES;
        libc::munmap(mapped, start - mapped as usize);
        libc::munmap((start + bytes) as *mut _, mapped as usize + HUGE_PAGE_BYTES - start);
        // The advice may be refused, which costs only time.
        #[cfg(target_os = "linux")]
        libc::madvise(start as *mut _, bytes, libc::MADV_HUGEPAGE);
        Some(start)
    }
}
