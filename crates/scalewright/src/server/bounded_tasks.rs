//! Work for strangers: a bounded number of tasks, where a newcomer pushes out the oldest.
//!
//! A queue would let clients that connect and say nothing keep everyone else waiting.

use std::{collections::VecDeque, net::SocketAddr, time::Duration};

use tokio::{
    net::{TcpListener, TcpStream},
    task::AbortHandle,
};

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

pub(crate) struct BoundedTasks {
    tasks: VecDeque<AbortHandle>,
    capacity: usize,
}

impl BoundedTasks {
    pub fn new(capacity: usize) -> Self {
        Self {
            tasks: VecDeque::new(),
            capacity,
        }
    }

    /// Returns whether an older task had to go.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) -> bool {
        self.tasks.retain(|task| !task.is_finished());
        let is_full = self.tasks.len() >= self.capacity;
        if is_full && let Some(oldest) = self.tasks.pop_front() {
            oldest.abort();
        }
        self.tasks.push_back(tokio::spawn(task).abort_handle());
        is_full
    }
}

impl Drop for BoundedTasks {
    fn drop(&mut self) {
        self.tasks.iter().for_each(AbortHandle::abort);
    }
}

/// Outwaits errors, such as a lack of file descriptors, which would otherwise end or spin a loop.
pub(crate) async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => tracing::debug!("could not accept a connection: {error}"),
        }
        tokio::time::sleep(PAUSE_AFTER_ERROR).await;
    }
}
