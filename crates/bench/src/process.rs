//! What a process has used, from Linux's /proc. Elsewhere there are no figures.

use std::{collections::HashMap, ffi::OsString, fs, time::Duration};

/// How long each thread has run, in nanoseconds. A process's own total comes in 10 ms steps.
pub struct CpuClock {
    pid: Option<u32>,
    start: HashMap<OsString, u64>,
}

impl CpuClock {
    pub fn start(pid: Option<u32>) -> Self {
        let start = pid.and_then(threads).unwrap_or_default();
        Self { pid, start }
    }

    /// User and system time since the start. A thread that has ended meanwhile is missed.
    pub fn read(&self) -> Option<Duration> {
        let since = |(thread, ran): (OsString, u64)| {
            ran.saturating_sub(self.start.get(&thread).copied().unwrap_or_default())
        };
        let nanos = threads(self.pid?)?.into_iter().map(since).sum();
        Some(Duration::from_nanos(nanos))
    }

    /// The same, in microseconds for each of `count` things.
    pub fn micros_per(&self, count: usize) -> Option<f64> {
        Some(self.read()?.as_secs_f64() * 1e6 / count as f64)
    }
}

fn threads(pid: u32) -> Option<HashMap<OsString, u64>> {
    let ran = |thread: fs::DirEntry| {
        let figures = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        Some((thread.file_name(), figures.split(' ').next()?.parse().ok()?))
    };
    let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?;
    Some(HashMap::from_iter(threads.flatten().filter_map(ran))).filter(|all| !all.is_empty())
}

/// The most memory that was ever resident, program text included, in MiB.
pub fn peak_memory(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

pub fn load_average() -> Option<f64> {
    let figures = fs::read_to_string("/proc/loadavg").ok()?;
    figures.split(' ').next()?.parse().ok()
}
