//! Streamable HTTP, against a stand-in on the loopback interface.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::*;

/// Returns its address.
fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(&stream))));
    url
}

fn answer(mut stream: &TcpStream) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();

    let event = |result: Value| {
        ("200 OK", format!("data: {}\n\n", json!({"jsonrpc": "2.0", "id": request["id"], "result": result})))
    };
    let (status, body) = match request["method"].as_str() {
        _ if header("authorization: Bearer ") != Some(KEY) => ("401 Unauthorized", String::new()),
        Some("initialize") => event(json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "s", "version": "1"},
        })),
        Some("tools/list") => event(json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]})),
        Some("tools/call") => event(json!({"content": [
            {"type": "text", "text": request["params"]["arguments"]["text"]},
            {"type": "text", "text": KEY},
            {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        ]})),
        Some(_) => ("202 Accepted", String::new()),
        None => ("405 Method Not Allowed", String::new()),
    };
    let head =
        format!("content-type: text/event-stream\r\ncontent-length: {}\r\nconnection: close", body.len());
    write!(stream, "HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}")
}

#[tokio::test]
async fn the_key_goes_to_the_server_and_stays_out_of_results() {
    let servers = start(json!({"url": serve(), "key_env": "SERVER_KEY"})).await.unwrap();
    let result = call(&servers, "s__echo", json!({"text": "hello"})).await.unwrap();
    assert_eq!(result, "hello\n[hidden]\n[an image or a sound, which cannot be shown]");
    servers.stop().await;
}

#[tokio::test]
async fn a_refusal_is_reported() {
    let error = refusal(json!({"url": serve()})).await;
    assert!(error.contains("401"), "{error}");
}
