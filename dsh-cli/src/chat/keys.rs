//! Where a key goes: to a key that is typed unseen, to a search, to a dialog, or to the message line.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use dsh_prelude::Error;

use super::completion;
use super::editor::Editor;
use super::search::Search;
use super::talk::Chat;
use super::talk::Submitted;

const CONTROL: KeyModifiers = KeyModifiers::CONTROL;

impl Chat<'_> {
    pub(super) async fn input(&mut self, event: Event) -> Result<(), Error> {
        match event {
            Event::Resize(..) => {
                self.screen.measure();
                return Ok(());
            }
            Event::Key(key) if key.kind == KeyEventKind::Release => return Ok(()),
            _ => {}
        }
        self.dialogs.stir();
        self.candidates.clear();
        self.hint = None;
        self.caution.next_key();
        match event {
            Event::Paste(text) => self.focused().insert(&text),
            Event::Key(key) => self.press(key).await,
            _ => Ok(()),
        }
    }

    fn focused(&mut self) -> &mut Editor {
        let secret = self.secret.as_mut().map(|(_, editor)| editor);
        let query = self.search.as_mut().map(|search| &mut search.query);
        secret.or(query).or(self.dialogs.editor.as_mut()).unwrap_or(&mut self.editor)
    }

    async fn press(&mut self, key: KeyEvent) -> Result<(), Error> {
        let is_sent = self.focused().is_sent_by(key);
        let is_blank = self.focused().text().trim().is_empty();
        match (key.code, key.modifiers) {
            (KeyCode::Char('c' | 'd'), CONTROL) | (KeyCode::Esc, _) if self.secret.is_some() => {
                self.secret = None;
            }
            (KeyCode::Char('l'), CONTROL) => self.screen.clear().await?,
            #[cfg(unix)]
            (KeyCode::Char('z'), CONTROL) => self.screen.suspend().await?,
            _ if let Some(search) = &mut self.search => {
                if !search.press(key, &mut self.history, &mut self.editor)? {
                    self.search = None;
                }
            }
            (KeyCode::Char('c'), CONTROL) => self.interrupt(),
            (KeyCode::Char('d'), CONTROL) if self.focused().text().is_empty() => {
                self.is_over = self.may_close("Leaving", "Ctrl-D");
            }
            _ if is_sent && is_blank => {}
            _ if is_sent => self.send().await?,
            (KeyCode::Esc, _) if self.dialogs.editor.is_some() => {
                self.dialogs.answer(None, &mut self.screen)?;
            }
            _ if self.secret.is_some() || self.dialogs.editor.is_some() => {
                self.focused().press(key)?;
            }
            _ => self.edit_message(key).await?,
        }
        Ok(())
    }

    async fn edit_message(&mut self, key: KeyEvent) -> Result<(), Error> {
        let (editor, agent) = (&mut self.editor, &self.conversation.agent);
        match (key.code, key.modifiers) {
            (KeyCode::Tab, _) => self.candidates = completion::complete(agent, editor).await?,
            (KeyCode::Char('r'), CONTROL) => self.search = Some(Search::default()),
            (KeyCode::Up, _) | (KeyCode::Char('p'), CONTROL) if editor.is_on_first_line() => {
                self.history.back(editor);
            }
            (KeyCode::Down, _) | (KeyCode::Char('n'), CONTROL) if editor.is_on_last_line() => {
                self.history.forward(editor);
            }
            _ => {
                editor.press(key)?;
                if editor.text().starts_with('/') && !editor.text().contains(char::is_whitespace) {
                    self.candidates = completion::candidates(agent, editor.text()).await;
                }
            }
        }
        Ok(())
    }

    async fn send(&mut self) -> Result<(), Error> {
        if let Some((name, key)) = self.secret.take() {
            return self.store_key(&name, key.text()).await;
        }
        let typed = self.focused().text().to_owned();
        if self.dialogs.editor.is_none() {
            if self.submit(&typed).await? != Submitted::Held {
                self.editor.replace(String::new());
            }
        } else if !self.dialogs.answer(Some(&typed), &mut self.screen)? {
            // The words go first, so that the step after the refusal cannot miss them.
            match self.submit(&typed).await? {
                Submitted::Message => self.dialogs.refuse_with(typed.trim(), &mut self.screen),
                Submitted::Command => {
                    self.dialogs.editor = Some(Editor::default());
                    self.hint = Some("The approval still waits.");
                }
                Submitted::Held => {}
            }
        }
        Ok(())
    }

    fn interrupt(&mut self) {
        if self.conversation.is_busy() || self.dialogs.is_open() {
            let mut unread = self.conversation.stop();
            unread.extend(Some(self.editor.text().to_owned()).filter(|draft| !draft.is_empty()));
            self.editor.replace(unread.join("\n"));
        } else if self.editor.text().is_empty() {
            self.hint = Some("Ctrl-D leaves");
        } else {
            self.editor.clear();
            self.hint = Some("Ctrl-Y brings the line back");
        }
    }
}
