//! What the model may ask of the schedule.

use dsh_goals::{When, code::*};
use dsh_prelude::*;

use crate::support::*;

async fn rig() -> Rig {
    let model = ScriptedModel::new([]);
    Rig::new(&model, with_schedule(&model)).await
}

fn local(date: &str, time: &str, zone: &str) -> Value {
    json!({ "at": { "date": date, "time": time, "time_zone": zone } })
}

#[tokio::test(start_paused = true)]
async fn each_selector_gives_a_time_in_utc_or_its_code() {
    let rig = rig().await;
    for (mut args, expected) in [
        (json!({ "after_seconds": 90.0 }), "2030-01-01T00:01:30.000Z"),
        (json!({ "every_seconds": 300, "after_seconds": 0, "at": "" }), "2030-01-01T00:05:00.000Z"),
        (json!({ "at": "2030-05-17T09:00:00+02:00" }), "2030-05-17T07:00:00.000Z"),
        (local("2030-05-17", "09:00", " europe/oslo"), "2030-05-17T07:00:00.000Z"),
        (local("2030-10-27", "02:30:00", "Europe/Oslo"), "2030-10-27T00:30:00.000Z"),
        (local("2030-03-31", "02:30", "Europe/Oslo"), INVALID_RULE),
        (local("2030-02-30", "09:00", "UTC"), INVALID_RULE),
        (local("2030-05-17", "09:00+05:00", "UTC"), INVALID_RULE),
        (local("2030-05-17", "09:00", "Mars/Olympus"), INVALID_TIME_ZONE),
        (json!({ "at": "2030-05-17T09:00:00" }), INVALID_RULE),
        (json!({ "at": "2030-01-01T00:00:00Z" }), NOT_FUTURE),
        (json!({ "at": { "date": "2030-05-17" } }), code::INVALID_ARGS),
        (json!({ "after_seconds": 0 }), INVALID_RULE),
        (json!({ "after_seconds": -5 }), INVALID_RULE),
        (json!({ "after_seconds": 1.5 }), INVALID_RULE),
        (json!({ "after_seconds": 1e12 }), TIME_OUT_OF_RANGE),
        (json!({ "every_seconds": 1e300 }), TIME_OUT_OF_RANGE),
        (json!({ "every_seconds": 299 }), FREQUENCY_TOO_HIGH),
        (json!({ "after_seconds": 5, "every_seconds": 300 }), INVALID_SELECTOR),
        (json!({}), INVALID_SELECTOR),
        (json!({ "after_seconds": 5, "prompt": " " }), INVALID_REMINDER_TEXT),
    ] {
        args.as_object_mut().unwrap().entry("prompt").or_insert("Tea".into());
        let used = rig.call("schedule_create", args.clone()).await;
        let got = used.error.map_or_else(
            || used.result.parse::<Value>().unwrap()["scheduledAt"].take(),
            Value::from,
        );
        assert_eq!(got, expected, "{args}");
    }
}

#[tokio::test(start_paused = true)]
async fn reminders_are_logged_listed_and_deleted_and_no_id_returns() {
    let rig = rig().await;
    let (create, id) =
        (json!({ "prompt": "Tea", "every_seconds": 600 }), json!({ "id": "schedule-1" }));
    rig.call("schedule_create", create.clone()).await;
    assert_eq!(rig.call("schedule_delete", id.clone()).await.error, None);
    assert_eq!(rig.call("schedule_delete", id).await.error.unwrap(), SCHEDULE_NOT_FOUND);
    rig.call("schedule_create", create).await;
    let mut reminder = json!({
        "id": "schedule-2", "kind": "every", "prompt": "Tea", "everySeconds": 600,
        "scheduledAt": "2030-01-01T00:10:00.000Z",
    });
    let changes = [
        json!({ "version": 1, "operation": "delete", "id": "schedule-1" }),
        json!({ "version": 1, "operation": "create", "schedule": reminder }),
    ];
    assert_eq!(logged(rig.agent.session(), "schedule/change").await[1..], changes);
    reminder["state"] = "scheduled".into();
    let listed: Value = rig.call("schedule_list", json!({})).await.result.parse().unwrap();
    assert_eq!(listed, json!([reminder]));
}

#[tokio::test(start_paused = true)]
async fn a_session_has_at_most_a_hundred() {
    let (rig, when) = (rig().await, When::At(time(500)));
    for _ in 0..100 {
        rig.schedule().create(&rig.agent, "Tea", when).await.unwrap();
    }
    let refusal = rig.schedule().create(&rig.agent, "Tea", when).await.unwrap_err();
    assert_eq!(refusal.code(), INVALID_RULE);
}
