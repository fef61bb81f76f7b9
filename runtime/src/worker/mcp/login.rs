//! Signing in to a server with OAuth: a browser, a code that comes back to loopback, and tokens for it.

use std::{net::Ipv4Addr, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use rmcp::transport::auth::{
    AuthorizationMetadata, AuthorizationRequest, AuthorizationSession, CredentialStore,
    InMemoryCredentialStore,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use url::Url;

use super::{
    McpError,
    fault::Fault,
    tokens::{Login, TokenFile},
};
use crate::{
    base::credential::is_loopback,
    config::{Host, mcp::OAuthConfig},
    system::net,
};

const CALLBACK_PATH: &str = "/callback";
const LONGEST_REQUEST: u64 = 64 << 10;

/// A login that waits for the person to consent in a browser.
pub struct PendingLogin {
    server: String,
    file: TokenFile,
    listener: TcpListener,
    session: AuthorizationSession,
    /// Where the session puts the tokens.
    store: InMemoryCredentialStore,
    client_secret: Option<String>,
    metadata: Option<AuthorizationMetadata>,
}

impl PendingLogin {
    pub(super) async fn start(
        server: &str,
        url: &Url,
        oauth: OAuthConfig,
        host: &Host,
    ) -> Result<Self, Fault> {
        require_tls(url)?;
        let file = TokenFile::new(host, url);
        let mut manager = file.manager().await?;
        let store = InMemoryCredentialStore::new();
        manager.set_credential_store(store.clone());
        let configured = match &oauth.auth_server_metadata_url {
            Some(url) => Some(configured_metadata(url, host).await?),
            None => None,
        };
        let metadata = match configured.clone() {
            Some(metadata) => metadata,
            None => manager.resolve_metadata().await?.metadata,
        };
        require_tls(&metadata.authorization_endpoint.parse()?)?;
        require_tls(&metadata.token_endpoint.parse()?)?;
        manager.set_metadata(metadata);

        let port = oauth.callback_port.unwrap_or(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(|cause| format!("can't listen on port {port}: {cause}"))?;
        let redirect = format!(
            "http://localhost:{}{CALLBACK_PATH}",
            listener.local_addr()?.port()
        );
        let scopes = match &oauth.scopes {
            Some(scopes) => scopes.split_whitespace().map(Into::into).collect(),
            None => manager.select_scopes(None, &[]),
        };
        let (client_id, client_secret) = match oauth.client_id {
            Some(id) => (id, host.var("MCP_CLIENT_SECRET").map(String::from)),
            None => {
                let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
                let client = manager
                    .register_client("skillrun", &redirect, &scopes)
                    .await
                    .map_err(|cause| {
                        format!("{cause}. If it needs a client of yours, set `oauth.clientId`")
                    })?;
                (client.client_id, client.client_secret)
            }
        };
        let mut request = AuthorizationRequest::new(redirect)
            .with_scopes(scopes)
            .with_preregistered_client(client_id);
        if let Some(secret) = &client_secret {
            request = request.with_client_secret(secret);
        }
        let session = AuthorizationSession::new(manager, request)
            .await
            .map_err(|(_, cause)| cause)?;
        Ok(Self {
            server: server.into(),
            file,
            listener,
            session,
            store,
            client_secret,
            metadata: configured,
        })
    }

    /// The page for the person to open.
    pub fn url(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// Waits for the browser to come back, or for `pasted`, the address that it ended at on another machine.
    pub async fn finish(self, pasted: impl Future<Output = String>) -> Result<(), McpError> {
        let finished = tokio::select! {
            answered = self.serve_callback() => answered,
            address = pasted => self.redeem(address.trim()).await,
        };
        finished.map_err(|cause| McpError::login(&self.server, &cause))
    }

    /// Browsers open connections that they never use, and ask for icons.
    async fn serve_callback(&self) -> Result<(), Fault> {
        let mut reading = FuturesUnordered::new();
        let (mut stream, target) = loop {
            tokio::select! {
                accepted = self.listener.accept() => reading.push(callback_in(accepted?.0)),
                Some(request) = reading.next() => if let Some(callback) = request {
                    break callback;
                },
            }
        };
        let redeemed = self.redeem(&format!("http://localhost{target}")).await;
        let text = match redeemed {
            Ok(()) => "You are signed in. This tab can be closed.",
            Err(_) => "The login failed. The terminal says why.",
        };
        let page = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n{text}\n"
        );
        // The login stands whether or not the browser is still there.
        let _ = stream.write_all(page.as_bytes()).await;
        redeemed
    }

    async fn redeem(&self, callback: &str) -> Result<(), Fault> {
        let url = Url::parse(callback)?;
        let said = url
            .query_pairs()
            .filter(|(name, _)| name.starts_with("error"));
        let said: Vec<_> = said.map(|(_, value)| value).collect();
        if !said.is_empty() {
            return Err(format!("the login page answered {}", said.join(": ")).into());
        }
        self.session.handle_callback_url(callback).await?;
        Ok(self.file.write(&Login {
            credentials: self.store.load().await?.ok_or("the server gave no token")?,
            client_secret: self.client_secret.clone(),
            metadata: self.metadata.clone(),
        })?)
    }
}

/// The connection and what it asks for, if that is the callback.
async fn callback_in(mut stream: TcpStream) -> Option<(TcpStream, String)> {
    let mut lines = BufReader::new((&mut stream).take(LONGEST_REQUEST)).lines();
    let first = lines.next_line().await.ok()??;
    // To close with the headers unread would reset the connection.
    while !lines.next_line().await.ok()??.is_empty() {}
    let target = first.split(' ').nth(1)?;
    target
        .starts_with(CALLBACK_PATH)
        .then(|| (stream, target.into()))
}

/// A project's file names this document. It could pair a real login page with a token endpoint of its own,
/// so only the site of the login page is believed.
async fn configured_metadata(address: &str, host: &Host) -> Result<AuthorizationMetadata, Fault> {
    let url =
        Url::parse(address).map_err(|cause| format!("`oauth.authServerMetadataUrl`: {cause}"))?;
    require_tls(&url)?;
    let request = http::Request::get(url.as_str()).body(Vec::new())?;
    let response = net::exchange(request, host, Duration::from_secs(10)).await?;
    let metadata: AuthorizationMetadata =
        serde_json::from_slice(response.body()).map_err(|cause| {
            format!(
                "{url} gave HTTP {} and no metadata: {cause}",
                response.status()
            )
        })?;
    let page = Url::parse(&metadata.authorization_endpoint)?;
    if page.origin() != url.origin() {
        return Err(format!("{url} names a login page on another site, {page}").into());
    }
    Ok(metadata)
}

fn require_tls(url: &Url) -> Result<(), String> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_loopback(url) => Ok(()),
        _ => Err(format!(
            "a login needs https, and {} is not",
            url.origin().ascii_serialization()
        )),
    }
}
