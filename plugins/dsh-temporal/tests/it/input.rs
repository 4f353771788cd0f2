//! Each input reaches the right worker, in order and once.

use dsh_prelude::*;

use crate::support::*;

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn input_waits_for_a_worker_and_each_id_is_taken_once() {
    let site = Site::start([say("A"), say("B"), say("C")]).await;
    let (client, first) = (site.client().await, Message::user("a"));
    client.chat.inject("note").await.unwrap();
    for message in [first.clone(), Message::user("b"), first.clone()] {
        client.chat.send(message).await.unwrap();
    }
    let _worker = site.worker("one").await;
    let reply = ends(client.chat.run("c")).await.unwrap();
    assert_eq!((&*reply.text, reply.turn, reply.steps, reply.usage.total()), ("C", 3, 1, 11));
    site.until_workflow_ends().await;

    assert_eq!(ends(client.chat.run(first)).await.unwrap().text, "A");
    assert_eq!(client.history().await, ["note", "a", "A", "b", "B", "c", "C"]);
    testing::check_requests(&client.session().await, &site.model.requests()).await.unwrap();
}

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn a_stream_gives_its_own_turn_and_temporal_sees_no_reply() {
    let site = Site::start([call("wait"), say("First answer."), say("Second answer.")]).await;
    let (client, _worker) = (site.client().await, site.worker("one").await);
    let first = client.begin("first");
    site.until_ran(1).await;
    let second = tokio::spawn(client.chat.stream("second").try_collect::<Vec<_>>());
    client.until_accepted(2).await;
    site.open_gate();

    let events = ends(second).await.unwrap().unwrap();
    assert_eq!(ends(first).await.unwrap().unwrap().text, "First answer.");
    let all = client.session().await.events().await.unwrap();
    let start = all.iter().rposition(|event| event.kind() == "turn/start").unwrap();
    let end = all.iter().rposition(|event| event.kind() == "turn/end").unwrap();
    assert_eq!(events, all[start..=end]);

    site.until_workflow_ends().await;
    let show = ["workflow", "show", "--workflow-id", "dsh/chat"];
    let history = decoded(&site.ask(&show).await.unwrap());
    assert!(history.contains("second"), "{history}");
    assert!(!history.contains("answer.") && !history.contains("waited"), "{history}");
    site.pin_history("delivery").await;
}

/// The text of all the payloads in a history.
fn decoded(value: &Value) -> String {
    use base64::prelude::{BASE64_STANDARD, Engine};
    match value {
        Value::Object(fields) if fields.contains_key("metadata") => {
            let data = fields.get("data").and_then(Value::as_str).unwrap_or_default();
            String::from_utf8(BASE64_STANDARD.decode(data).unwrap()).unwrap()
        }
        Value::Object(fields) => fields.values().map(decoded).collect(),
        Value::Array(items) => items.iter().map(decoded).collect(),
        _ => String::new(),
    }
}

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn a_steer_and_a_cancel_reach_the_worker_that_runs_the_turn() {
    let site = Site::start([call("wait"), call("wait"), say("Later.")]).await;
    let _workers = [site.worker("one").await, site.worker("two").await, site.worker("three").await];
    let client = site.client().await;
    let running = client.begin("go");
    site.until_ran(1).await;
    client.chat.steer("left").await.unwrap();
    let queued = client.begin("never");
    client.until_accepted(3).await;
    site.open_gate();
    site.until_ran(2).await;

    client.chat.cancel().await.unwrap();
    assert_eq!(ends(client.chat.run("later")).await.unwrap().text, "Later.");
    let cancelled = ends(running).await.unwrap().unwrap_err();
    assert_eq!((cancelled.code(), cancelled.partial().unwrap().steps), ("ABORTED", 2));
    assert_eq!(ends(queued).await.unwrap().unwrap_err().code(), code::WITHDRAWN);
    let history = client.history().await;
    assert_eq!(
        [&history[..3], &history[4..]].concat(),
        ["go", "waited", "left", "later", "Later."]
    );
}

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn a_session_keeps_its_owner_folder_and_model() {
    let site = Site::start([say("Hello."), say("Again.")]).await;
    let (client, folder) = (site.client().await, std::env::temp_dir());
    // Both pass the client's check, since there is no session yet.
    let own = client.cluster.agent("chat").owner("acme").cwd(&folder).model("scripted/large");
    let stranger = client.cluster.agent("chat").owner("rival");
    own.send("mine").await.unwrap();
    stranger.send("theirs").await.unwrap();
    let _worker = site.worker("one").await;
    ends(own.clone().model("scripted/small").run("more")).await.unwrap();

    assert_eq!(client.history().await, ["mine", "Hello.", "more", "Again."]);
    let header = client.session().await.header().clone();
    assert_eq!((header.owner, header.cwd), (Some("acme".into()), Some(folder)));
    assert_eq!(site.model.requests()[1].config.model, "small");
    assert_eq!(stranger.cancel().await.unwrap_err().code(), code::SESSION_NOT_FOUND);
    assert_eq!(stranger.approvals().await.unwrap_err().code(), code::SESSION_NOT_FOUND);
    assert_eq!(
        stranger.subscribe(Cursor::START).await.unwrap_err().code(),
        code::SESSION_NOT_FOUND
    );
}

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn a_backlog_larger_than_one_payload_arrives_in_order() {
    let site = Site::start_with(ScriptedModel::from_fn(|_| say("ok")), &[]).await;
    let client = site.client().await;
    for letter in ["a", "b", "c", "d", "e", "f"] {
        client.chat.send(letter.repeat(500_000)).await.unwrap();
    }
    let _worker = site.worker("one").await;
    // So much input also has the workflow start afresh, which may use up a turn's number.
    assert_eq!(ends(client.chat.run("g")).await.unwrap().text, "ok");
    let initials: String =
        client.history().await.iter().filter_map(|text| text.chars().next()).collect();
    assert_eq!(initials, "aobocodoeofogo");
}

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn a_session_that_will_not_open_refuses_its_input_and_can_be_tried_again() {
    let site = Site::start([say("Hello.")]).await;
    let refuse = |_, _| async { Err(Error::new("NO_TENANT", "the tenant is unknown")) };
    let (client, broken) =
        (site.client().await, Worker::start(site.builder("one").on_open(refuse)).await);
    let message = Message::user("hello");
    let refusal = ends(client.chat.run(message.clone())).await.unwrap_err();
    assert_eq!(
        (refusal.code(), refusal.to_string()),
        ("NO_TENANT", "the tenant is unknown".into())
    );
    broken.stop().await;

    let _worker = site.worker("two").await;
    let unknown = ends(client.chat.answer("none", true, "reviewer")).await.unwrap_err();
    assert_eq!(unknown.code(), code::SESSION_NOT_FOUND);
    assert_eq!(ends(client.chat.run(message)).await.unwrap().text, "Hello.");
}

#[tokio::test]
#[ignore = "needs `temporal` on PATH"]
async fn input_that_waited_does_not_bring_an_erased_session_back() {
    let site = Site::start([say("Hello there."), say("Who are you?")]).await;
    let (client, first) = (site.client().await, site.worker("one").await);
    let text: String = ends(client.chat.stream("hello").updates().try_collect()).await.unwrap();
    assert_eq!(text, "Hello there.");
    site.until_workflow_ends().await;
    first.stop().await;

    client.chat.send("secret").await.unwrap();
    client.harness.sessions().unwrap().erase("chat").await.unwrap();
    let _second = site.worker("two").await;
    ends(client.chat.run("anew")).await.unwrap();
    assert_eq!(client.history().await, ["anew", "Who are you?"]);
}
