//! A worker: Temporal's pollers on a thread of their own, and the sessions in the harness's runtime.

pub(crate) mod activities;
mod gate;
mod host;
mod intake;
mod takeover;

use std::sync::Arc;
use std::time::Duration;

use dsh_core::Error;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use self::activities::{Jobs, Mailbox};
use self::host::Host;
pub(crate) use self::intake::not_found;
use crate::Cluster;
use crate::config::failed;
use crate::workflow::SessionWorkflow;

/// How long a workflow waits for the worker that has it in memory, which may be dead.
const STICKY_TIMEOUT: Duration = Duration::from_secs(2);
const WORKFLOW_SLOTS: usize = 100;

/// Starts a worker, and gives its end. Workflows are not `Send`, hence the thread.
pub(crate) fn start(
    cluster: Arc<Cluster>,
    draining: CancellationToken,
) -> Result<impl Future<Output = Result<(), Error>>, Error> {
    let host = Arc::new(Host::new(cluster, draining));
    let (harness, (report, ended)) = (Handle::current(), oneshot::channel());
    std::thread::Builder::new().name("dsh-temporal".into()).spawn(move || {
        let runtime = Builder::new_current_thread().enable_all().build();
        let outcome =
            runtime.map_err(Error::from).and_then(|own| own.block_on(poll(host, harness)));
        let _nobody_waits = report.send(outcome);
    })?;
    Ok(async { ended.await.map_err(failed("the worker's thread failed"))? })
}

async fn poll(host: Arc<Host>, harness: Handle) -> Result<(), Error> {
    const DOING: &str = "the worker cannot run";
    let Cluster { cx, config, .. } = &*host.cluster;
    let client = config.connect(cx.environment()).await?;
    let runtime = Runtime::from_current_tokio(RuntimeOptions::default()).map_err(failed(DOING))?;
    // The default is a checksum of the whole executable.
    let build = || WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").into());
    let slots = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(config.max_sessions as usize))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));

    let queue = format!("{}/{}", config.task_queue, uuid::Uuid::new_v4());
    let options = WorkerOptions::new(&config.task_queue)
        .deployment_options(build())
        .tuner(slots.build())
        .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
        .max_heartbeat_throttle_interval(Duration::from_millis(config.heartbeat_timeout_ms / 4))
        .register_activities(Jobs { host: host.clone(), harness, queue: queue.clone() })
        .register_workflow::<SessionWorkflow>()
        .map_err(failed(DOING))?;
    let mut shared =
        Worker::new(&runtime, client.clone(), options.build()).map_err(failed(DOING))?;
    let options = WorkerOptions::new(queue)
        .deployment_options(build())
        .register_activities(Mailbox(host.clone()));
    let mut own = Worker::new(&runtime, client, options.build()).map_err(failed(DOING))?;

    let (stop_shared, stop_own) = (shared.shutdown_handle(), own.shutdown_handle());
    let (jobs, deliveries, ()) = tokio::join!(
        async {
            let ended = shared.run().await;
            // Only now, so that a cancel still reaches a session that is being drained.
            stop_own();
            host.draining.cancel();
            ended
        },
        async {
            let ended = own.run().await;
            host.draining.cancel();
            ended
        },
        async {
            host.draining.cancelled().await;
            stop_shared();
        },
    );
    jobs.and(deliveries).map_err(failed(DOING))
}
