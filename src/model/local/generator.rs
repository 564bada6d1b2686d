//! Generates one reply token by token: applies the grammar, samples, and breaks repetition loops.

use std::collections::BTreeMap;

use llguidance::Matcher;
use llguidance::toktrie::TokenizerEnv;

use super::Fallible;
use super::vocabulary::Vocabulary;
use crate::model::Finish;
use crate::model::confidence::{ALTERNATIVES, Token};

/// The longest phrase, in tokens, whose repetition counts as a loop.
const LONGEST_LOOP: usize = 96;
/// Short phrases repeat for good reasons, so a loop must have gone on for at least this many tokens.
const SHORTEST_RUN: usize = 20;

pub(super) struct Generator {
    /// The prompt, then the reply so far.
    tokens: Vec<u32>,
    prompt_len: usize,
    max_tokens: usize,
    grammar: Option<Matcher>,
    temperature: f32,
    random: fastrand::Rng,
    finish: Option<Finish>,
    /// If the reply is to be rated: the likeliest tokens at each place where there was a choice, the chosen one first.
    choices: Option<BTreeMap<usize, Vec<(u32, f64)>>>,
}

impl Generator {
    pub(super) fn new(
        prompt: Vec<u32>,
        max_tokens: usize,
        grammar: Option<Matcher>,
        temperature: f32,
    ) -> Fallible<Self> {
        let (prompt_len, random) = (prompt.len(), fastrand::Rng::new());
        let mut generator = Self {
            tokens: prompt,
            prompt_len,
            max_tokens,
            grammar,
            temperature,
            random,
            finish: None,
            choices: None,
        };
        generator.append_forced_tokens()?;
        Ok(generator)
    }

    pub(super) fn keep_probabilities(&mut self) {
        self.choices = Some(BTreeMap::new());
    }

    /// The reply's tokens, with their probabilities among those that the grammar allowed.
    pub(super) fn rated_tokens(&self, vocabulary: &Vocabulary) -> Vec<Token> {
        let Some(choices) = &self.choices else { return Vec::new() };
        let token = |&(id, logprob): &(u32, f64)| {
            let bytes = vocabulary.tok_trie().token(id);
            Token {
                token: String::from_utf8_lossy(bytes).into(),
                logprob,
                bytes: Some(bytes.into()),
                top_logprobs: None,
            }
        };
        let rated = (self.prompt_len..).zip(self.reply()).map(|(place, id)| match choices.get(&place) {
            Some(top) => Token { top_logprobs: Some(top.iter().map(token).collect()), ..token(&top[0]) },
            None => token(&(*id, 0.0)),
        });
        rated.collect()
    }

    pub(super) fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub(super) fn prompt(&self) -> &[u32] {
        &self.tokens[..self.prompt_len]
    }

    pub(super) fn reply(&self) -> &[u32] {
        &self.tokens[self.prompt_len..]
    }

    pub(super) fn finish(&self) -> Option<Finish> {
        self.finish
    }

    /// Chooses the next token, and adds any that must follow it.
    pub(super) fn next_token(&mut self, logits: &[f32], vocabulary: &Vocabulary) -> Fallible<()> {
        let mut allowed: Vec<u32> = match &mut self.grammar {
            Some(grammar) => grammar.compute_mask()?.to_list(),
            None => (0..vocabulary.tok_trie().vocab_size() as u32).collect(),
        };
        if let Some(looping) = self.next_in_loop(vocabulary).filter(|_| allowed.len() > 1) {
            allowed.retain(|&token| token != looping);
        }
        let token = self.sample(logits, &allowed).ok_or("no token can come next")?;
        if vocabulary.ends_reply(token) {
            self.finish = Some(Finish::Complete);
            return Ok(());
        }
        if let Some(choices) = &mut self.choices {
            choices.insert(self.tokens.len(), likeliest(logits, allowed, token));
        }
        self.tokens.push(token);
        if let Some(grammar) = &mut self.grammar {
            grammar.consume_token(token)?;
        }
        self.append_forced_tokens()
    }

    /// Appends the tokens that the grammar forces, which saves a forward pass for each.
    fn append_forced_tokens(&mut self) -> Fallible<()> {
        let mut complete = false;
        if let Some(grammar) = &mut self.grammar {
            if !grammar.is_stopped() {
                self.tokens.extend(grammar.consume_ff_tokens());
            }
            if let Some(cause) = grammar.get_error() {
                return Err(cause.into());
            }
            complete = grammar.is_stopped();
        }
        let limit = self.prompt_len + self.max_tokens;
        if complete && self.tokens.len() <= limit {
            self.finish = Some(Finish::Complete);
        } else if self.tokens.len() >= limit {
            self.tokens.truncate(limit);
            self.finish = Some(Finish::Length);
        }
        Ok(())
    }

    /// The token that would keep a loop going.
    fn next_in_loop(&self, vocabulary: &Vocabulary) -> Option<u32> {
        let phrase = looping_phrase(self.reply())?;
        // JSON may rightly repeat its values, as in a list of equal labels. Only a loop inside a string is broken.
        if self.grammar.is_some() {
            let quotes = |tokens| {
                vocabulary.decode(tokens).replace(r"\\", "").replace("\\\"", "").matches('"').count()
            };
            if quotes(phrase) > 0 || quotes(self.reply()).is_multiple_of(2) {
                return None;
            }
        }
        phrase.first().copied()
    }

    /// Taking the best logit after adding Gumbel noise is the same as drawing from the softmax.
    fn sample(&mut self, logits: &[f32], allowed: &[u32]) -> Option<u32> {
        let mut best = (None, f32::NEG_INFINITY);
        for &token in allowed {
            let mut score = *logits.get(token as usize)?;
            if self.temperature > 0.0 {
                score -= self.temperature * (-self.random.f64().ln()).ln() as f32;
            }
            if score > best.1 {
                best = (Some(token), score);
            }
        }
        best.0
    }
}

/// The chosen token and its strongest rivals, with their log probabilities.
fn likeliest(logits: &[f32], mut allowed: Vec<u32>, chosen: u32) -> Vec<(u32, f64)> {
    let logit = |token: u32| f64::from(logits[token as usize]);
    let total =
        allowed.iter().map(|token| (logit(*token) - logit(chosen)).exp()).sum::<f64>().ln() + logit(chosen);
    allowed.retain(|token| *token != chosen);
    allowed.sort_unstable_by(|one, other| logit(*other).total_cmp(&logit(*one)));
    [chosen]
        .into_iter()
        .chain(allowed)
        .take(ALTERNATIVES.into())
        .map(|token| (token, logit(token) - total))
        .collect()
}

/// The phrase that `tokens` ends by saying at least three times over.
fn looping_phrase(tokens: &[u32]) -> Option<&[u32]> {
    (1..=LONGEST_LOOP).find_map(|period| {
        let run = (2 * period).max(SHORTEST_RUN);
        let tail = &tokens[tokens.len().checked_sub(run + period)?..];
        (tail[..run] == tail[period..]).then(|| &tail[run..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_a_loop_from_its_third_time() {
        let phrase: Vec<u32> = (0..12).collect();
        assert_eq!(looping_phrase(&phrase.repeat(2)), None);
        assert_eq!(looping_phrase(&phrase.repeat(3)), Some(&phrase[..]));
    }

    #[test]
    fn a_short_phrase_may_repeat_more_often() {
        assert_eq!(looping_phrase(&[7, 8].repeat(10)), None);
        assert_eq!(looping_phrase(&[7, 8].repeat(11)), Some(&[7, 8][..]));
    }
}
