//! What Tab offers: commands and skills, their arguments, and paths after `@`.

use dsh_prelude::guidance::Skills;
use dsh_prelude::interaction::Commands;
use dsh_prelude::{Agent, Context, Error};

use super::editor::Editor;
use super::text::{CYAN, DIM, Line, head};
use super::{mentions, models};

pub(super) const OWN: [(&str, &str); 5] = [
    ("/exit", "Leave the chat"),
    ("/help", "List the commands and keys"),
    ("/key", "Store the key of this model's provider, typed unseen"),
    ("/model", "List the models, or choose one: [provider/model [effort]]"),
    ("/new", "Begin a new session"),
];

const MAX_ROWS: usize = 8;
/// How far a folder is read.
const MAX_ENTRIES: usize = 20_000;

pub(super) struct Candidate {
    pub(super) word: String,
    pub(super) meaning: String,
}

impl Candidate {
    fn new(word: impl Into<String>, meaning: &str) -> Self {
        Self { word: word.into(), meaning: head(meaning).into() }
    }
}

/// Every command and skill. The chat's own hide those of the same name.
pub(super) async fn commands(cx: &Context) -> Vec<Candidate> {
    let mut all = Vec::from_iter(OWN.map(|(name, meaning)| Candidate::new(name, meaning)));
    for command in cx.get::<Commands>().map(|commands| commands.list(cx)).unwrap_or_default() {
        let hint = command.hint.map(|hint| format!(": {hint}")).unwrap_or_default();
        all.push(Candidate::new(format!("/{}", command.name), &(command.description + &hint)));
    }
    if let Some(skills) = cx.get::<Skills>()
        && let Ok(found) = skills.snapshot(cx).await
    {
        let offered = found.skills.iter().filter(|skill| skill.user_invocable);
        all.extend(offered.map(|it| Candidate::new(format!("/{}", it.name), &it.description)));
    }
    all.sort_by(|a, b| a.word.cmp(&b.word));
    all.dedup_by(|a, b| a.word == b.word);
    all
}

/// What the word before the cursor could become.
pub(super) async fn candidates(agent: &Agent, before: &str) -> Vec<Candidate> {
    let word = mentions::words(before).last().unwrap_or_default();
    let plain = |words: &[&str]| Vec::from_iter(words.iter().map(|it| Candidate::new(*it, "")));
    let mut found = match before.strip_suffix(word).unwrap_or_default().trim() {
        _ if let Some(path) = word.strip_prefix('@') => {
            paths(agent, path).await.unwrap_or_default()
        }
        "" if word.starts_with('/') => commands(agent.context()).await,
        "/model" => {
            let names = models::usable(agent.context()).await;
            names.into_iter().map(|name| Candidate::new(name, "")).collect()
        }
        "/permission" => plain(&["read-only", "workspace-write", "danger-full-access"]),
        _ => Vec::new(),
    };
    found.retain(|candidate| candidate.word.starts_with(word));
    found
}

async fn paths(agent: &Agent, typed: &str) -> Result<Vec<Candidate>, Error> {
    let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |at| at + 1));
    let (path, folder) = (mentions::resolve(agent, folder)?, folder.to_owned());
    let shows_hidden = start.starts_with('.');
    dsh_prelude::kernel::blocking(move || {
        let entries = std::fs::read_dir(path)?.take(MAX_ENTRIES).flatten();
        let mut found = Vec::from_iter(entries.filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?.replace(' ', "\\ ");
            let end = if entry.path().is_dir() { "/" } else { "" };
            let is_offered = shows_hidden || !name.starts_with('.');
            is_offered.then(|| Candidate::new(format!("@{folder}{name}{end}"), ""))
        }));
        found.sort_by(|a, b| a.word.cmp(&b.word));
        Ok(found)
    })
    .await
}

/// Adds what all the candidates share, and gives those that are left to choose from.
pub(super) async fn complete(agent: &Agent, editor: &mut Editor) -> Result<Vec<Candidate>, Error> {
    let found = candidates(agent, editor.before()).await;
    let (Some(first), Some(last)) = (found.first(), found.last()) else { return Ok(found) };
    let is_shared = |start: &&str| found.iter().all(|it| it.word.starts_with(start));
    let mut starts = (0..=first.word.len()).rev().filter_map(|end| first.word.get(..end));
    let shared = starts.find(is_shared).unwrap_or_default();
    editor.erase(mentions::words(editor.before()).last().map_or(0, str::len));
    editor.insert(shared)?;
    if found.len() > 1 {
        return Ok(found);
    } else if !last.word.ends_with('/') {
        editor.insert(" ")?;
    }
    Ok(Vec::new())
}

/// A row for each, with the meanings in a column.
pub(super) fn rows(candidates: &[Candidate]) -> Vec<Line> {
    let word = |candidate: &Candidate| Line::new(CYAN, &format!("  {}", candidate.word));
    let column = candidates.iter().map(|it| word(it).width()).max().unwrap_or(0) + 2;
    let row = |it| word(it).then(&Line::blank(column - word(it).width())).and(DIM, &it.meaning);
    candidates.iter().map(row).collect()
}

pub(super) fn menu(candidates: &[Candidate]) -> Vec<Line> {
    let (shown, rest) = candidates.split_at(candidates.len().min(MAX_ROWS));
    let more = (!rest.is_empty()).then(|| Line::new(DIM, &format!("  … {} more", rest.len())));
    rows(shown).into_iter().chain(more).collect()
}
