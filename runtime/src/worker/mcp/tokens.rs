//! The stored login for one server. It is filed under the server's URL, so no other address is ever sent it.

use std::{
    fs::DirBuilder, io, os::unix::fs::DirBuilderExt, path::PathBuf, sync::Arc, time::Duration,
};

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialRefreshGuard,
    CredentialStore, OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::fault::Fault;
use crate::{
    base::file::{hex_hash, read_optional, remove_if_present, replace_private},
    config::Host,
    system::net,
};

const CONNECT_TIME: Duration = Duration::from_secs(10);

/// A file in the state folder, which neither a model's tools nor a sandboxed command can read.
#[derive(Clone)]
pub(super) struct TokenFile {
    host: Host,
    url: Url,
    dir: PathBuf,
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Login {
    pub credentials: StoredCredentials,
    pub client_secret: Option<String>,
    /// Set where the server's own metadata doesn't name its issuer. A later change of the settings can't move it.
    pub metadata: Option<AuthorizationMetadata>,
}

impl TokenFile {
    pub fn new(host: &Host, url: &Url) -> Self {
        let dir = host.state_dir().join("mcp-logins");
        let name = hex_hash(url.as_str(), 32);
        Self {
            host: host.clone(),
            url: url.clone(),
            path: dir.join(format!("{name}.json")),
            dir,
        }
    }

    /// A manager that knows only the server's address.
    pub async fn manager(&self) -> Result<AuthorizationManager, AuthError> {
        AuthorizationManager::new_with_oauth_http_client(self.url.clone(), Arc::new(self.clone()))
            .await
    }

    /// A manager that gives out and refreshes the stored tokens, if there are any.
    pub async fn restore(&self) -> Result<Option<AuthorizationManager>, Fault> {
        let Some(login) = self.read()? else {
            return Ok(None);
        };
        let mut manager = self.manager().await?;
        manager.set_credential_store(self.clone());
        if let Some(metadata) = login.metadata {
            manager.set_metadata(metadata);
        }
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        if let Some(secret) = login.client_secret {
            let client = OAuthClientConfig::new(login.credentials.client_id, self.url.as_str());
            manager.configure_client(client.with_client_secret(secret))?;
        }
        Ok(Some(manager))
    }

    pub fn write(&self, login: &Login) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.dir)?;
        replace_private(&self.path, &serde_json::to_vec(login)?)
    }

    /// Says whether there was a login.
    pub fn remove(&self) -> io::Result<bool> {
        remove_if_present(&self.path)
    }

    /// A damaged file is no login.
    fn read(&self) -> io::Result<Option<Login>> {
        Ok(read_optional(&self.path)?.and_then(|text| serde_json::from_str(&text).ok()))
    }
}

#[async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self
            .read()
            .map_err(store_error)?
            .map(|login| login.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let login = self
            .read()
            .map_err(store_error)?
            .ok_or(AuthError::AuthorizationRequired)?;
        self.write(&Login {
            credentials,
            ..login
        })
        .map_err(store_error)
    }

    /// The library asks for this when the server names another issuer, as it may seem to during an outage.
    /// The tokens are not used then, and are kept for when it has passed.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }

    /// A refresh token may work only once, so runs that share it take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let file = std::fs::File::create(self.path.with_extension("lock")).map_err(store_error)?;
        let locking = tokio::task::spawn_blocking(move || file.lock().map(|()| file));
        let locked = locking.await.map_err(store_error)?.map_err(store_error)?;
        Ok(Some(CredentialRefreshGuard::new(locked)))
    }
}

impl OAuthHttpClient for TokenFile {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move { Ok(net::exchange(request.request, &self.host, CONNECT_TIME).await?) })
    }
}

fn store_error(cause: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(cause.to_string())
}
