//! One model behind HTTP: sending, waiting and trying again.

use std::{
    io,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use async_trait::async_trait;
use futures_util::TryStreamExt;
use humantime::format_duration;
use reqwest::{
    RequestBuilder, Response,
    header::{ACCEPT, CONTENT_TYPE},
};
use tokio::time::{sleep, timeout};

use super::{
    Model, ModelError, ModelErrorKind, ModelInfo, Reply, Request, api,
    api::{Draft, Target},
    fault::Fault,
};
use crate::{
    config::{Api, Host, RequestsConfig},
    system::net,
};

const CONNECT_TIME: Duration = Duration::from_secs(30);
const ERROR_BYTES: usize = 64 << 10;

pub struct Client {
    info: ModelInfo,
    target: Target,
    patience: RequestsConfig,
    host: Host,
    http: OnceLock<io::Result<reqwest::Client>>,
    /// The last request was answered, so the next may reuse its connection.
    has_connection: AtomicBool,
}

#[async_trait]
impl Model for Client {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let mut first_failure = None;
        let mut retries = 0;
        loop {
            let fault = match self.attempt(request).await {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            if !fault.transient {
                return Err(self.error(&fault, &self.advice(fault.kind)));
            }
            let wait = fault.retry_after.unwrap_or_else(|| self.backoff(retries));
            let spent = first_failure.get_or_insert_with(Instant::now).elapsed();
            if retries >= self.patience.retries {
                return Err(self.error(&fault, &format!(" (gave up after {retries} retries)")));
            }
            if spent.saturating_add(wait) > self.patience.deadline {
                let wait = rounded(wait);
                let deadline = rounded(self.patience.deadline);
                return Err(self.error(
                    &fault,
                    &format!(" (a retry in {wait} would pass the deadline of {deadline})"),
                ));
            }
            (request.on_retry)(wait, &self.error(&fault, ""));
            sleep(wait).await;
            retries += 1;
        }
    }
}

impl Client {
    pub fn new(info: ModelInfo, target: Target, patience: RequestsConfig, host: Host) -> Self {
        Self {
            info,
            target,
            patience,
            host,
            http: OnceLock::new(),
            has_connection: AtomicBool::new(false),
        }
    }

    async fn attempt(&self, request: Request<'_>) -> Result<Reply, Fault> {
        let body = self
            .target
            .body(request)
            .map_err(|error| Fault::lasting(error.to_string()))?;
        let sent = body.len();
        let draft = self.exchange(self.post()?.body(body)).await?;
        Ok(draft.into_reply(request.conversation, sent))
    }

    async fn exchange(&self, post: RequestBuilder) -> Result<Draft, Fault> {
        let idle = self.patience.idle;
        let again = post
            .try_clone()
            .filter(|_| self.has_connection.swap(false, Ordering::Relaxed));
        let send = async {
            match (post.send().await, again) {
                // A server may close a kept connection just as it is used again, which is no failure of the service.
                (Err(error), Some(again)) if !error.is_connect() => again.send().await,
                (outcome, _) => outcome,
            }
        };
        let response = timeout(idle, send)
            .await
            .map_err(|_| api::silent(idle))?
            .map_err(|error| {
                let address = self.target.endpoint.url.origin().ascii_serialization();
                let cause = net::root_cause(&error);
                Fault {
                    transient: !cause.contains("certificate"),
                    ..Fault::broken(format!("no answer from {address}: {cause}"))
                }
            })?;
        self.has_connection.store(true, Ordering::Relaxed);
        let media = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|media| media.to_str().ok())
            .unwrap_or_default();
        if !response.status().is_success() || media.contains("json") || media.contains("html") {
            return Err(timeout(idle, rejection(response))
                .await
                .unwrap_or_else(|_| api::silent(idle)));
        }
        api::read(
            self.target.endpoint.api,
            response.bytes_stream().map_err(io::Error::other),
            idle,
        )
        .await
    }

    fn post(&self) -> Result<RequestBuilder, Fault> {
        let endpoint = &self.target.endpoint;
        let client = self.http.get_or_init(|| {
            net::client(&endpoint.url, |name| self.host.var(name).map(Into::into))?
                .connect_timeout(CONNECT_TIME)
                .build()
                .map_err(io::Error::other)
        });
        let client = client.as_ref().map_err(|error| {
            Fault::lasting(format!(
                "check the proxy variables and the system's certificates: {}",
                net::root_cause(error)
            ))
        })?;
        let mut post = client
            .post(endpoint.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "text/event-stream");
        if endpoint.api == Api::Anthropic {
            post = post.header("anthropic-version", "2023-06-01");
        }
        Ok(match &endpoint.key {
            Some(key) if key.is_bearer(endpoint.api) => post.bearer_auth(&key.value),
            Some(key) => post.header("x-api-key", &key.value),
            None => post,
        })
    }

    /// Jitter keeps runs that failed together from coming back together.
    fn backoff(&self, retries: u32) -> Duration {
        (self.patience.backoff / 100).saturating_mul(fastrand::u32(75..=100) << retries.min(4))
    }

    fn advice(&self, kind: ModelErrorKind) -> String {
        match (kind, &self.target.endpoint.key) {
            (ModelErrorKind::AuthenticationFailed, Some(key)) => {
                format!(" (check {})", key.variable)
            }
            (ModelErrorKind::AuthenticationFailed, None) => {
                " (no key is set for this provider)".into()
            }
            (ModelErrorKind::ModelNotFound, _) => {
                format!(
                    " (check the model's id, and the path {})",
                    self.target.endpoint.url.path()
                )
            }
            _ => String::new(),
        }
    }

    fn error(&self, fault: &Fault, remark: &str) -> ModelError {
        let text = fault.text(
            self.target
                .endpoint
                .key
                .as_ref()
                .map(|key| key.value.as_str()),
        );
        ModelError {
            kind: fault.kind,
            message: format!("{}: {text}{remark}", self.info.name),
        }
    }
}

async fn rejection(mut response: Response) -> Fault {
    let mut body = Vec::new();
    while body.len() < ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    let mut fault = Fault::of_response(
        response.status().as_u16(),
        response.headers(),
        &String::from_utf8_lossy(&body),
    );
    if response.status().is_success() {
        fault.message.insert_str(
            0,
            "the answer is not an event stream, so check the base URL: ",
        );
    }
    fault
}

fn rounded(time: Duration) -> impl std::fmt::Display {
    format_duration(Duration::new(
        time.as_secs(),
        time.subsec_millis() * 1_000_000,
    ))
}
