//! How much more memory the process may take. Only Linux tells, so elsewhere there is no known limit.

use std::fs::read_to_string;

/// A container's limit, under cgroup v2 and v1.
const CONTAINER_LIMITS: [&str; 2] =
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];

/// The allocator takes memory in arenas of this size, and later in multiples of it. `.cargo/config.toml` sets it.
const ARENA: usize = 64 << 20;

pub fn left() -> Option<usize> {
    let (limits, status) =
        (read_to_string("/proc/self/limits").ok()?, read_to_string("/proc/self/status").ok()?);
    let used = |label| number_after(label, &status).map(|kilobytes| kilobytes << 10);
    // A `ulimit` counts whole arenas, though most of the first is still free when a run starts.
    let unused = used("RssAnon:").map_or(0, |touched| ARENA.saturating_sub(touched));
    let under_ulimit = |limit, label| {
        Some(unused + number_after(limit, &limits)?.saturating_sub(used(label)?) / ARENA * ARENA)
    };
    let container = CONTAINER_LIMITS.iter().find_map(|path| read_to_string(path).ok()?.trim().parse().ok());
    let in_container =
        container.zip(used("VmRSS:")).map(|(limit, used): (usize, _)| limit.saturating_sub(used));
    let all = [
        under_ulimit("Max address space", "VmSize:"),
        under_ulimit("Max data size", "VmData:"),
        in_container,
    ];
    all.into_iter().flatten().min()
}

/// `None` for `unlimited`.
fn number_after(label: &str, text: &str) -> Option<usize> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
