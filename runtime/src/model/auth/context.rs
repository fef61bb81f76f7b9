//! The variables, files, commands, HTTP and cryptography that the credential library is given.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Env, Error, FileRead, HttpSend, Result, Sleep,
    crypto::CryptoProvider,
};
use ring::{
    digest, hmac,
    rand::{SecureRandom, SystemRandom},
    signature::{RSA_PKCS1_SHA256, RSA_PSS_SHA256, RsaEncoding, RsaKeyPair},
};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};

use crate::{
    config::Host,
    system::{net, process::find_program},
};

const COMMAND_TIME: Duration = Duration::from_secs(120);
const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Only a machine's own metadata service is asked without TLS, and it is either there or not.
const LOCAL_CONNECT_TIME: Duration = Duration::from_secs(1);

pub fn new(host: &Host) -> Context {
    let machine = Machine(Arc::new(host.clone()));
    Context::new()
        .with_env(machine.clone())
        .with_file_read(machine.clone())
        .with_http_send(machine.clone())
        .with_command_execute(machine.clone())
        .with_sleep(machine)
        .with_crypto(Ring)
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    let hash = digest::digest(&digest::SHA256, bytes);
    hash.as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

#[derive(Clone)]
struct Machine(Arc<Host>);

/// The variables are secrets.
impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Machine")
    }
}

impl Env for Machine {
    fn var(&self, name: &str) -> Option<String> {
        self.0.var(name).map(Into::into)
    }

    fn vars(&self) -> HashMap<String, String> {
        let names = self.0.vars().filter_map(|(name, _)| name.to_str());
        names
            .filter_map(|name| Some((name.into(), self.var(name)?)))
            .collect()
    }

    fn home_dir(&self) -> Option<PathBuf> {
        Some(self.0.home.clone())
    }
}

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let read = fs_err::read(self.0.workspace.join(path));
        read.map_err(|cause| Error::config_invalid(cause.to_string()).with_source(cause))
    }
}

impl HttpSend for Machine {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let connect_time = match request.uri().scheme_str() {
            Some("https") => CONNECT_TIME,
            _ => LOCAL_CONNECT_TIME,
        };
        match net::exchange(request, &self.0, connect_time).await {
            Ok(response) => Ok(response.map(Bytes::from)),
            Err(cause) => Err(Error::unexpected(cause.to_string()).set_retryable(true)),
        }
    }
}

impl CommandExecute for Machine {
    /// It runs in the home folder, where no file of a project or a model can stand in for a script or a module.
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let home = Some(self.0.home.as_path())
            .filter(|home| home.is_dir())
            .unwrap_or(Path::new("/"));
        let path = match program.contains('/') {
            true => Some(home.join(program)),
            false => find_program(program, self.0.var("PATH")),
        };
        let path =
            path.ok_or_else(|| Error::command_unavailable(format!("`{program}` is not on PATH")))?;
        let mut command = tokio::process::Command::new(path);
        command
            .args(args)
            .env_clear()
            .envs(self.0.vars())
            .current_dir(home)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let failed = |cause: &dyn fmt::Display| {
            Error::unexpected(format!("`{program}` did not finish: {cause}"))
        };
        let output = tokio::time::timeout(COMMAND_TIME, command.output())
            .await
            .map_err(|cause| failed(&cause))?
            .map_err(|cause| failed(&cause))?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}

impl Sleep for Machine {
    async fn sleep(&self, time: Duration) -> Result<()> {
        tokio::time::sleep(time).await;
        Ok(())
    }
}

/// The library that TLS already uses.
#[derive(Debug)]
struct Ring;

impl CryptoProvider for Ring {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        array(hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key),
            input,
        ))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    fn rsa_pkcs1v15_sha256_sign(&self, pem: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        rsa_sign(&RSA_PKCS1_SHA256, pem, message)
    }

    fn rsa_pss_sha256_sign(&self, pem: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        rsa_sign(&RSA_PSS_SHA256, pem, message)
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<()> {
        SystemRandom::new()
            .fill(bytes)
            .map_err(|_| Error::unexpected("the system gave no random bytes"))
    }
}

fn array<const N: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; N]> {
    hash.as_ref()
        .try_into()
        .map_err(|_| Error::unexpected("a hash has the wrong length"))
}

fn rsa_sign(padding: &'static dyn RsaEncoding, pem: &[u8], message: &[u8]) -> Result<Vec<u8>> {
    let invalid =
        || Error::credential_invalid("the private key is not an unencrypted RSA key in PEM form");
    let key = match PrivateKeyDer::from_pem_slice(pem).map_err(|_| invalid())? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
        other => RsaKeyPair::from_pkcs8(other.secret_der()),
    };
    let key = key.map_err(|_| invalid())?;
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(padding, &SystemRandom::new(), message, &mut signature)
        .map_err(|_| invalid())?;
    Ok(signature)
}
