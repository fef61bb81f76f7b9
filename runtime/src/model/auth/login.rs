//! A credential that is fetched when it is needed, and again when it runs out.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use reqsign_aws_v4::{PayloadHash, PercentEncodingMode, RequestSigner};
use reqsign_core::{Context, Error, SignRequest, SigningCredential};
use tokio::sync::Mutex;

use super::{add_key, chains, context};
use crate::{config::Host, model::fault::Fault, system::net};

/// How long the key that a helper printed is used, unless a variable says otherwise.
const HELPER_LIFETIME: Duration = Duration::from_secs(300);

pub enum Source {
    /// The `apiKeyHelper` command.
    Helper(String),
    Aws {
        service: &'static str,
        region: String,
    },
    Google,
    /// Microsoft Entra, for this resource.
    Entra(&'static str),
}

pub struct Login {
    source: Source,
    /// Has none of a project's addresses, files or proxies.
    host: Host,
    /// Held during a fetch, so that parallel steps share one.
    current: Mutex<Option<Grant>>,
    has_worked: AtomicBool,
}

enum Grant {
    Printed { key: String, at: Instant },
    Aws(reqsign_aws_v4::Credential),
    Google(reqsign_google::Credential),
    Entra(reqsign_azure_storage::Credential),
}

impl Login {
    pub fn new(source: Source, host: Host) -> Self {
        Self {
            source,
            host,
            current: Mutex::default(),
            has_worked: AtomicBool::default(),
        }
    }

    pub fn name(&self) -> &'static str {
        match self.source {
            Source::Helper(_) => "apiKeyHelper",
            Source::Aws { .. } => "AWS credentials",
            Source::Google => "Google credentials",
            Source::Entra(_) => "Azure credentials",
        }
    }

    pub async fn sign(&self, head: &mut http::request::Parts, body: &[u8]) -> Result<(), Fault> {
        let context = context::new(&self.host);
        let mut current = self.current.lock().await;
        let grant = match current.take().filter(|grant| self.is_fresh(grant)) {
            Some(grant) => grant,
            None => self
                .fetch(&context)
                .await
                .map_err(|error| self.fault(&error))?,
        };
        self.has_worked.store(true, Ordering::Relaxed);
        match (current.insert(grant), &self.source) {
            (Grant::Printed { key, .. }, _) => {
                add_key(head, Some("x-api-key"), key)?;
                add_key(head, None, key)
            }
            (Grant::Aws(credential), Source::Aws { service, region }) => {
                let signer = RequestSigner::new(service, region)
                    .with_percent_encoding_mode(PercentEncodingMode::Double);
                let hash = PayloadHash::new(context::sha256_hex(body))
                    .map_err(|error| self.fault(&error))?;
                head.extensions.insert(hash);
                let signed = signer
                    .sign_request(&context, head, Some(credential), None)
                    .await;
                signed.map_err(|error| self.fault(&error))
            }
            (Grant::Google(credential), _) => {
                let signer = reqsign_google::RequestSigner::new("aiplatform");
                let signed = signer
                    .sign_request(&context, head, Some(credential), None)
                    .await;
                signed.map_err(|error| self.fault(&error))
            }
            (Grant::Entra(reqsign_azure_storage::Credential::BearerToken { token, .. }), _) => {
                add_key(head, None, token)
            }
            _ => Err(Fault::unauthenticated(
                "the credential is of a kind that this service doesn't take",
            )),
        }
    }

    /// Says whether it has ever worked, so that a fresh one may.
    pub async fn forget(&self) -> bool {
        self.current.lock().await.take();
        self.has_worked.load(Ordering::Relaxed)
    }

    fn is_fresh(&self, grant: &Grant) -> bool {
        match grant {
            Grant::Printed { at, .. } => {
                let set = self
                    .host
                    .var("CLAUDE_CODE_API_KEY_HELPER_TTL_MS")
                    .and_then(|ms| ms.parse().ok());
                at.elapsed() < set.map_or(HELPER_LIFETIME, Duration::from_millis)
            }
            Grant::Aws(credential) => credential.is_valid(),
            Grant::Google(credential) => credential.is_valid(),
            Grant::Entra(credential) => credential.is_valid(),
        }
    }

    async fn fetch(&self, context: &Context) -> Result<Grant, Error> {
        Ok(match &self.source {
            Source::Helper(command) => Grant::Printed {
                key: chains::helper(context, command).await?,
                at: Instant::now(),
            },
            Source::Aws { .. } => Grant::Aws(chains::aws(context).await?),
            Source::Google => Grant::Google(chains::google(context).await?),
            Source::Entra(resource) => Grant::Entra(chains::entra(context, resource).await?),
        })
    }

    /// A login that has worked before is waited for, like the service itself.
    fn fault(&self, error: &Error) -> Fault {
        let mut details = vec![error.to_string(), net::root_cause(error)];
        details.dedup();
        details.extend_from_slice(error.context());
        Fault {
            transient: error.is_retryable() && self.has_worked.load(Ordering::Relaxed),
            ..Fault::unauthenticated(details.join("; "))
        }
    }
}
