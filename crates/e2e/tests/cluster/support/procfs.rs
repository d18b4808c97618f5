//! What /proc says of processes.

use std::fs;
use std::path::{Path, PathBuf};

use scalewright_e2e::until;

/// The live processes, each with its folder under /proc and its parent's ID.
pub fn processes() -> Vec<(PathBuf, u32)> {
    let describe = |folder: PathBuf| {
        let stat = fs::read_to_string(folder.join("stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        Some((folder, fields.next()?.parse().ok()?))
    };
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| describe(entry.ok()?.path()))
        .collect()
}

/// The processes that run in a cluster's folder.
pub fn processes_in(folder: &Path) -> Vec<PathBuf> {
    let all = processes().into_iter().map(|(process, _)| process);
    all.filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == folder))
        .collect()
}

/// The local addresses of these processes' listening sockets, as /proc spells them.
pub fn listeners(processes: &[PathBuf]) -> Vec<String> {
    let descriptors = processes
        .iter()
        .flat_map(|process| fs::read_dir(process.join("fd")).unwrap());
    let open: Vec<_> = descriptors
        .filter_map(|descriptor| fs::read_link(descriptor.ok()?.path()).ok())
        .collect();
    let tables = ["tcp", "tcp6"]
        .map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let rows = tables
        .iter()
        .flat_map(|table| table.lines())
        .map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row[3] == "0A" && open.contains(&format!("socket:[{}]", row[9]).into()))
        .map(|row| row[1].to_owned())
        .collect()
}

pub fn is_loopback(listener: &str) -> bool {
    listener.starts_with("0100007F:")
}

pub async fn assert_all_end(doomed: &[PathBuf]) {
    let is_gone = async || processes().iter().all(|(it, _)| !doomed.contains(it));
    until("every process to end", is_gone).await;
}
