//! The workflow of one session. It orders input and wakes workers, and ends when nothing is due.
//!
//! Temporal replays this code against the histories of running workflows, so a change to the order
//! of its activities or timers needs `patched`.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use serde_json::Value;
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ActivityOptions, CancellableFuture, ContinueAsNewOptions};
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use crate::wire::{Address, Attached, Batch, Delivery, Job, MAX_BATCH_BYTES, Start, Verdict};
use crate::worker::activities::{Jobs, Mailbox};

/// Temporal wants a limit on a job's time, but only heartbeats can tell a dead job from a long one.
const NO_LIMIT: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(5);

#[workflow]
#[derive(Default)]
pub(crate) struct SessionWorkflow {
    start: Start,
    /// Inputs that are not known to be in the log, each with its size.
    waiting: VecDeque<(Value, usize)>,
    /// The number of the first of them.
    first: u64,
    /// For the clients that wait, by the number of their input.
    verdicts: BTreeMap<u64, Option<Verdict>>,
    job: u64,
    /// The latest attempt at the job that has attached, and where it still runs.
    attempt: u32,
    address: Option<Address>,
    /// Whether that attempt waits to hear that it has all the input.
    owes_delivery: bool,
    is_ending: bool,
}

#[workflow_methods]
impl SessionWorkflow {
    #[init]
    fn new(_: &WorkflowContextView, mut start: Start) -> Self {
        let waiting = start.waiting.drain(..).map(measured).collect();
        Self { start, waiting, ..Self::default() }
    }

    #[run(name = "dsh-session")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        let mut wake_in_ms = ctx.state(|state| state.start.wake_in_ms);
        loop {
            rest(ctx, wake_in_ms).await?;
            wake_in_ms = attend(ctx, wake_in_ms.is_some()).await?;
            ctx.wait_condition(|state| state.verdicts.values().all(Option::is_none)).await?;
            if wake_in_ms.is_none() && ctx.state(|state| state.waiting.is_empty()) {
                return Ok(());
            }
            if ctx.state(|state| state.should_start_afresh(ctx)) {
                ctx.state_mut(|state| state.is_ending = true);
                ctx.wait_condition(|state| state.verdicts.is_empty()).await?;
                let start = ctx.state(|state| {
                    let waiting = state.waiting.iter().map(|(input, _)| input.clone()).collect();
                    Start { waiting, wake_in_ms, ..state.start.clone() }
                });
                ctx.continue_as_new(start, ContinueAsNewOptions::default())?;
            }
        }
    }

    #[signal(name = "post")]
    pub(crate) fn post(&mut self, _: &mut SyncWorkflowContext<Self>, input: Value) {
        self.waiting.push_back(measured(input));
    }

    /// Posts an input and waits for its verdict. With none, the client must ask the next workflow.
    #[update(name = "submit")]
    pub(crate) async fn submit(ctx: &mut WorkflowContext<Self>, input: Value) -> Option<Verdict> {
        let number = ctx.state_mut(|state| {
            let number = state.first + state.waiting.len() as u64;
            state.waiting.push_back(measured(input));
            state.verdicts.insert(number, None);
            number
        });
        let is_over = |state: &Self| state.first > number || state.is_ending;
        let _cancelled = ctx.wait_condition(is_over).await;
        ctx.state_mut(|state| state.verdicts.remove(&number).flatten())
    }

    #[signal(name = "attached")]
    pub(crate) fn attached(&mut self, _: &mut SyncWorkflowContext<Self>, attached: Attached) {
        self.settle(attached.verdicts);
        // A worker that was paused may speak long after another took over.
        if attached.job == self.job && attached.attempt > self.attempt {
            (self.attempt, self.address) = (attached.attempt, Some(attached.address));
            self.owes_delivery = attached.is_late;
        }
    }
}

impl SessionWorkflow {
    fn batch(&self) -> Batch<Value> {
        let items = self.waiting.iter().take(self.batch_len()).map(|(input, _)| input.clone());
        Batch { first: self.first, items: items.collect() }
    }

    fn batch_len(&self) -> usize {
        let totals = self.waiting.iter().scan(0, |total, (_, bytes)| {
            *total += bytes;
            Some(*total)
        });
        totals.take_while(|total| *total <= MAX_BATCH_BYTES).count().max(1)
    }

    /// Verdicts may come twice.
    fn settle(&mut self, verdicts: Batch<Verdict>) {
        for (number, verdict) in (verdicts.first..).zip(verdicts.items) {
            if number == self.first && self.waiting.pop_front().is_some() {
                self.first += 1;
                self.verdicts.entry(number).and_modify(|slot| *slot = Some(verdict));
            }
        }
    }

    fn should_start_afresh(&self, ctx: &WorkflowContext<Self>) -> bool {
        ctx.continue_as_new_suggested() && self.fits_one_batch()
    }

    fn fits_one_batch(&self) -> bool {
        self.batch_len() >= self.waiting.len()
    }
}

/// An input's size includes room for its verdict, which travels in a batch too.
fn measured(input: Value) -> (Value, usize) {
    let bytes = input.to_string().len() + 1024;
    (input, bytes)
}

/// Waits for input, or until the session is due.
async fn rest(ctx: &WorkflowContext<SessionWorkflow>, ms: Option<u64>) -> WorkflowResult<()> {
    let Some(ms) = ms.filter(|ms| *ms > 0 && ctx.state(|state| state.waiting.is_empty())) else {
        return Ok(());
    };
    let timer = pin!(ctx.timer(Duration::from_millis(ms)));
    let input = pin!(ctx.wait_condition(|state| !state.waiting.is_empty()));
    if let Either::Left((arrived, timer)) = select(input, timer).await {
        timer.cancel();
        arrived?;
    }
    Ok(())
}

/// Has some worker run the session until it rests, and gives when it is next due.
async fn attend(
    ctx: &WorkflowContext<SessionWorkflow>,
    has_work_due: bool,
) -> WorkflowResult<Option<u64>> {
    let (job, heartbeat_ms) = ctx.state_mut(|state| {
        (state.job, state.attempt, state.address) = (state.job + 1, 0, None);
        let session = state.start.session.clone();
        let job = Job { session, number: state.job, inputs: state.batch(), has_work_due };
        (job, state.start.heartbeat_timeout_ms)
    });
    let retries =
        RetryPolicy::builder().initial_interval(RETRY_PAUSE).maximum_interval(LONGEST_RETRY_PAUSE);
    let options = ActivityOptions::with_start_to_close_timeout(NO_LIMIT)
        .heartbeat_timeout(Duration::from_millis(heartbeat_ms))
        .retry_policy(retries.build())
        // Otherwise the worker that ran this code would get the job, however busy it is.
        .do_not_eagerly_execute(true);
    let running = pin!(ctx.execute_activity(Jobs::run, job, options.build()));
    let rest = match select(running, pin!(forward(ctx))).await {
        Either::Left((rest, _)) => rest?,
        Either::Right((cancelled, _)) => match cancelled? {},
    };
    ctx.state_mut(|state| state.settle(rest.verdicts));
    Ok(rest.wake_in_ms)
}

/// Brings new input to whichever worker runs the job.
async fn forward(ctx: &WorkflowContext<SessionWorkflow>) -> WorkflowResult<Infallible> {
    let mut is_handing_over = false;
    loop {
        ctx.wait_condition(|state| {
            let must_ask = !is_handing_over && state.should_start_afresh(ctx);
            state.address.is_some()
                && (must_ask || state.owes_delivery || !state.waiting.is_empty())
        })
        .await?;
        let Some(address) = ctx.state(|state| state.address.clone()) else { continue };
        let delivery = ctx.state(|state| Delivery {
            key: address.key.clone(),
            inputs: state.batch(),
            is_complete: state.fits_one_batch(),
            hand_over: state.should_start_afresh(ctx),
        });
        let Delivery { is_complete, hand_over, .. } = delivery;
        let options = ActivityOptions::with_schedule_to_close_timeout(DELIVERY_TIMEOUT)
            .task_queue(address.queue.clone())
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build());
        let sent = pin!(ctx.execute_activity(Mailbox::deliver, delivery, options.build()));
        let moved = pin!(ctx.wait_condition(|state| state.address.as_ref() != Some(&address)));
        match select(sent, moved).await {
            Either::Left((Ok(Some(verdicts)), _)) => {
                let is_current = ctx.state_mut(|state| {
                    state.settle(verdicts);
                    let is_current = state.address.as_ref() == Some(&address);
                    state.owes_delivery &= !(is_current && is_complete);
                    is_current
                });
                is_handing_over = hand_over && is_current;
            }
            Either::Left((Ok(None), _)) => {
                ctx.state_mut(|state| state.address.take_if(|known| *known == address));
            }
            Either::Left((Err(_), _)) => drop(ctx.timer(RETRY_PAUSE).await),
            Either::Right((moved, _)) => {
                moved?;
                is_handing_over = false;
            }
        }
    }
}

#[cfg(test)]
mod tests;
