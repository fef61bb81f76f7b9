//! The WebFetch tool.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use encoding_rs::{Encoding, UTF_8};
use reqwest::{Response, header};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use url::{Host as UrlHost, Url};

use super::{
    Tool, ToolContext, ToolOutput, address::is_public, parse_input, spec, tool::ToolError,
};
use crate::{model::ToolSpec, policy::Access, system::net};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 10;
const MOST_BYTES: usize = 2 << 20;

pub struct WebFetch;

#[derive(Deserialize)]
struct Input<'a> {
    url: &'a str,
}

#[async_trait]
impl Tool for WebFetch {
    fn name(&self) -> &str {
        "WebFetch"
    }

    fn spec(&self) -> ToolSpec {
        let description =
            "Get a web page or other text by its http or https URL. HTML comes as plain text.";
        spec(
            self.name(),
            description,
            json!({"url": {"type": "string"}}),
            &["url"],
        )
    }

    fn prepare(&self, input: &mut Json, _: &ToolContext) -> Result<Access, String> {
        url_in(input).map(Access::Fetch)
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        let fetched = tokio::time::timeout(TIME_LIMIT, fetch(&input, cx)).await;
        fetched
            .unwrap_or_else(|_| Err("The page did not arrive within a minute.".into()))
            .into()
    }
}

fn url_in(input: &Json) -> Result<Url, String> {
    let Input { url } = parse_input(input)?;
    let parsed = Url::parse(url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    parsed.ok_or_else(|| format!("`{url}` is not an http or https URL."))
}

async fn fetch(input: &Json, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
    let began = Instant::now();
    let mut url = url_in(input)?;
    for _ in 0..=MOST_REDIRECTS {
        let response = get(&url, cx).await?;
        let status = response.status();
        let location = response
            .headers()
            .get(header::LOCATION)
            .filter(|_| status.is_redirection());
        let (bytes, text) =
            match location.and_then(|location| url.join(location.to_str().ok()?).ok()) {
                Some(next) if next.host() == url.host() => {
                    url = next;
                    continue;
                }
                // The rules have judged only this host.
                Some(next) => (
                    0,
                    format!("{url} redirects to another host. To go there, fetch {next}"),
                ),
                None => read_text(response).await?,
            };
        let is_error = status.is_client_error() || status.is_server_error();
        let text = cx.fit(&if is_error {
            format!("HTTP {status}\n{text}")
        } else {
            text
        });
        let response = json!({
            "result": text,
            "code": status.as_u16(),
            "codeText": status.canonical_reason(),
            "bytes": bytes,
            "url": url.as_str(),
            "durationMs": began.elapsed().as_millis(),
        });
        return Ok(ToolOutput {
            is_error,
            ..ToolOutput::with_response(text, response)
        });
    }
    Err(format!("{url} redirects more than {MOST_REDIRECTS} times.").into())
}

async fn get(url: &Url, cx: &ToolContext) -> Result<Response, ToolError> {
    let mut client = net::client(url, |name| cx.processes.var(name))?;
    if !(cx.names_host)(url) {
        let name = url.host_str().unwrap_or_default();
        let addresses = resolve(url)
            .await
            .map_err(|cause| format!("Can't find {name}: {cause}"))?;
        if let Some(private) = addresses.iter().find(|address| !is_public(address.ip())) {
            let remedy = format!("The user can permit it with --allow 'WebFetch(domain:{name})'.");
            let ip = private.ip();
            return Err(format!("Refused: {name} is at a private address, {ip}. {remedy}").into());
        }
        // A second look-up could give another answer.
        client = client.resolve_to_addrs(name, &addresses);
    }
    let request = client
        .build()?
        .get(url.clone())
        .header(header::ACCEPT, "text/markdown, text/html, */*;q=0.8");
    request
        .send()
        .await
        .map_err(|cause| format!("Can't fetch {url}: {}", net::root_cause(&cause)).into())
}

async fn resolve(url: &Url) -> std::io::Result<Vec<SocketAddr>> {
    let port = url.port_or_known_default().unwrap_or_default();
    Ok(match url.host() {
        Some(UrlHost::Domain(name)) => tokio::net::lookup_host((name, port)).await?.collect(),
        Some(UrlHost::Ipv4(address)) => vec![(address, port).into()],
        Some(UrlHost::Ipv6(address)) => vec![(address, port).into()],
        None => return Err(std::io::Error::other("the URL has no host")),
    })
}

/// The body's size and its text.
async fn read_text(mut response: Response) -> Result<(usize, String), ToolError> {
    let kind = response
        .headers()
        .get(header::CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok());
    let kind = kind.unwrap_or("of no stated type").to_owned();
    let mut body = Vec::new();
    while body.len() <= MOST_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    if body.contains(&0) {
        return Err(format!("The content is {kind}, not text.").into());
    }
    let label = kind
        .split_once("charset=")
        .map_or("", |(_, label)| label.trim_matches('"'));
    let encoding = Encoding::for_label(label.as_bytes()).unwrap_or(UTF_8);
    let mut text = encoding.decode(&body).0.into_owned();
    if kind.contains("html") {
        text = tokio::task::spawn_blocking(move || {
            nanohtml2text::html2text(&text).replace("\r\n", "\n")
        })
        .await?;
    }
    if body.len() > MOST_BYTES {
        text += &format!("\n[Only the first {} MB were fetched.]", MOST_BYTES >> 20);
    }
    Ok((body.len(), text))
}
