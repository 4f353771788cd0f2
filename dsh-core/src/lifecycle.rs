//! The task that takes one fiber through its transitions, one at a time.

use std::sync::Arc;

use crate::graph::Move;
use crate::inject::Bound;
use crate::kernel::Shared;
use crate::node::Node;
use crate::secrets::Secrets;
use crate::{FiberStatus, contain_async};

pub(crate) async fn drive(shared: Arc<Shared>, node: Arc<Node>) {
    let Some(mount) = &node.mount else { return };
    loop {
        let (next, from, to) = shared.with_graph(|graph| graph.advance(&node, &shared.services));
        if from != to {
            let _contained = mount.parent.emit(&FiberStatus { name: node.name.clone(), from, to });
        }
        match next {
            Move::Start { plugin, owner, config, provisions } => {
                let bound = Bound { cx: mount.parent.for_fiber(node.clone(), owner), provisions };
                let started = contain_async(plugin.start_in_time(&config, bound)).await;
                if let Err(error) = started.flatten() {
                    let secrets = mount.parent.value::<Secrets>().unwrap_or_default();
                    let error = error.map_message(|message| secrets.redact(message));
                    tracing::warn!(plugin = %node.name, %error, "a plugin failed to start");
                    shared.with_graph(|graph| graph.fail(node.id, error));
                }
            }
            Move::Stop { owner, provisions } => {
                // Dependents may use a service in their cleanup, so they go first.
                for provision in provisions {
                    provision.unused().await;
                }
                owner.close().await;
            }
            Move::Become => {}
            Move::Rest => return,
        }
    }
}
