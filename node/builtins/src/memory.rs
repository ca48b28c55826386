//! What the operating system says of this process's memory.

use std::fs;

/// The bytes that the whole OS process has in RAM. Only Linux tells.
pub fn resident_memory() -> Option<u64> {
    // The file has the program's name in it, which need not be UTF-8.
    let status = fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(size.strip_suffix("kB")?.trim().parse::<u64>().ok()? * 1024)
}
