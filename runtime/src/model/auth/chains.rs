//! The places where each cloud's tools keep credentials, in those tools' order.

use futures_util::FutureExt;
use reqsign_aws_v4 as aws;
use reqsign_azure_storage as azure;
use reqsign_core::{Context, Error, ProvideCredential, ProvideCredentialDyn, Result};
use reqsign_google as google;

use super::context;
use crate::{config::Host, model::presets::is_on};

type Chain<C> = Vec<Box<dyn ProvideCredentialDyn<Credential = C>>>;

/// The region of the AWS profile in use.
pub fn profile_region(host: &Host) -> Option<String> {
    // It only reads files, which never waits.
    let profile = aws::SharedConfig::new()
        .load(&context::new(host))
        .now_or_never()?
        .ok()?;
    profile.region().map(Into::into)
}

pub async fn helper(context: &Context, command: &str) -> Result<String> {
    let output = context.command_execute("/bin/sh", &["-c", command]).await?;
    let key = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let fault = match output.status {
        0 if key.is_empty() => "printed nothing".into(),
        0 if key.contains('\n') => "printed more than one line".into(),
        0 => return Ok(key),
        status => format!("exited with status {status}"),
    };
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Error::credential_invalid(format!(
        "the helper {fault}. {said}"
    )))
}

/// `AWS_EC2_METADATA_DISABLED` keeps it from asking the instance's metadata service.
pub async fn aws(context: &Context) -> Result<aws::Credential> {
    let advice =
        "set AWS_PROFILE, AWS_ACCESS_KEY_ID or AWS_BEARER_TOKEN_BEDROCK, or run `aws sso login`";
    first_of(
        vec![Box::new(aws::DefaultCredentialProvider::new())],
        context,
        advice,
    )
    .await
}

pub async fn google(context: &Context) -> Result<google::Credential> {
    let mut chain: Chain<_> = vec![
        Box::new(google::EnvCredentialProvider::new()),
        Box::new(google::WellKnownCredentialProvider::new()),
    ];
    let avoids_metadata = is_on(context.env_var("NO_GCE_CHECK").as_deref())
        || context
            .env_var("METADATA_SERVER_DETECTION")
            .is_some_and(|how| how == "none");
    if !avoids_metadata {
        // Off Google's machines this fails, which only means that nothing was found.
        let metadata = reqsign_core::ProvideCredentialChain::new();
        chain.push(Box::new(
            metadata.push(google::VmMetadataCredentialProvider::new()),
        ));
    }
    let advice =
        "set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`";
    let found = first_of(chain, context, advice).await?;
    let Some(account) = found.service_account() else {
        return Ok(found);
    };
    let mut exchange = google::ServiceAccountTokenCredentialProvider::new(account.clone());
    if let Some(uri) = account.token_uri() {
        exchange = exchange.with_token_uri(uri)?;
    }
    let token = exchange.provide_credential(context).await?;
    token.ok_or_else(|| Error::credential_invalid("the service account was given no token"))
}

/// No variable turns Azure's metadata service off, so it is asked only on request.
pub async fn entra(context: &Context, resource: &str) -> Result<azure::Credential> {
    let scope = format!("{resource}/.default");
    let mut chain: Chain<_> = vec![
        Box::new(azure::ClientSecretCredentialProvider::new().with_scope(&scope)),
        Box::new(azure::ClientCertificateCredentialProvider::new().with_scope(&scope)),
        Box::new(azure::WorkloadIdentityCredentialProvider::new().with_scope(&scope)),
        Box::new(azure::AzurePipelinesCredentialProvider::new().with_scope(&scope)),
    ];
    let wanted = context
        .env_var("AZURE_TOKEN_CREDENTIALS")
        .unwrap_or_default()
        .to_lowercase();
    if matches!(&*wanted, "managedidentitycredential" | "prod")
        || context.env_var("IDENTITY_ENDPOINT").is_some()
    {
        chain.push(Box::new(
            azure::ImdsCredentialProvider::new().with_resource(resource),
        ));
    }
    chain.push(Box::new(
        azure::AzureCliCredentialProvider::new().with_scope(&scope),
    ));
    let advice =
        "set an API key, run `az login`, or set AZURE_TOKEN_CREDENTIALS=ManagedIdentityCredential";
    first_of(chain, context, advice).await
}

/// A source that is set up and fails is an error. To pass over it would be to act as someone else.
async fn first_of<C>(chain: Chain<C>, context: &Context, advice: &str) -> Result<C>
where
    C: Send + Sync + Unpin + 'static,
{
    for source in chain {
        match source.provide_credential_dyn(context).await {
            Ok(Some(credential)) => return Ok(credential),
            Err(error) if !error.is_command_unavailable() => return Err(error),
            _ => {}
        }
    }
    Err(Error::credential_invalid(format!(
        "no credentials were found: {advice}"
    )))
}
