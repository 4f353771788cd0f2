//! What a line that was sent does: a command of the chat or of the harness, or a message.

use dsh_prelude::agents::Status;
use dsh_prelude::interaction::Commands;
use dsh_prelude::llm::KeyUse;
use dsh_prelude::settings::CredentialStore;
use dsh_prelude::{AgentBuilder, Error, WithPreset};

use super::conversation::Conversation;
use super::editor::Editor;
use super::mentions::Images;
use super::talk::{Chat, Submitted};
use super::text::{DIM, PLAIN, YELLOW};
use super::transcript::echo;
use super::{completion, models};
use crate::{headless, task};

const KEYS: &str = "Enter sends, and steers while it works. Alt-Enter or Ctrl-J begins a line.\n\
    Tab completes /commands and @paths. Up recalls, and Ctrl-R searches.\n\
    Ctrl-C stops the work or clears the line. Ctrl-D leaves.";

impl Chat<'_> {
    /// After an error nothing has happened, and the line is the caller's to keep.
    pub(super) async fn submit(&mut self, typed: &str) -> Result<Submitted, Error> {
        self.conversation.stopped().await;
        self.conversation.catch_up(&mut self.screen).await?;
        let line = typed.trim();
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let mut submitted = Submitted::Command;
        match (&*name.to_ascii_lowercase(), rest.trim()) {
            ("/exit" | "/quit", "") if self.may_close("Leaving", "Enter") => self.is_over = true,
            ("/help", "") => self.help().await,
            ("/new" | "/clear", "") if self.conversation.is_busy() => {
                return Err(Error::new("USAGE", "it is still at work; Ctrl-C stops it"));
            }
            ("/new" | "/clear", "") if self.may_close("A new session", "Enter") => {
                self.begin_anew().await?;
            }
            ("/exit" | "/quit" | "/new" | "/clear", "") => submitted = Submitted::Held,
            // Not an error, which would leave what may be the key on the screen.
            ("/key", given) => {
                self.ask_for_key(!given.is_empty());
                return Ok(submitted);
            }
            ("/model", choice) => self.model(choice).await?,
            ("/exit" | "/quit" | "/help" | "/new" | "/clear", _) => {
                return Err(Error::new("USAGE", format!("{name} takes no words after it")));
            }
            _ => submitted = self.pass_on(name, line).await?,
        }
        if submitted != Submitted::Held {
            self.history.add(typed).await;
        }
        Ok(submitted)
    }

    /// Work that would be lost takes a second press of the key.
    pub(super) fn may_close(&mut self, deed: &str, key: &str) -> bool {
        let loss = self.conversation.at_stake();
        self.caution.passes(loss.map(|loss| format!("{deed} {loss}. {key} again goes ahead.")))
    }

    async fn pass_on(&mut self, name: &str, line: &str) -> Result<Submitted, Error> {
        let (agent, cancel) = (self.conversation.agent.clone(), self.conversation.cancel.clone());
        if let Some((name, commands)) =
            name.strip_prefix('/').zip(agent.context().get::<Commands>())
        {
            if commands.find(agent.context(), name).is_some() {
                let line = line.to_owned();
                self.conversation.commands.spawn(async move {
                    let _shown_from_the_log = commands.execute(&agent, &line, &cancel).await;
                });
                return Ok(Submitted::Command);
            } else if !task::names_skill(&agent, line).await? {
                // It fails, naming the nearest command, unless the line only begins with a path.
                commands.execute(&agent, line, &cancel).await?;
            }
        }
        if models::advice(&agent).await.is_some() {
            let advice = "not sent, as the model has no key; clear the line, then /key or /model";
            return Err(Error::new("USAGE", advice));
        }
        // Words at an approval are for whoever asks, which may be a subagent.
        let agent = self.dialogs.asker().unwrap_or(agent);
        let images = Images::named_in(line, &agent).await?;
        if !self.caution.passes(images.warning()) {
            return Ok(Submitted::Held);
        }
        let message = images.attach_to(line, &agent).await?;
        match agent.status() {
            Status::Running => agent.steer(message)?,
            _ => agent.send(message)?,
        }
        Ok(Submitted::Message)
    }

    async fn help(&mut self) {
        let all = completion::commands(self.conversation.agent.context()).await;
        let (width, screen) = (self.screen.width, &mut self.screen);
        echo("/help", screen);
        screen.gap();
        screen.print(completion::rows(&all).iter().map(|row| row.clip(width)));
        screen.say(DIM, "  ", KEYS);
    }

    async fn model(&mut self, choice: &str) -> Result<(), Error> {
        let agent = self.conversation.agent.clone();
        let said = if choice.is_empty() {
            let usable = models::usable(agent.context()).await;
            let (open, listed): (Vec<_>, _) = usable.into_iter().partition(|it| it.ends_with('/'));
            let open = format!("Name any model of: {}", open.join(" "));
            let rest = "`dsh models` lists the routes that lack a key too.";
            [listed, vec![open, rest.into()]].concat().join("\n")
        } else {
            models::choose(&agent, choice)?;
            format!("The next step uses {choice}.")
        };
        echo(&format!("/model {choice}"), &mut self.screen);
        self.screen.say(PLAIN, "  ", &said);
        self.advise().await;
        Ok(())
    }

    pub(super) async fn advise(&mut self) {
        if let Some(advice) = models::advice(&self.conversation.agent).await {
            self.screen.say(YELLOW, "! ", &advice);
        }
    }

    /// The new session keeps the model, and otherwise begins as the flags say.
    async fn begin_anew(&mut self) -> Result<(), Error> {
        let agent = self.arguments.preset.iter().fold(self.harness.agent(), AgentBuilder::preset);
        let agent = agent.await?;
        agent.set_model(self.conversation.agent.model());
        headless::permit(&agent, self.arguments).await?;
        let new = Conversation::new(agent, true, self.changes.clone());
        let resume = std::mem::replace(&mut self.conversation, new).close(self.harness).await?;
        echo("/new", &mut self.screen);
        self.screen.say(PLAIN, "  ", "This is a new session.");
        if let Some(flag) = resume {
            let command = super::command(self.arguments, &flag);
            self.screen.say(DIM, "  ", &format!("To go back to the last one:\n{command}"));
        }
        Ok(())
    }

    fn ask_for_key(&mut self, was_given: bool) {
        let agent = &self.conversation.agent;
        if was_given {
            self.screen.say(YELLOW, "! ", "That was not stored: a key is typed unseen, below.");
        }
        match (models::key_use(agent), agent.context().get::<CredentialStore>()) {
            (KeyUse::Required(name) | KeyUse::Optional(name), Some(_)) => {
                self.secret = Some((name, Editor::default()));
            }
            (_, Some(_)) => self.screen.say(PLAIN, "  ", "This model takes no key."),
            (_, None) => self.screen.say(YELLOW, "! ", "This profile stores no keys."),
        }
    }

    pub(super) async fn store_key(&mut self, name: &str, key: &str) -> Result<(), Error> {
        self.harness.context().require::<CredentialStore>()?.set(name, key.trim()).await?;
        self.screen.say(PLAIN, "  ", &format!("{name} is stored."));
        Ok(())
    }
}
