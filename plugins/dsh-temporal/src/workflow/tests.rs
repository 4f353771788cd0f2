//! A workflow that a release began must go on under this code.

#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

use std::fs;

use temporalio_client::WorkflowHistory;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use super::SessionWorkflow;

#[tokio::test]
async fn the_histories_of_each_release_replay() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/histories")).unwrap();
    let files = Vec::from_iter(files.map(|file| file.unwrap().path()));
    assert!(!files.is_empty());
    for file in files {
        let options = WorkflowReplayerOptions::new().register_workflow::<SessionWorkflow>();
        let replayer = WorkflowReplayer::new(options.unwrap().build()).unwrap();
        let history = WorkflowHistory::from_json(&fs::read(&file).unwrap()).unwrap();
        let replayed = replayer.replay_workflow(history).await;
        assert!(replayed.is_ok(), "{}: {replayed:?}", file.display());
    }
}
