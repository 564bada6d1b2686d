//! The limit on a reply's tokens. One that the user set is fixed; ganger's own is raised when a reply hits it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Assignment;
use crate::model::{CallLimits, Profile, Reply, tokens};
use crate::text::grouped;

/// The limit under a budget: enough for most replies, without reservations swallowing the budget.
const DEFAULT_UNDER_BUDGET: u32 = 1024;
/// The same for a model that reasons, since its reasoning counts against the limit.
const DEFAULT_WITH_REASONING: u32 = 4096;
const GROWTH: u32 = 4;
const HIGHEST: u32 = 64_000;

pub(super) struct OutputLimit {
    tokens: Option<u32>,
    /// How far we may raise it. Unset if the user chose it.
    ceiling: Option<u32>,
    /// The tokens of the last reply that was cut off.
    cut_at: Option<u64>,
    shared: Arc<CallLimits>,
}

impl OutputLimit {
    pub fn new(assignment: &Assignment, model: &Profile) -> Self {
        let chosen = assignment.sampling.max_tokens;
        let half_window = model.context_tokens.and_then(|tokens| u32::try_from(tokens / 2).ok());
        let ceiling = half_window.map_or(HIGHEST, |half| half.clamp(1, HIGHEST));
        let reasons =
            assignment.sampling.reasoning_effort.as_deref().map_or(model.reasons, |effort| effort != "none");
        let shared = Arc::clone(&model.limits);
        let [needed, affordable] =
            [&shared.needed_tokens, &shared.affordable_tokens].map(|tokens| tokens.load(Ordering::Relaxed));
        let wanted = needed.max(if reasons { DEFAULT_WITH_REASONING } else { 0 });
        let start = if affordable == 0 { wanted } else { wanted.min(affordable) }.max(DEFAULT_UNDER_BUDGET);
        let tokens = chosen.or(assignment.is_budgeted.then_some(start.min(ceiling)));
        Self { tokens, ceiling: chosen.is_none().then_some(ceiling), cut_at: None, shared }
    }

    pub fn tokens(&self) -> Option<u32> {
        self.tokens
    }

    pub fn was_raised(&self) -> bool {
        self.cut_at.is_some()
    }

    /// Makes room for more than a reply that was cut off, and says whether it could.
    pub fn raise(&mut self, reply: &Reply) -> bool {
        let written = written(reply);
        let reached = self.tokens.unwrap_or_else(|| u32::try_from(written).unwrap_or(u32::MAX));
        // It got little further than before the limit was raised, so the window ended it, and would again.
        let hit_window = reply.usage.is_some() && self.cut_at.is_some_and(|before| written < 2 * before);
        let raised =
            self.ceiling.map(|ceiling| reached.saturating_mul(GROWTH).max(DEFAULT_UNDER_BUDGET).min(ceiling));
        // A reply in the journal may have been cut off at a lower start than this attempt's.
        let had_less =
            self.cut_at.is_none() && reached > DEFAULT_UNDER_BUDGET && written < u64::from(reached);
        if hit_window || raised.is_none_or(|raised| raised <= reached && !had_less) {
            return false;
        }
        (self.tokens, self.cut_at) = (raised, Some(written));
        true
    }

    /// Has the next tasks start with room for a reply like this one, which ended by itself.
    pub fn share(&self, reply: &Reply) {
        let written = u32::try_from(written(reply)).unwrap_or(HIGHEST);
        let needed = if written > DEFAULT_UNDER_BUDGET { written.saturating_mul(2) } else { 0 };
        // The text alone may be far shorter than what was written.
        match reply.usage {
            Some(_) => self.shared.needed_tokens.store(needed, Ordering::Relaxed),
            None => _ = self.shared.needed_tokens.fetch_max(needed, Ordering::Relaxed),
        }
    }

    pub fn fault(reply: &Reply) -> String {
        format!(
            "the reply was cut off at {} tokens; raise --max-tokens or ask for less",
            grouped(written(reply))
        )
    }
}

fn written(reply: &Reply) -> u64 {
    reply.usage.map_or_else(|| tokens::estimate(reply.text.len()), |usage| usage.output)
}
