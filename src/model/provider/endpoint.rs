//! Works out from a model's name and the user's settings where calls go, in which format and with which key.

use std::collections::BTreeMap;

use reqwest::Url;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};

use super::api::Api;
use super::catalog::{self, BuiltIn, ProviderConfig};
use super::{cloud, headers};
use crate::error::{Error, Result, closest};
use crate::model::example_model;
use crate::model::table::{self, Caching, Traits};
use crate::model::tool::Opaque;

const OLLAMA_PORT: u16 = 11434;

/// What the user has said about providers.
pub(crate) struct ProviderSetup<'a> {
    /// Outranks the configuration and the environment.
    pub base_url: Option<&'a str>,
    /// The variable with the key that the user has paired with the address.
    pub key_env: Option<&'a str>,
    /// A line of `Name: value` for each header that the user has paired with the address.
    pub headers: Option<&'a str>,
    /// Where the run's calls went before. Only `base_url` outranks it.
    pub earlier: Option<&'a Address>,
    pub providers: &'a BTreeMap<String, ProviderConfig>,
    /// Reads an environment variable.
    pub env: &'a dyn Fn(&str) -> Option<String>,
    pub context_tokens: Option<u64>,
    /// Calls are to ask for the flex tier.
    pub is_flex: bool,
}

/// How the error for a missing key begins.
pub(crate) const NO_KEY: &str = "there is no key";

/// Where a provider is, and the variables whose key may go there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Address {
    pub base_url: String,
    key_envs: Vec<String>,
}

impl Address {
    /// A key goes only to its vendor, to the address in the vendor's own variable, or where the user pairs them.
    pub fn of(provider: &str, setup: &ProviderSetup<'_>) -> Result<Self> {
        let (built_in, config) = (catalog::built_in(provider), setup.providers.get(provider));
        let base = base_url(provider, built_in, setup)?;
        let is_base = |other: &str| Url::parse(other).is_ok_and(|other| is_same_place(&other, &base));
        let is_vendors = built_in.is_some_and(|known| {
            is_base(known.base_url) || address_in_variable(known, setup).is_some_and(|(_, url)| is_base(&url))
        });
        let is_configured = config.is_some_and(|config| {
            config.key_env.is_some() && config.base_url.as_deref().is_some_and(is_base)
        });
        let key_envs = match (setup.key_env, setup.earlier) {
            (Some(variable), _) => vec![variable.to_owned()],
            _ if is_vendors || is_configured => {
                catalog::key_envs(provider, setup.providers).into_iter().map(str::to_owned).collect()
            }
            (_, Some(earlier)) if is_base(&earlier.base_url) => earlier.key_envs.clone(),
            _ => Vec::new(),
        };
        Ok(Self { base_url: base.into(), key_envs })
    }
}

fn is_same_place(one: &Url, other: &Url) -> bool {
    one.as_str().trim_end_matches('/') == other.as_str().trim_end_matches('/')
}

impl<'a> ProviderSetup<'a> {
    /// What the config and the environment say, with no flags.
    pub fn new(
        providers: &'a BTreeMap<String, ProviderConfig>,
        env: &'a dyn Fn(&str) -> Option<String>,
    ) -> Self {
        Self {
            base_url: None,
            key_env: None,
            headers: None,
            earlier: None,
            providers,
            env,
            context_tokens: None,
            is_flex: false,
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        (self.env)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }
}

/// One model at one address. It is not `Debug`, because it holds the key.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub provider: String,
    pub model: String,
    pub traits: Traits,
    pub api: Api,
    base: Url,
    /// Where requests are posted.
    pub url: Url,
    pub key: Option<String>,
    /// The variables that it was looked for in.
    pub key_envs: Vec<String>,
    /// With the key among them.
    pub headers: HeaderMap,
    /// The address is the built-in provider's own, so what is known about that provider holds.
    pub is_official: bool,
    /// It speaks Responses beside chat completions, and the user has not chosen between them.
    pub prefers_responses: bool,
    pub is_flex: bool,
}

impl Endpoint {
    pub fn resolve(name: &str, setup: &ProviderSetup<'_>) -> Result<Self> {
        let (provider, model) = split(name)?;
        let (built_in, config) = (catalog::built_in(provider), setup.providers.get(provider));
        if built_in.is_none() && config.is_none() {
            return Err(unknown_provider(provider, model, setup));
        }
        let address = Address::of(provider, setup)?;
        let mut base = parse_base_url(&address.base_url)?;
        let is_official = built_in.is_some_and(|known| base.as_str().trim_end_matches('/') == known.base_url);
        let chosen_api = config.and_then(|config| config.api);
        let api = chosen_api.unwrap_or_else(|| match built_in {
            _ if cloud::is_cloud(provider) => cloud::locate(&mut base, model),
            Some(known) if is_official || known.api != Api::Responses => known.api,
            // Few servers but OpenAI's own speak Responses.
            _ => Api::ChatCompletions,
        });
        let needs_key = setup.key_env.is_some()
            || config.is_some_and(|config| config.key_env.is_some())
            || config.is_none() && cloud::is_cloud(provider)
            || is_official && api != Api::Ollama;
        if setup.is_flex && matches!(api, Api::Anthropic | Api::Ollama) {
            return Err(Error::usage(format!("{provider} has no flex tier"))
                .with_hint("leave out --service-tier, which is for OpenAI and Gemini"));
        }
        let key = key(provider, &address.key_envs, needs_key, setup)?;
        Ok(Self {
            provider: provider.to_owned(),
            model: model.to_owned(),
            traits: table::traits(model),
            api,
            url: route(&base, api, model, provider == "vertex" && chosen_api.is_none()),
            headers: all_headers(provider, &address, api, key.as_deref(), setup)?,
            key,
            key_envs: address.key_envs.clone(),
            is_official,
            is_flex: setup.is_flex,
            prefers_responses: chosen_api.is_none() && cloud::serves_responses(provider, &base, model),
            base,
        })
    }

    /// The same model in the Responses API, if this is chat completions.
    pub fn for_responses(&self) -> Option<Self> {
        let url = route(&self.base, Api::Responses, &self.model, false);
        (self.api == Api::ChatCompletions).then(|| Self { api: Api::Responses, url, ..self.clone() })
    }

    /// Where requests for a stream are posted.
    pub fn stream_url(&self) -> Url {
        let mut url = self.url.clone();
        if let Some(model) = self.url.path().strip_suffix(":generateContent") {
            url.set_path(&format!("{model}:streamGenerateContent"));
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
    }

    /// Another of the server's routes.
    pub fn url_of(&self, segments: &[&str]) -> Url {
        joined(&self.base, segments)
    }

    /// Names the model and the format that a stored turn came from.
    pub fn origin(&self) -> String {
        format!("{}:{} {}", self.provider, self.model, self.url.path())
    }

    /// What is stored of a turn that this model wrote.
    pub fn keep(&self, turn: serde_json::Value) -> Opaque {
        Opaque { origin: self.origin(), turn, after: None }
    }

    pub fn caching(&self) -> Option<Caching> {
        match (self.api, self.traits.caching) {
            (Api::Anthropic, _) => Some(Caching::Marks),
            (Api::ChatCompletions, marks @ Some(Caching::Marks)) if self.provider == "openrouter" => marks,
            (Api::ChatCompletions | Api::Responses, breakpoints @ Some(Caching::Breakpoints)) => breakpoints,
            _ => None,
        }
    }

    /// Whether OpenAI's own software answers there. Other servers may reject its newer fields.
    pub fn is_openais(&self) -> bool {
        self.is_official && self.provider == "openai" || self.prefers_responses && self.provider != "bedrock"
    }

    pub fn is_ollama_on_own_machine(&self) -> bool {
        self.api == Api::Ollama && !is_ollama_cloud(&self.model) && self.url.host_str() != Some("ollama.com")
    }
}

/// Whether Ollama passes calls to this model on to its own, paid service.
pub(crate) fn is_ollama_cloud(model: &str) -> bool {
    model.ends_with(":cloud") || model.ends_with("-cloud")
}

/// The config's headers may hold secrets too, so they go only to the address that the config leads to.
fn all_headers(
    provider: &str,
    address: &Address,
    api: Api,
    key: Option<&str>,
    setup: &ProviderSetup<'_>,
) -> Result<HeaderMap> {
    let bearer = key.map(|key| format!("Bearer {key}"));
    let own = match api {
        Api::Anthropic => vec![("x-api-key", key), ("anthropic-version", Some("2023-06-01"))],
        Api::Gemini => vec![("x-goog-api-key", key)],
        Api::ChatCompletions | Api::Responses | Api::Ollama => vec![("authorization", bearer.as_deref())],
    };
    let mut all = HeaderMap::new();
    for (name, value) in own {
        value.and_then(|value| value.parse().ok()).map(|value| all.insert(name, value));
    }
    let is_usual = Address::of(provider, &ProviderSetup::new(setup.providers, setup.env))
        .is_ok_and(|usual| usual.base_url.trim_end_matches('/') == address.base_url.trim_end_matches('/'));
    let configured =
        setup.providers.get(provider).filter(|_| is_usual).into_iter().flat_map(|config| &config.headers);
    let configured = configured.map(|(name, value)| Ok((name.as_str(), value.as_str())));
    for header in configured.chain(headers::split(setup.headers.unwrap_or_default())) {
        let (name, value) = header.and_then(|(name, value)| headers::parse(name, value, setup.env))?;
        all.insert(name, value);
    }
    Ok(all)
}

fn split(name: &str) -> Result<(&str, &str)> {
    let problem = match name.split_once(':') {
        Some((provider, model)) if !provider.is_empty() && !model.is_empty() => return Ok((provider, model)),
        Some((_, "")) => "names no model",
        None if catalog::built_in(name).is_some() => "names no model",
        _ => "names no provider",
    };
    Err(Error::usage(format!("`{name}` {problem}")).with_hint(concat!(
        "write PROVIDER:MODEL, as in `",
        example_model!(),
        "`, or `local` for the embedded model"
    )))
}

fn unknown_provider(provider: &str, model: &str, setup: &ProviderSetup<'_>) -> Error {
    let names = Vec::from_iter(catalog::names(setup.providers));
    let guess =
        closest(provider, names.iter().copied()).map(|name| format!("did you mean `{name}:{model}`? "));
    Error::usage(format!("there is no provider `{provider}`")).with_hint(format!(
        "{}the providers are {}; a [providers.{provider}] table adds one",
        guess.unwrap_or_default(),
        names.join(", ")
    ))
}

fn base_url(provider: &str, built_in: Option<&BuiltIn>, setup: &ProviderSetup<'_>) -> Result<Url> {
    if let Some(url) = setup.base_url.or(setup.earlier.map(|earlier| earlier.base_url.as_str())) {
        return parse_base_url(url);
    }
    if let Some(url) = setup.providers.get(provider).and_then(|config| config.base_url.as_deref()) {
        return parse_base_url(url).map_err(|error| error.at(format_args!("[providers.{provider}]")));
    }
    let Some(known) = built_in else {
        return Err(Error::usage(format!("[providers.{provider}] has no base_url"))
            .with_hint("add one, such as base_url = \"http://127.0.0.1:8080/v1\""));
    };
    match address_in_variable(known, setup) {
        Some((variable, url)) => parse_base_url(&url).map_err(|error| error.at(variable)),
        None if known.base_url.is_empty() => {
            let hint = match provider {
                "azure" => "set AZURE_OPENAI_ENDPOINT, as in https://RESOURCE.openai.azure.com",
                _ => "set AWS_REGION, as in us-east-1",
            };
            Err(Error::usage(format!("there is no address for {provider}")).with_hint(hint))
        }
        None => parse_base_url(known.base_url),
    }
}

/// The vendor's own variable for another address, and that address.
fn address_in_variable(known: &BuiltIn, setup: &ProviderSetup<'_>) -> Option<(&'static str, String)> {
    let variable = known.base_url_env?;
    let Some(value) = setup.variable(variable) else {
        let regions = ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().filter(|_| known.name == "bedrock");
        return regions.filter_map(|name| Some((name, cloud::bedrock_url(&setup.variable(name)?)?))).next();
    };
    Some((variable, if known.api == Api::Ollama { ollama_url(value) } else { value }))
}

/// `OLLAMA_HOST` may leave out the scheme, and then the host or the port too.
fn ollama_url(host: String) -> String {
    if host.contains("://") {
        return host;
    }
    let (authority, path) = host.split_once('/').unwrap_or((&host, ""));
    match authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
        Some(("", port)) => format!("http://127.0.0.1:{port}/{path}"),
        Some(_) => format!("http://{authority}/{path}"),
        None => format!("http://{authority}:{OLLAMA_PORT}/{path}"),
    }
}

/// The errors never repeat the URL, which may hold a secret.
pub(crate) fn parse_base_url(text: &str) -> Result<Url> {
    let malformed = |problem: &str| {
        Error::usage(format!("the base URL is malformed: {problem}"))
            .with_hint("write it in full, as in http://127.0.0.1:8080/v1")
    };
    let url = Url::parse(text).map_err(|cause| malformed(&cause.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(malformed("it must begin with http:// or https://"));
    }
    let is_secret =
        |name: &str| ["key", "token", "secret", "password"].iter().any(|word| name.contains(word));
    let has_secret_parameter = url.query_pairs().any(|(name, _)| is_secret(&name.to_lowercase()));
    if !url.username().is_empty() || url.password().is_some() || has_secret_parameter {
        return Err(Error::usage("the base URL holds credentials, which would be stored with the run")
            .with_hint("put the key in a variable, and name that with --key-env"));
    }
    Ok(url)
}

fn key(
    provider: &str,
    variables: &[String],
    is_required: bool,
    setup: &ProviderSetup<'_>,
) -> Result<Option<String>> {
    match variables.iter().find_map(|variable| Some((variable, setup.variable(variable)?))) {
        Some((_, key)) if key.bytes().all(|byte| matches!(byte, b' '..=b'~')) => Ok(Some(key)),
        Some((variable, _)) => Err(Error::usage(format!("{variable} holds a character that no key has"))
            .with_hint("copy the key again, without line breaks or curly quotes")),
        None if is_required && !variables.is_empty() => {
            let variables = variables.join(" or ");
            Err(Error::usage(format!("{NO_KEY} for {provider} in {variables}"))
                .with_hint(format!("set {variables} to your key")))
        }
        None => Ok(None),
    }
}

fn route(base: &Url, api: Api, model: &str, is_vertex: bool) -> Url {
    let method = format!("{}:generateContent", model.strip_prefix("models/").unwrap_or(model));
    let segments: &[&str] = match api {
        Api::ChatCompletions => &["chat", "completions"],
        Api::Responses => &["responses"],
        Api::Anthropic => &["v1", "messages"],
        Api::Gemini if is_vertex => &["v1", "publishers", "google", "models", &method],
        Api::Gemini => &["v1beta", "models", &method],
        Api::Ollama => &["api", "chat"],
    };
    joined(base, segments)
}

fn joined(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
