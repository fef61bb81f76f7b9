//! One model behind HTTP: asking until it answers, and what the answer cost.

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::{
    Message, Model, ModelError, ModelErrorKind, ModelInfo, OnRetry, Reply, Request, Role, Search,
    Stop,
    api::{Draft, Target},
    dialect::Dialect,
    fault::Fault,
    known,
    quota::QuotaFile,
    retry::{Patience, Retries},
    search::Findings,
    transport::Transport,
};
use crate::config::{Api, Host};

/// How often a provider may pause one search.
const MOST_PAUSES: usize = 4;

pub struct Client {
    info: ModelInfo,
    target: Target,
    dialect: Mutex<Dialect>,
    patience: Patience,
    transport: Transport,
}

#[async_trait]
impl Model for Client {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        Ok(self
            .ask(request, None)
            .await?
            .into_reply(request.conversation))
    }

    async fn search(&self, search: &Search, on_retry: OnRetry<'_>) -> Result<Reply, ModelError> {
        let mut conversation = search.conversation();
        let mut findings = Findings::default();
        let mut total = Reply::unmetered(Vec::new());
        for pauses in 0..=MOST_PAUSES {
            let request = Request {
                on_retry,
                ..Request::aside(&conversation, &Role::Worker)
            };
            let mut draft = match self.ask(request, Some(search)).await {
                Ok(draft) => draft,
                // What has been found so far has been paid for.
                Err(_) if pauses > 0 => break,
                Err(error) => return Err(error),
            };
            let sources = std::mem::take(&mut draft.sources);
            let fees = draft.searches as f64 * known::search_price();
            let reply = draft.into_reply(&conversation);
            findings.add(&reply.blocks, sources);
            // A cost that the service reports has the fees in it.
            let cost = reply
                .cost
                .or(reply.cost_on(&self.info).map(|cost| cost + fees));
            total.cost = cost.map(|cost| cost + total.cost.unwrap_or_default());
            total.usage += reply.usage;
            total.stop = reply.stop;
            total.quota = reply.quota;
            if reply.stop != Stop::Paused {
                break;
            }
            conversation.messages.push(Message::Assistant(reply.blocks));
        }
        total.blocks.push(findings.into_block());
        Ok(total)
    }
}

impl Client {
    pub fn new(
        info: ModelInfo,
        target: Target,
        dialect: Dialect,
        patience: Patience,
        host: Host,
    ) -> Self {
        let quotas = QuotaFile::new(&host, &info.name, &target.endpoint);
        Self {
            transport: Transport::new(host, quotas, patience.config.idle),
            info,
            target,
            dialect: Mutex::new(dialect),
            patience,
        }
    }

    async fn ask(
        &self,
        request: Request<'_>,
        search: Option<&Search>,
    ) -> Result<Draft, ModelError> {
        let mut retries = Retries::new(self.patience);
        let mut may_renew = true;
        loop {
            let dialect = self.dialect.lock().clone();
            if let Some(lack) = search.and_then(|search| self.target.lack_for(dialect.api, search))
            {
                return Err(self.info.refusal(&format!("has no {lack}")));
            }
            let conversation = dialect.conversation(request.conversation);
            let sent = Request {
                conversation: &conversation,
                effort: dialect.effort(&self.target.id, request.effort),
                ..request
            };
            let fault = match self
                .transport
                .send(&self.target, dialect.api, sent, search)
                .await
            {
                // It may have cut the prompt, so the reply counts for nothing.
                Ok(draft) if draft.is_from_ollama && dialect.is_guess => {
                    self.dialect.lock().api = Api::Ollama;
                    continue;
                }
                Ok(mut draft) => {
                    self.dialect.lock().is_guess = false;
                    draft.cost = draft.cost.filter(|_| self.info.reports_cost);
                    return Ok(draft);
                }
                Err(fault) if fault.is_refusal() => return Ok(Draft::refusal(fault.text())),
                Err(fault) => fault,
            };
            if let Some(plainer) = dialect.after(&fault, sent) {
                if plainer.api == dialect.api {
                    let error = self.error(&fault, "asking again without that");
                    (request.on_retry)(Default::default(), &error);
                }
                *self.dialect.lock() = plainer;
                continue;
            }
            let is_refused_key = matches!(fault.status, 401 | 403);
            if is_refused_key
                && std::mem::take(&mut may_renew)
                && self.target.endpoint.credential.renew().await
            {
                continue;
            }
            if !fault.transient {
                return Err(self.error(&fault, &self.advice(fault.kind, dialect.api)));
            }
            let never_started = self.transport.never_started(&self.target.endpoint);
            let wait = retries
                .next_wait(&fault, never_started)
                .map_err(|why| self.error(&fault, &why))?;
            (request.on_retry)(wait, &self.error(&fault, ""));
            sleep(wait).await;
        }
    }

    fn advice(&self, kind: ModelErrorKind, api: Api) -> String {
        let Target { endpoint, id, .. } = &self.target;
        match (kind, endpoint.credential.name()) {
            (ModelErrorKind::AuthenticationFailed, Some(name)) => format!("check {name}"),
            (ModelErrorKind::AuthenticationFailed, None) => {
                "no key is set for this provider".into()
            }
            (ModelErrorKind::ModelNotFound, _) => {
                let url = endpoint.url(api, id);
                format!("check the model's id, and the path {}", url.path())
            }
            _ => String::new(),
        }
    }

    fn error(&self, fault: &Fault, remark: &str) -> ModelError {
        let mut cause = fault.text();
        if !remark.is_empty() {
            cause += &format!(" ({remark})");
        }
        self.info.error(fault.kind, &cause)
    }
}
