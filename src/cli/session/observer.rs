//! Passing each of the engine's events on to whatever in this process acts on it.

use crate::cli::progress::Display;
use crate::cli::questions::Conversation;
use crate::cli::signals::Signaller;
use crate::engine::Event;
use crate::journal::OwnedRun;
use crate::pattern::{Pattern, Role};

pub(super) struct Observer<'a> {
    pub run: &'a OwnedRun,
    pub pattern: &'a Pattern,
    pub display: Display,
    pub signaller: Option<Signaller>,
    pub conversation: Option<Conversation>,
}

impl Observer<'_> {
    pub fn observe(&mut self, event: Event) {
        match (event, &self.conversation) {
            (Event::TaskEnded(task), _) => {
                self.signaller.iter_mut().for_each(|signaller| signaller.signal(&task));
                if task.role == Role::SUPERVISOR {
                    // A file may be half edited. If it is still unreadable when the run ends, that is said then.
                    _ = self.pattern.sync_files(self.run);
                }
            }
            (Event::QuestionsOpen, Some(conversation)) => {
                self.display.give_way(true);
                conversation.begin();
            }
            (event, conversation) => {
                self.display.give_way(conversation.as_ref().is_some_and(Conversation::has_the_screen));
                self.display.show(event);
            }
        }
    }
}
