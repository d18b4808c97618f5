//! Runs jobs side by side.

use std::num::NonZero;
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Starts the jobs in order, `at_once` at a time, and returns their results as they ended.
pub fn run<J: Send, R: Send>(jobs: Vec<J>, at_once: usize, work: impl Fn(J) -> R + Sync) -> Vec<R> {
    let queue = Mutex::new(jobs.into_iter());
    let next = &|| queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = &work;
    let (sender, results) = mpsc::channel();
    thread::scope(|scope| {
        for sender in vec![sender; at_once] {
            scope.spawn(move || {
                while let Some(job) = next() {
                    // The receiver outlives this scope.
                    let _ = sender.send(work(job));
                }
            });
        }
    });
    results.into_iter().collect()
}
