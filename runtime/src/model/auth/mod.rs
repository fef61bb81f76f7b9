//! Proving to a service who is asking.

mod chains;
mod context;
mod login;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use self::login::Login;
pub use self::{chains::profile_region, login::Source};
use super::{NoModel, fault::Fault};
use crate::config::Host;

pub enum Credential {
    None,
    Key(Key),
    Login(Box<Login>),
}

pub struct Key {
    pub variable: String,
    pub value: String,
    /// None for a Bearer token.
    pub header: Option<&'static str>,
}

impl Key {
    pub fn checked(self) -> Result<Credential, NoModel> {
        if !self.value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(NoModel(format!(
                "{} holds a character that no key has: copy the key again",
                self.variable
            )));
        }
        Ok(Credential::Key(self))
    }
}

impl Credential {
    /// Nothing is looked up until the first request.
    pub fn login(source: Source, host: Host) -> Self {
        Self::Login(Box::new(Login::new(source, host)))
    }

    /// What to call it after "your" or "check".
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::None => None,
            Self::Key(key) => Some(&key.variable),
            Self::Login(login) => Some(login.name()),
        }
    }

    /// Adds itself to a request that is otherwise complete.
    pub async fn sign(&self, head: &mut http::request::Parts, body: &[u8]) -> Result<(), Fault> {
        match self {
            Self::None => Ok(()),
            Self::Key(key) => add_key(head, key.header, &key.value),
            Self::Login(login) => login.sign(head, body).await,
        }
    }

    /// Forgets what the service has refused, and says whether there may be something newer.
    pub async fn renew(&self) -> bool {
        match self {
            Self::Login(login) => login.forget().await,
            _ => false,
        }
    }
}

/// A header that the user has set stands.
fn add_key(
    head: &mut http::request::Parts,
    header: Option<&'static str>,
    key: &str,
) -> Result<(), Fault> {
    let (name, value) = match header {
        Some(name) => (HeaderName::from_static(name), HeaderValue::try_from(key)),
        None => (
            AUTHORIZATION,
            HeaderValue::try_from(format!("Bearer {key}")),
        ),
    };
    let value =
        value.map_err(|_| Fault::unauthenticated("the key holds a character that no key has"))?;
    head.headers.entry(name).or_insert(value);
    Ok(())
}
