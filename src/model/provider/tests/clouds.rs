//! Where the clouds' names lead, and what each server is asked about a model.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::json;

use super::super::settings::Adjustment;
use super::*;

fn open(name: &str, env: &[(&str, &str)]) -> crate::error::Result<ProviderModel> {
    let env = |name: &str| env.iter().find(|(set, _)| *set == name).map(|(_, value)| (*value).to_owned());
    ProviderModel::new(name, &ProviderSetup::new(&BTreeMap::new(), &env))
}

/// The origin of a server that answers one request with this body.
fn serving_once(body: Value) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut connection, body) = (listener.accept().unwrap().0, body.to_string());
        assert!(connection.read(&mut [0; 4096]).unwrap() > 0);
        write!(
            connection,
            "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        _ = connection.read_to_end(&mut Vec::new());
    });
    origin
}

#[test]
fn each_family_on_a_cloud_has_its_own_address_and_key_header() {
    let env = [
        ("AZURE_OPENAI_ENDPOINT", "https://r.openai.azure.com/"),
        ("AZURE_OPENAI_API_KEY", KEY),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_BEARER_TOKEN_BEDROCK", KEY),
        ("GOOGLE_API_KEY", KEY),
        ("OPENAI_BASE_URL", "https://eu.api.openai.com/v1"),
        ("OPENAI_API_KEY", KEY),
    ];
    let bedrock = "https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1";
    for (name, url, header) in [
        ("azure:mine", "https://r.openai.azure.com/openai/v1/responses", "authorization"),
        ("azure:claude-sonnet-5-5", "https://r.services.ai.azure.com/anthropic/v1/messages", "x-api-key"),
        ("bedrock:us.openai.gpt-6-luna", &format!("{bedrock}/responses"), "authorization"),
        ("bedrock:openai.gpt-oss-20b-1:0", &format!("{bedrock}/chat/completions"), "authorization"),
        (
            "bedrock:anthropic.claude-haiku-4-5",
            "https://bedrock-mantle.eu-west-1.api.aws/anthropic/v1/messages",
            "x-api-key",
        ),
        (
            "vertex:m",
            "https://aiplatform.googleapis.com/v1/publishers/google/models/m:generateContent",
            "x-goog-api-key",
        ),
        ("openai:m", "https://eu.api.openai.com/v1/responses", "authorization"),
    ] {
        let model = open(name, &env).unwrap();
        let uses_responses = model.adjustments().contains(&Adjustment::UseResponses);
        let endpoint = &model.responses.as_ref().filter(|_| uses_responses).unwrap_or(&model.route).endpoint;
        assert_eq!(endpoint.url.as_str(), url);
        assert!(endpoint.headers[header].to_str().unwrap().ends_with(KEY), "{name}");
    }
    let stored_under = open("openai:m", &env).unwrap().profile.endpoint;
    assert_eq!(stored_under, "https://eu.api.openai.com/v1/chat/completions");
}

#[test]
fn a_cloud_without_an_address_or_a_key_names_the_variable() {
    for (name, env, variable) in [
        ("azure:m", &[][..], "AZURE_OPENAI_ENDPOINT"),
        ("bedrock:m", &[("AWS_REGION", "x.example/")], "AWS_REGION"),
        ("bedrock:m", &[("AWS_DEFAULT_REGION", "us-east-1")], "AWS_BEARER_TOKEN_BEDROCK"),
    ] {
        assert!(open(name, env).err().unwrap().hint().unwrap().contains(variable), "{variable}");
    }
}

#[tokio::test]
async fn the_servers_shutdown_date_outranks_the_tables() {
    for (listed, expected) in
        [(json!("2027-03-01"), "2027-03-01"), (json!(null), "2027-01-14"), (json!("\u{1b}[2J"), "2027-01-14")]
    {
        let origin = serving_once(json!({"data": [{"id": "gpt-4o-mini", "shutdown_date": listed}]}));
        let model = open("openai:gpt-4o-mini", &[("OPENAI_BASE_URL", &origin)]).unwrap();
        assert_eq!(model.shutdown_date().await.as_deref(), Some(expected));
    }
}

#[tokio::test]
async fn ollamas_cloud_is_asked_for_its_window_and_gets_the_schema_in_the_prompt() {
    let origin = serving_once(json!({"model_info": {"gptoss.context_length": 131_072}}));
    let mut model = open("ollama:gpt-oss:120b-cloud", &[("OLLAMA_HOST", &origin)]).unwrap();
    assert_eq!(model.profile.context_tokens, Some(131_072));

    let stand_in = StandIn::start(|_| Answer::text("{}"));
    super::redirect(&mut model, format!("{}/api/chat", stand_in.url()).parse().unwrap());
    model.complete(&ask_for(json!({"type": "object"}))).await.unwrap();
    let call = stand_in.calls().remove(0);
    assert_eq!((call.schema, &call.body["options"]), (None, &json!({})));
    assert!(call.prompt.contains("JSON Schema"));
}
