//! A session as one HTML file.

mod chart;
mod html;
mod images;
mod transcript;

use std::future::ready;
use std::sync::Arc;

use dsh_core::Error;
use dsh_llm::Attachments;
use dsh_session::{Payload, Session, SessionEvent};
use futures_util::TryStreamExt;
use jiff::Timestamp;

use self::html::escape;
use self::images::Images;
use crate::Timeline;
use crate::words::one_line;

/// Everything is escaped. This is for the day on which something is not.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

/// The transcript and the timeline as one HTML page that loads nothing and runs no script.
///
/// Stored images are read from `attachments`, up to 64 MiB in all. The page names each one that it
/// lacks.
pub async fn report(
    session: &Session,
    attachments: Option<&dyn Attachments>,
) -> Result<String, Error> {
    let is_told = |event: &Arc<SessionEvent>| match &event.payload {
        Payload::Plugin { kind, .. } => kind == "session/title",
        other => !matches!(other, Payload::AssistantChunk { .. }),
    };
    let events: Vec<_> = session.scan(0).try_filter(|it| ready(is_told(it))).try_collect().await?;
    let timeline = Timeline::of(session).await?;
    let images = match attachments {
        Some(store) => Images::read(store, session.id(), &events).await,
        None => Images::default(),
    };
    let created = Timestamp::from_millisecond(session.header().created_at).ok();
    let created = created.map(|time| time.strftime(" · %Y-%m-%d %H:%M UTC").to_string());
    let about = escape(session.id()) + &created.unwrap_or_default();
    let rendering = move || page(&about, &events, &timeline, &images);
    tokio::task::spawn_blocking(rendering).await.map_err(Error::other)
}

fn page(about: &str, events: &[Arc<SessionEvent>], timeline: &Timeline, images: &Images) -> String {
    let title = events.iter().rev().find_map(|event| match &event.payload {
        Payload::Plugin { data, .. } => data.get("title")?.as_str(),
        _ => None,
    });
    let mut prompts = timeline.turns().iter().map(|turn| turn.prompt.as_str());
    let title = title.or_else(|| prompts.find(|prompt| !prompt.is_empty()));
    format!(
        r##"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
<header><h1>{title}</h1><p class="label">{about}</p>{totals}
<nav><a href="#transcript">Transcript</a> <a href="#timeline">Timeline</a></nav></header>
<main>
<h2 id="transcript">Transcript</h2>
{transcript}
<h2 id="timeline">Timeline</h2>
{chart}
</main>
</html>
"##,
        title = escape(&one_line(title.unwrap_or("Untitled session"))),
        style = include_str!("report.css"),
        totals = chart::totals(timeline),
        transcript = transcript::render(events, images),
        chart = chart::render(timeline),
    )
}
