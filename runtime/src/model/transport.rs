//! One signed request to a model service, and its streamed answer.

use std::{
    io,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::TryStreamExt;
use reqwest::{
    Method, Response,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use tokio::{sync::OnceCell, time::timeout};
use url::Url;

use super::{
    QuotaReport, Request, Search,
    api::{self, Draft, Framing, Target},
    endpoint::Endpoint,
    fault::Fault,
    quota::QuotaFile,
};
use crate::{
    base::credential::is_loopback,
    config::{Api, Host},
    system::net,
};

const CONNECT_TIME: Duration = Duration::from_secs(30);
const ERROR_BYTES: usize = 64 << 10;

pub struct Transport {
    /// Has only the user's own variables.
    host: Host,
    quotas: QuotaFile,
    idle: Duration,
    http: OnceLock<io::Result<reqwest::Client>>,
    /// The last request was answered, so the next may reuse its connection.
    has_connection: AtomicBool,
    has_answered: AtomicBool,
    ollama_is_recent: OnceCell<()>,
}

impl Transport {
    pub fn new(host: Host, quotas: QuotaFile, idle: Duration) -> Self {
        Self {
            host,
            quotas,
            idle,
            http: OnceLock::new(),
            has_connection: AtomicBool::default(),
            has_answered: AtomicBool::default(),
            ollama_is_recent: OnceCell::new(),
        }
    }

    /// Whether this is a server on this machine that has not answered yet. It is more likely off than down.
    pub fn never_started(&self, endpoint: &Endpoint) -> bool {
        is_loopback(&endpoint.base) && !self.has_answered.load(Ordering::Relaxed)
    }

    pub async fn send(
        &self,
        target: &Target,
        api: Api,
        request: Request<'_>,
        search: Option<&Search>,
    ) -> Result<Draft, Fault> {
        let endpoint = &target.endpoint;
        if api == Api::Ollama {
            self.ollama_is_recent
                .get_or_try_init(|| self.require_recent_ollama(endpoint))
                .await?;
        }
        let body = target
            .body(api, request, search)
            .map_err(|error| Fault::lasting(error.to_string()))?;
        let size = body.len();
        let headers = target.headers(api, search.is_some());
        let post = sign(
            endpoint,
            Method::POST,
            endpoint.url(api, &target.id),
            headers,
            body,
        )
        .await?;
        let secrets = secrets_in(post.headers(), endpoint);
        let model = &target.id;
        tracing::debug!(
            model,
            ?api,
            origin = post.url().origin().ascii_serialization(),
            bytes = size,
            "sending a request"
        );
        let started = Instant::now();
        let mut draft = self
            .stream(endpoint, api, post, request.on_prose)
            .await
            .map_err(|fault| fault.without(&secrets))
            .inspect_err(|fault| tracing::debug!(model, status = fault.status, cause = %fault.text(), "the request failed"))?;
        tracing::debug!(model, elapsed = ?started.elapsed(), "the reply has ended");
        draft.estimate_missing_usage(size);
        Ok(draft)
    }

    async fn stream(
        &self,
        endpoint: &Endpoint,
        api: Api,
        post: reqwest::Request,
        on_prose: Option<super::OnProse<'_>>,
    ) -> Result<Draft, Fault> {
        let response = self.execute(endpoint, post).await?;
        let quotas = QuotaReport::in_headers(response.headers());
        if let Some(report) = &quotas {
            // It only serves `doctor`.
            let _ = self.quotas.write(report);
        }
        let media = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|media| media.to_str().ok());
        let framing = Framing::of(api, media.unwrap_or_default());
        let Some(framing) = framing.filter(|_| response.status().is_success()) else {
            let mut fault = self.rejection(response).await;
            if fault.status == 429 {
                fault.retry_after = fault.retry_after.or_else(|| quotas?.wait());
            }
            return Err(fault);
        };
        let body = response.bytes_stream().map_err(io::Error::other);
        let mut draft = api::read(api, framing, body, self.idle, on_prose).await?;
        draft.quota = quotas.and_then(|report| report.tightest());
        Ok(draft)
    }

    async fn execute(
        &self,
        endpoint: &Endpoint,
        request: reqwest::Request,
    ) -> Result<Response, Fault> {
        let client = self.http.get_or_init(|| {
            let builder = net::client(&endpoint.base, |name| self.host.var(name).map(Into::into))?;
            builder
                .connect_timeout(CONNECT_TIME)
                .build()
                .map_err(io::Error::other)
        });
        let client = client.as_ref().map_err(|error| {
            Fault::lasting(format!(
                "check the proxy variables and the certificates: {}",
                net::root_cause(error)
            ))
        })?;
        let again = request
            .try_clone()
            .filter(|_| self.has_connection.swap(false, Ordering::Relaxed));
        let send = async {
            match (client.execute(request).await, again) {
                // A server may close a kept connection just as it is used again, which is no failure of the service.
                (Err(error), Some(again)) if !error.is_connect() => client.execute(again).await,
                (outcome, _) => outcome,
            }
        };
        let sent = timeout(self.idle, send)
            .await
            .map_err(|_| api::silent(self.idle))?;
        let response = sent.map_err(|error| {
            let cause = net::root_cause(&error);
            let message = format!("no answer from {}: {cause}", endpoint.origin());
            match cause.contains("certificate") {
                true => Fault::lasting(format!(
                    "{message} (NODE_EXTRA_CA_CERTS can name a file of more roots to trust)"
                )),
                false => Fault::broken(message),
            }
        })?;
        self.has_connection.store(true, Ordering::Relaxed);
        self.has_answered.store(true, Ordering::Relaxed);
        Ok(response)
    }

    async fn rejection(&self, mut response: Response) -> Fault {
        let body = self.short_body(&mut response).await;
        let mut fault = Fault::of_response(response.status().as_u16(), response.headers(), &body);
        if response.status().is_success() {
            fault.message.insert_str(
                0,
                "the answer is not an event stream, so check the base URL: ",
            );
        }
        fault
    }

    async fn short_body(&self, response: &mut Response) -> String {
        let mut body = Vec::new();
        let read = async {
            while body.len() < ERROR_BYTES
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend(chunk);
            }
        };
        // The status says enough if the rest never comes.
        let _ = timeout(self.idle, read).await;
        String::from_utf8_lossy(&body).into_owned()
    }

    async fn require_recent_ollama(&self, endpoint: &Endpoint) -> Result<(), Fault> {
        let url = endpoint.under(&["/v1"], &["api", "version"]);
        let get = sign(endpoint, Method::GET, url, HeaderMap::new(), Vec::new()).await?;
        let secrets = secrets_in(get.headers(), endpoint);
        let mut response = self.execute(endpoint, get).await?;
        if !response.status().is_success() && response.status() != 404 {
            return Err(self.rejection(response).await.without(&secrets));
        }
        api::require_recent_ollama(&self.short_body(&mut response).await)
    }
}

async fn sign(
    endpoint: &Endpoint,
    method: Method,
    mut url: Url,
    mut headers: HeaderMap,
    body: Vec<u8>,
) -> Result<reqwest::Request, Fault> {
    let invalid = |cause: &dyn std::error::Error| {
        Fault::lasting(format!("the base URL is not valid: {cause}"))
    };
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers
        .entry(ACCEPT)
        .or_insert(HeaderValue::from_static("application/json"));
    headers.extend(endpoint.headers.clone());
    if !url.username().is_empty() {
        let written = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login: Vec<u8> = percent_encoding::percent_decode_str(&written).collect();
        let value = HeaderValue::try_from(format!("Basic {}", STANDARD.encode(login)));
        headers.insert(AUTHORIZATION, value.map_err(|cause| invalid(&cause))?);
        let _ = url.set_username("").and(url.set_password(None));
    }
    let (mut head, ()) = http::Request::new(()).into_parts();
    head.method = method;
    head.uri = url.as_str().parse().map_err(|cause| invalid(&cause))?;
    head.headers = headers;
    endpoint.credential.sign(&mut head, &body).await?;
    http::Request::from_parts(head, body)
        .try_into()
        .map_err(|cause| invalid(&cause))
}

/// The values that some services quote back in an error.
fn secrets_in(headers: &HeaderMap, endpoint: &Endpoint) -> Vec<String> {
    let names = [
        "authorization",
        "x-api-key",
        "api-key",
        "x-amz-security-token",
    ];
    let values = names
        .into_iter()
        .filter_map(|name| headers.get(name))
        .chain(endpoint.headers.values());
    let texts = values.filter_map(|value| value.to_str().ok());
    texts
        .map(|text| text.trim_start_matches("Bearer ").into())
        .collect()
}
