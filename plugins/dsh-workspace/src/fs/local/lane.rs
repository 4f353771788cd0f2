//! A queue for blocking work that is usually short.
//!
//! Starting or waking a thread costs more than reading a small file, so jobs that come together
//! share one. A job that is held up gets a thread of its own, so a slow one delays no other for long.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use dsh_core::{Error, contain};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

const PATIENCE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Lane(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
}

impl Lane {
    /// As [`blocking`](crate::blocking::blocking).
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&CancellationToken) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (dropped, (tell, mut told)) = (CancellationToken::new(), oneshot::channel());
        let _on_drop = dropped.clone().drop_guard();
        let is_served = self.push(Box::new(move || {
            if !dropped.is_cancelled() {
                let _nobody_waits = tell.send(contain(|| work(&dropped)).flatten());
            }
        }));
        if is_served && let Ok(done) = tokio::time::timeout(PATIENCE, &mut told).await {
            return done.map_err(Error::other)?;
        }
        self.add_thread();
        told.await.map_err(Error::other)?
    }

    /// Gives whether a thread is at work on the queue.
    fn push(&self, job: Box<dyn FnOnce() + Send>) -> bool {
        let mut queue = self.0.lock();
        queue.jobs.push_back(job);
        queue.threads > 0
    }

    fn add_thread(&self) {
        let (shared, mut queue) = (self.0.clone(), self.0.lock());
        if queue.jobs.is_empty() {
            return;
        }
        queue.threads += 1;
        drop(queue);
        let next = move || {
            let mut queue = shared.lock();
            queue.threads -= usize::from(queue.jobs.is_empty());
            queue.jobs.pop_front()
        };
        tokio::task::spawn_blocking(|| std::iter::from_fn(next).for_each(|job| job()));
    }
}
