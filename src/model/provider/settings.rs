//! Fits a request's settings to a model: by what the table says, and by what its server has refused.

use std::collections::BTreeSet;

use super::api::Api;
use super::endpoint::Endpoint;
use super::failure::{Complaint, Fault};
use crate::model::effort::Effort;
use crate::model::table::{Caching, LimitField, Reasoning, Temperature, Tools};
use crate::model::{Request, confidence};

/// The output limit once OpenRouter has found too little credit for the model's own.
const AFFORDABLE_TOKENS: u32 = 8_192;
const UNKNOWN_FIELD: &[&str] =
    &["unsupported", "not support", "unrecognized", "unknown", "extra", "unexpected"];

/// The settings as they are sent.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub limit_field: LimitField,
    pub effort: Option<Effort>,
    /// The window that Ollama is to load the model with.
    pub window: Option<u64>,
    pub caching: Option<Caching>,
    pub has_cache_key: bool,
    /// Responses is to return its reasoning, encrypted.
    pub asks_for_reasoning: bool,
    pub past_thinking: PastThinking,
    /// Set if log probabilities are asked for.
    pub top_logprobs: Option<u8>,
    pub is_flex: bool,
}

/// Which of its earlier thinking a model is sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PastThinking {
    All,
    /// What still follows the messages that it was written after.
    Bound,
    None,
}

/// A change that a refusal calls for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Adjustment {
    UseResponses,
    BindThinking,
    /// For the refused request alone.
    DropThinking,
    DropCaching,
    DropLogprobs,
    DropEncryptedReasoning,
    SwapLimitField,
    LimitOutput,
    DropTemperature,
    UsualEffort,
    DropEffort,
}

pub(super) type Adjustments = BTreeSet<Adjustment>;

impl Settings {
    pub fn fit(
        request: &Request,
        endpoint: &Endpoint,
        window: Option<u64>,
        made: &Adjustments,
    ) -> Result<Self, Fault> {
        let (api, traits, has) = (endpoint.api, endpoint.traits, |adjustment| made.contains(&adjustment));
        let effort = asked_effort(request)?.filter(|_| !has(Adjustment::DropEffort)).map(|asked| {
            let usual =
                if has(Adjustment::UsualEffort) { asked.clamp(Effort::Low, Effort::High) } else { asked };
            usual.within(traits.efforts)
        });
        let reasons =
            effort.map_or(traits.reasoning == Some(Reasoning::Default), |level| level != Effort::None);
        let takes_temperature = match traits.temperature {
            Temperature::Always if api != Api::Anthropic => true,
            Temperature::Always | Temperature::UnlessReasoning => !reasons,
            Temperature::Never => false,
        };
        Ok(Self {
            temperature: request
                .temperature
                .filter(|_| takes_temperature && !has(Adjustment::DropTemperature)),
            max_tokens: request.max_tokens.or(has(Adjustment::LimitOutput).then_some(AFFORDABLE_TOKENS)),
            limit_field: match (traits.limit, has(Adjustment::SwapLimitField)) {
                (field, false) => field,
                (LimitField::MaxTokens, true) => LimitField::MaxCompletionTokens,
                (LimitField::MaxCompletionTokens, true) => LimitField::MaxTokens,
            },
            effort,
            is_flex: endpoint.is_flex,
            window: window.filter(|_| endpoint.is_ollama_on_own_machine()),
            caching: endpoint.caching().filter(|_| !has(Adjustment::DropCaching)),
            has_cache_key: endpoint.is_openais() && !has(Adjustment::DropCaching),
            // Models that do not reason refuse this.
            asks_for_reasoning: api == Api::Responses
                && !request.tools.is_empty()
                && (traits.reasoning.is_some() || effort.is_some())
                && !has(Adjustment::DropEncryptedReasoning),
            // OpenAI gives none while a model reasons.
            top_logprobs: (request.is_rated
                && !has(Adjustment::DropLogprobs)
                && (api == Api::Ollama || matches!(api, Api::ChatCompletions | Api::Responses) && !reasons))
                .then_some(confidence::ALTERNATIVES),
            past_thinking: match traits.tools {
                _ if has(Adjustment::DropThinking) => PastThinking::None,
                tools if tools == Tools::Bound || has(Adjustment::BindThinking) => PastThinking::Bound,
                _ => PastThinking::All,
            },
        })
    }

    pub fn service_tier(&self) -> Option<&'static str> {
        self.is_flex.then_some("flex")
    }

    /// What to change, if the server's complaint is about one of these settings.
    pub fn adjustment_for(
        &self,
        complaint: &Complaint,
        request: &Request,
        endpoint: &Endpoint,
    ) -> Option<Adjustment> {
        if complaint.is_too_dear() {
            return self.max_tokens.is_none().then_some(Adjustment::LimitOutput);
        }
        let says = |phrases: &[&str]| complaint.may_be_about_a_setting() && complaint.says(phrases);
        let is_chat = endpoint.api == Api::ChatCompletions;
        let needs_responses =
            says(&["/responses"]) || endpoint.traits.tools == Tools::Responses && says(&["tool"]);
        if self.top_logprobs.is_some() && complaint.says(&["logprob", "log prob"]) {
            Some(Adjustment::DropLogprobs)
        } else if is_chat && !request.tools.is_empty() && needs_responses {
            Some(Adjustment::UseResponses)
        } else if complaint.is_about_bound_thinking() {
            Some(if self.past_thinking == PastThinking::All {
                Adjustment::BindThinking
            } else {
                Adjustment::DropThinking
            })
        } else if (self.caching.is_some() || self.has_cache_key) && says(&["prompt_cache", "cache_control"]) {
            Some(Adjustment::DropCaching)
        } else if self.asks_for_reasoning && says(&["encrypted", "'include'", "\"include\""]) {
            Some(Adjustment::DropEncryptedReasoning)
        } else if is_chat
            && self.max_tokens.is_some()
            && says(&["max_completion_tokens"])
            && says(UNKNOWN_FIELD)
        {
            Some(Adjustment::SwapLimitField)
        } else if self.temperature.is_some() && says(&["temperature"]) {
            Some(Adjustment::DropTemperature)
        } else {
            let is_refused = says(&["effort"]) || says(&["think", "reasoning"]) && says(UNKNOWN_FIELD);
            let effort = self.effort.filter(|_| is_refused)?;
            let is_usual = (Effort::Low..=Effort::High).contains(&effort);
            Some(if is_usual { Adjustment::DropEffort } else { Adjustment::UsualEffort })
        }
    }

    /// How these differ from what the user asked of the model with this name.
    pub fn notes(&self, request: &Request, name: &str) -> Vec<String> {
        let mut notes = Vec::new();
        match (asked_effort(request).ok().flatten(), self.effort) {
            (Some(asked), Some(sent)) if asked != sent => {
                notes.push(format!(
                    "{name} does not take the reasoning effort `{asked}`, so it gets `{sent}`"
                ));
            }
            (Some(_), None) => notes.push(format!("{name} takes no reasoning effort, so that is left out")),
            _ => {}
        }
        if request.temperature.is_some() && self.temperature.is_none() {
            notes.push(format!("{name} takes no temperature with these settings, so that is left out"));
        }
        if request.max_tokens != self.max_tokens {
            notes.push(format!(
                "your credit does not cover the longest reply of {name}, so replies end at {AFFORDABLE_TOKENS} tokens; --max-tokens sets another limit"
            ));
        }
        notes
    }
}

fn asked_effort(request: &Request) -> Result<Option<Effort>, Fault> {
    let named = |word| {
        Effort::named(word).ok_or_else(|| Fault::Unsendable(format!("there is no reasoning effort `{word}`")))
    };
    request.reasoning_effort.as_deref().map(named).transpose()
}
