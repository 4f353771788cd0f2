//! The way from one session's listeners and requests to the client.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use agent_client_protocol::v1::schema as acp;
use dsh_core::Error;
use dsh_peer::Rpc;
use dsh_peer::code::PEER_GONE;
use dsh_session::EndReason;
use dsh_tools::Call;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::updates::Change;

/// How many orders wait for a slow client. Past that, those that only inform are dropped.
const QUEUE: usize = 64;

/// How many files' changes wait for their calls' results. Past that, a diff comes from arguments.
const MAX_CHANGES: usize = 32;

/// The other side, and what it can show.
#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) rpc: Rpc,
    pub(crate) shows_notices: bool,
    pub(crate) shows_forms: bool,
}

impl Client {
    pub(crate) fn new(rpc: Rpc) -> Self {
        Self { rpc, shows_notices: false, shows_forms: false }
    }

    pub(crate) fn learn(&mut self, offers: &acp::ClientCapabilities) {
        self.shows_notices = offers.session.as_ref().is_some_and(|it| it.notices.is_some());
        self.shows_forms = offers.elicitation.as_ref().is_some_and(|it| it.form.is_some());
    }
}

/// What the feed does once it has sent all that the log holds.
pub(crate) enum Order {
    Send(Box<acp::SessionUpdate>),
    Warn(String),
    Progress {
        call_id: String,
        text: String,
    },
    Confirm(oneshot::Sender<()>),
    /// A prompt will report how its last turn ends.
    BeginPrompt(oneshot::Sender<()>),
    EndPrompt(oneshot::Sender<Option<EndReason>>),
}

pub(crate) struct Link {
    pub(crate) id: acp::SessionId,
    pub(crate) client: Client,
    orders: mpsc::Sender<Order>,
    changes: Mutex<HashMap<String, Change>>,
    /// Calls outside the log that were shown before their end, each with room for telling that.
    announced: Mutex<HashMap<String, mpsc::OwnedPermit<Order>>>,
    warnings: Mutex<HashSet<String>>,
}

impl Link {
    pub(crate) fn new(id: acp::SessionId, client: Client) -> (Arc<Self>, mpsc::Receiver<Order>) {
        let (orders, taken) = mpsc::channel(QUEUE);
        let (changes, announced, warnings) = Default::default();
        (Arc::new(Self { id, client, orders, changes, announced, warnings }), taken)
    }

    /// Sends an update now. Only the feed does, so that updates keep their order.
    pub(crate) async fn notify(&self, update: acp::SessionUpdate) -> Result<(), Error> {
        let params = serde_json::to_value(acp::SessionNotification::new(self.id.clone(), update))?;
        self.client.rpc.notify("session/update", params).await
    }

    /// Queues an order if there is room.
    pub(crate) fn offer(&self, order: Order) {
        let _client_is_behind = self.orders.try_send(order);
    }

    /// Tells the user of a problem, once.
    pub(crate) fn warn(&self, problem: String) {
        let mut warnings = self.warnings.lock();
        if warnings.len() < QUEUE && warnings.insert(problem.clone()) {
            self.offer(Order::Warn(problem));
        }
    }

    pub(crate) async fn send(&self, update: acp::SessionUpdate) -> Result<(), Error> {
        self.orders.send(Order::Send(Box::new(update))).await.map_err(|_| stopped())
    }

    /// Waits until the order is carried out, and so until all earlier updates are on their way.
    pub(crate) async fn order<T>(
        &self,
        order: fn(oneshot::Sender<T>) -> Order,
    ) -> Result<T, Error> {
        let (sender, done) = oneshot::channel();
        self.orders.send(order(sender)).await.map_err(|_| stopped())?;
        done.await.map_err(|_| stopped())
    }

    /// Puts options to the user, and gives the id of the one picked unless the client cancelled.
    pub(crate) async fn choose(
        &self,
        about: acp::ToolCallUpdate,
        options: Vec<acp::PermissionOption>,
    ) -> Result<Option<Arc<str>>, Error> {
        self.order(Order::Confirm).await?;
        let request = acp::RequestPermissionRequest::new(self.id.clone(), about, options);
        let answer = self.client.rpc.request("session/request_permission", json!(request)).await?;
        Ok(match serde_json::from_value::<acp::RequestPermissionResponse>(answer)?.outcome {
            acp::RequestPermissionOutcome::Selected(picked) => Some(picked.option_id.0),
            _ => None,
        })
    }

    pub(crate) fn keep_change(&self, call_id: String, change: Change) {
        let mut changes = self.changes.lock();
        if changes.len() < MAX_CHANGES {
            changes.insert(call_id, change);
        }
    }

    pub(crate) fn take_change(&self, call_id: &str) -> Option<Change> {
        self.changes.lock().remove(call_id)
    }

    /// Shows a call that is not in the log, so that the user can be asked about it.
    pub(crate) async fn announce(&self, call: acp::ToolCall) -> Result<(), Error> {
        let id = call.tool_call_id.0.to_string();
        self.send(acp::SessionUpdate::ToolCall(call)).await?;
        // Half of the queue stays free, however many subagents ask at once.
        let mut announced = self.announced.lock();
        if announced.len() < QUEUE / 2
            && let Ok(room) = self.orders.clone().try_reserve_owned()
        {
            announced.insert(id, room);
        }
        Ok(())
    }

    /// Shows a finished call that is not in the log.
    pub(crate) fn conclude(&self, mut call: acp::ToolCall, end: acp::ToolCallUpdateFields) {
        let room = self.announced.lock().remove(&*call.tool_call_id.0);
        if let Some(room) = room {
            let update = acp::ToolCallUpdate::new(call.tool_call_id, end);
            room.send(Order::Send(Box::new(acp::SessionUpdate::ToolCallUpdate(update))));
        } else {
            call.update(end);
            self.offer(Order::Send(Box::new(acp::SessionUpdate::ToolCall(call))));
        }
    }
}

/// Whether the session's own log has the call, as it has none of a subagent or of another tool.
pub(crate) fn is_logged(call: &Call) -> bool {
    call.parent().is_none() && !call.is_delegated()
}

/// A call's id for the client, since a model's ids are unique only within its own session.
pub(crate) fn shown_id(call: &Call) -> String {
    match call.session().filter(|_| !is_logged(call)) {
        Some(session) => format!("{}/{}", session.id(), call.id()),
        None => call.id().into(),
    }
}

fn stopped() -> Error {
    Error::new(PEER_GONE, "the session's updates have stopped; load it again")
}
