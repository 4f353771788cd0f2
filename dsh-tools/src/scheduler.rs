//! Runs a batch: admission and commit in the model's order, bodies as their access allows.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::future::poll_fn;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::task::Poll;

use dsh_core::{Context, Error, contain_async};
use dsh_llm::ToolCall;
use dsh_session::Session;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::batch::Shared;
use crate::conflicts::Conflicts;
use crate::pipeline::{self, Admitted, Ended};
use crate::stop::Tether;
use crate::{Outcome, Tools};

/// The calls of one step, and how to run them.
#[derive(Debug)]
#[must_use]
pub struct Batch {
    calls: Vec<ToolCall>,
    session: Option<Session>,
    is_logged: bool,
    cancel: CancellationToken,
    pool: NonZeroUsize,
}

impl Batch {
    /// How many bodies run at once unless [`max_parallel`](Self::max_parallel) says otherwise.
    pub const DEFAULT_MAX_PARALLEL: NonZeroUsize = NonZeroUsize::MIN.saturating_add(9);

    /// These calls, outside any session: nothing is logged and nothing can be approved.
    pub fn new(calls: impl IntoIterator<Item = ToolCall>) -> Self {
        let (calls, cancel) = (calls.into_iter().collect(), CancellationToken::new());
        Self { calls, session: None, is_logged: false, cancel, pool: Self::DEFAULT_MAX_PARALLEL }
    }

    /// Logs the calls and results in this session, whose open step's reply asked for them.
    pub fn session(self, session: Session) -> Self {
        Self { session: Some(session), is_logged: true, ..self }
    }

    /// Runs the calls for this session, under its policies, but outside any step. Logging the calls
    /// and results is left to the caller. Approval needs an open turn.
    pub fn beside(self, session: Session) -> Self {
        Self { session: Some(session), is_logged: false, ..self }
    }

    /// After a cancel nothing new starts, running bodies are signalled, and every call still gets
    /// its result.
    pub fn cancel(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// The most bodies at once. 1 runs the calls strictly one after another.
    pub fn max_parallel(self, pool: NonZeroUsize) -> Self {
        Self { pool, ..self }
    }
}

impl Tools {
    /// Runs a batch as the scope of `cx` sees tools and listeners, and gives one outcome for each
    /// call, in order. If `cx` ends, and its policies with it, the batch is cancelled.
    ///
    /// It fails only if the log refuses an event. It then starts nothing more and first waits for
    /// the running bodies.
    ///
    /// # Cancel safety
    /// Dropping the future drops the bodies and leaves calls without results, which
    /// [`Session::end_step`] then closes. Prefer [`Batch::cancel`].
    pub async fn run(&self, cx: &Context, batch: Batch) -> Result<Vec<Outcome>, Error> {
        let Batch { calls, session, is_logged, cancel, pool } = batch;
        let logged_in = session.as_ref().filter(|_| is_logged);
        let turn_and_step = logged_in.and_then(|s| s.open_turn().zip(s.open_step()));
        let (cx, pool, grace) = (cx.clone(), pool.get(), self.cancel_grace());
        let (cancel, parent, review_is_stuck) = (cancel.child_token(), None, Arc::default());
        let _tether = Tether::new(&cx, &cancel);
        let batch = Shared {
            cx,
            session,
            is_logged,
            turn_and_step,
            cancel,
            pool,
            grace,
            parent,
            review_is_stuck,
            suspended: Arc::default(),
        };
        run(batch, calls).await
    }
}

pub(crate) async fn run(batch: Shared, calls: Vec<ToolCall>) -> Result<Vec<Outcome>, Error> {
    let mut scheduler = Scheduler {
        batch: Arc::new(batch),
        outcomes: Vec::with_capacity(calls.len()),
        calls,
        admitted: 0,
        at_barrier: false,
        admitting: None,
        open: HashMap::new(),
        conflicts: Conflicts::default(),
        ready: BinaryHeap::new(),
        bodies: JoinSet::new(),
        committing: None,
    };
    let ran = poll_fn(|cx| scheduler.poll(cx)).await;
    // After a failure, a half-finished stage must not hold up the bodies that are awaited.
    (scheduler.admitting, scheduler.committing) = (None, None);
    while scheduler.bodies.join_next().await.is_some() {}
    ran.map(|()| scheduler.outcomes)
}

struct Scheduler {
    batch: Arc<Shared>,
    calls: Vec<ToolCall>,
    /// How many calls are admitted.
    admitted: usize,
    /// Whether admission waits until every admitted call is committed.
    at_barrier: bool,
    admitting: Option<BoxFuture<'static, Result<Option<Admitted>, Error>>>,
    /// The calls that are admitted and not yet committed.
    open: HashMap<usize, Admitted>,
    conflicts: Conflicts,
    /// Calls that only wait for room in the pool, earliest first.
    ready: BinaryHeap<Reverse<usize>>,
    bodies: JoinSet<(usize, Ended)>,
    committing: Option<BoxFuture<'static, Result<Outcome, Error>>>,
    /// One for each committed call.
    outcomes: Vec<Outcome>,
}

type Task<'a, 'b> = &'a mut std::task::Context<'b>;

impl Scheduler {
    fn poll(&mut self, cx: Task<'_, '_>) -> Poll<Result<(), Error>> {
        while self.outcomes.len() < self.calls.len() {
            self.admit(cx)?;
            self.start_bodies();
            // Only these two can let an earlier stage go on. Not `||`: each must be polled.
            if !(self.collect(cx)? | self.commit(cx)?) {
                return Poll::Pending;
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Admits all that it can before any body starts, so that their calls share one flush.
    fn admit(&mut self, cx: Task<'_, '_>) -> Result<(), Error> {
        while let Some(raw) = self.calls.get(self.admitted) {
            let first_in_line = self.outcomes.len() == self.admitted;
            if self.at_barrier && !first_in_line {
                break;
            }
            let start = || pipeline::admit(self.batch.clone(), raw.clone(), first_in_line).boxed();
            let Poll::Ready(admitted) = self.admitting.get_or_insert_with(start).poll_unpin(cx)
            else {
                break;
            };
            self.admitting = None;
            let Some(call) = admitted? else {
                self.at_barrier = true;
                continue;
            };
            self.at_barrier = call.access.is_exclusive();
            // A refused call has no body, but what listeners do at its commit must still queue.
            if (call.ended.is_none() || call.widened)
                && self.conflicts.add(self.admitted, &call.access)
            {
                self.ready.push(Reverse(self.admitted));
            }
            self.open.insert(self.admitted, call);
            self.admitted += 1;
        }
        Ok(())
    }

    fn start_bodies(&mut self) {
        while self.bodies.len() < self.batch.pool
            && let Some(Reverse(index)) = self.ready.pop()
        {
            let waiting = self.open.get(&index).filter(|open| open.ended.is_none());
            let Some(call) = waiting.map(|open| open.call.clone()) else { continue };
            if self.batch.cancel.is_cancelled() {
                self.end(index, Ended::cancelled(&call));
                continue;
            }
            let span = tracing::info_span!(
                "execute_tool",
                gen_ai.operation.name = "execute_tool",
                gen_ai.tool.name = call.name(),
                gen_ai.tool.call.id = call.id(),
            );
            let body = contain_async(pipeline::execute(call));
            self.bodies.spawn(
                body.map(move |end| (index, end.unwrap_or_else(Ended::broken))).instrument(span),
            );
        }
    }

    fn collect(&mut self, cx: Task<'_, '_>) -> Result<bool, Error> {
        let mut moved = false;
        while let Poll::Ready(Some(joined)) = self.bodies.poll_join_next(cx) {
            let (index, ended) = joined.map_err(Error::other)?;
            self.end(index, ended);
            moved = true;
        }
        Ok(moved)
    }

    fn commit(&mut self, cx: Task<'_, '_>) -> Result<bool, Error> {
        let index = self.outcomes.len();
        if self.committing.is_none()
            && let Some(open) = self.open.get_mut(&index)
            && let Some(ended) = open.ended.take()
        {
            self.committing = Some(pipeline::commit(open.call.clone(), ended).boxed());
            // Its turn in `ready` may still come, and must not start a body.
            self.open.remove(&index);
        }
        let Some(Poll::Ready(outcome)) = self.committing.as_mut().map(|c| c.poll_unpin(cx)) else {
            return Ok(false);
        };
        self.committing = None;
        self.outcomes.push(outcome?);
        self.release(index);
        Ok(true)
    }

    fn end(&mut self, index: usize, ended: Ended) {
        let Some(open) = self.open.get_mut(&index) else { return };
        open.ended = Some(ended);
        if !open.widened {
            self.release(index);
        }
    }

    /// Releasing twice does nothing.
    fn release(&mut self, index: usize) {
        self.conflicts.finish(index, |freed| self.ready.push(Reverse(freed)));
    }
}
